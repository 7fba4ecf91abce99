"""Local paths and URLs behind one small interface. fsspec is imported only for a URL.

"Absent" is said only when the store has said so. Every other failure is a StorageError.
"""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any, cast

from ctrprep.ahead import map_ahead
from ctrprep.errors import StorageError
from ctrprep.fs.backend import Backend, absent, any_name, inside, storage_errors
from ctrprep.fs.local import Local
from ctrprep.fs.urls import Url, derived, is_url, join, location, locations, respelled, scheme_of

__all__ = ["Url", "derived", "is_url", "join", "location", "locations", "respelled", "storage_errors"]

_REMOTE_COPIES_AT_ONCE = 8
# The module and class for each scheme that needs more than `remote.Remote`.
_BACKENDS = {
    **dict.fromkeys(("s3", "s3a"), ("s3", "S3")),
    **dict.fromkeys(("http", "https"), ("http", "Http")),
    **dict.fromkeys(("sftp", "ssh"), ("sftp", "Sftp")),
    **dict.fromkeys(("gs", "gcs", "az", "abfs", "abfss"), ("remote", "Bucketed")),
    "ftp": ("ftp", "Ftp"),
    "oss": ("oss", "Oss"),
    "webhdfs": ("remote", "WebHdfs"),
}


def backend_of(path: str) -> tuple[Backend, str]:
    """The store that holds a path, and the path as `location` gives it."""
    if not is_url(path):
        return Local(), path
    path = location(path)
    module, name = _BACKENDS.get(scheme_of(path), ("remote", "Remote"))
    try:
        return getattr(import_module(f"{__name__}.{module}"), name)(), path
    except ImportError as error:
        from ctrprep.fs.remote import no_driver

        raise no_driver(path, error) from None


def file_system(url: str) -> tuple[Any, str]:
    """The fsspec file system of a URL, and the path inside it. It may take a failure for absence."""
    backend, url = backend_of(url)
    return cast(tuple[Any, str], cast(Any, backend).file_system(url))


def open_file(path: str, mode: str = "rb", **buffering: Any) -> IO[bytes]:
    """A missing file raises FileNotFoundError. At a URL, any other failure of the file is a StorageError."""
    backend, path = backend_of(path)
    return backend.open(path, mode, **buffering)


def read_bytes(path: str) -> bytes:
    """A missing file raises FileNotFoundError, and any other failure StorageError."""
    backend, path = backend_of(path)
    with storage_errors(path), suppress(FileNotFoundError, NotADirectoryError):
        return backend.read(path)
    raise absent(path)


def write_atomically(path: str, content: bytes) -> None:
    """Write a file so that readers see the old content or the new, whole, even after a crash."""
    backend, path = backend_of(path)
    with storage_errors(path):
        if not backend.put(path, content):
            with whole_file(path) as file:
                file.write(content)


@contextmanager
def whole_file(path: str) -> Iterator[IO[bytes]]:
    """A file to write, which takes the place of `path` only if the block ends well."""
    backend, path = backend_of(path)
    if backend.writes_whole_files:
        with open_file(path, "wb") as file:
            yield file
        return
    path = path if is_url(path) else Path(path).resolve().as_posix()  # a link stays a link
    folder, _, name = path.rpartition("/")
    make_folder(folder or "/")
    draft = join(folder, f".{name}.{uuid.uuid4().hex}")
    try:
        with open_file(draft, "wb") as file:
            yield file
            if not is_url(path):
                file.flush()
                os.fsync(file.fileno())
        move(draft, path)
    except BaseException:
        with suppress(StorageError):  # the first failure is the one to tell
            remove(draft)
        raise


def move(source: str, target: str) -> None:
    """One file, within one store."""
    backend, source = backend_of(source)
    with storage_errors(target):
        backend.move(source, location(target))


def file_size(path: str) -> int | None:
    """A file's size in bytes, or None if there is no such file."""
    backend, path = backend_of(path)
    found = backend.status(path)
    return found.size if found and found.kind != "broken link" else None


def list_names(folder: str) -> list[str]:
    """The names in a folder, sorted; none where there is no such folder."""
    backend, folder = backend_of(folder)
    return sorted(set(backend.names(folder)))


def remove(path: str) -> None:
    """Remove a file or a whole folder, if it is there."""
    backend, path = backend_of(path)
    with storage_errors(path):
        backend.remove(path)


def make_folder(folder: str) -> None:
    backend, folder = backend_of(folder)
    with storage_errors(folder):
        backend.make_folder(folder)


def file_sizes(folder: str) -> dict[str, int]:
    """The size of every file at any depth below a folder, by relative path."""
    backend, folder = backend_of(folder)
    files = (entry for entry in backend.below(folder, any_name) if entry.kind == "file")
    return {entry.path.removeprefix(inside(folder, "")): entry.size for entry in files}


def flush_folder(folder: str) -> None:
    """Force a local folder's files to disk, so that a record written next cannot outlive them."""
    if not is_url(folder):
        for name in file_sizes(folder):
            with storage_errors(join(folder, name)), Path(folder, name).open("r+b") as file:
                os.fsync(file.fileno())


def drop_from_cache(path: str) -> None:
    """Frees a flushed file's memory for the next file, which would otherwise push out pages still needed."""
    if hasattr(os, "posix_fadvise") and not is_url(path):
        with suppress(OSError), Path(path).open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def copy_files(sources: Mapping[str, str], *, link: bool = False) -> None:
    """Copy each value's file to its key. With `link`, both lie on one store and never change."""
    threads = min(_REMOTE_COPIES_AT_ONCE, sum(map(is_url, sources)))
    list(map_ahead(lambda target: _copy(sources[target], target, link), sources, threads))


def _copy(source: str, target: str, link: bool) -> None:
    make_folder(target.rpartition("/")[0])
    with storage_errors(target if link or is_url(target) else source):
        if link and is_url(source):
            system, inner = file_system(source)
            with suppress(NotImplementedError):
                system.cp_file(inner, file_system(target)[1])
                return
        elif link:
            with suppress(OSError):  # the target is there already, or the file system has no hard links
                os.link(source, target)
                return
        with open_file(source) as original, whole_file(target) as copy:
            shutil.copyfileobj(original, copy, 2**23)


def copy_folder(source: str, target: str) -> None:
    copy_files({join(target, name): join(source, name) for name in file_sizes(source)})


@contextmanager
def local_folder(folder: str) -> Iterator[str]:
    """The folder itself, or a copy of a remote one that lasts as long as the block."""
    if not is_url(folder):
        yield folder
        return
    with storage_errors(tempfile.gettempdir()), tempfile.TemporaryDirectory(prefix="ctrprep-") as copy:
        copy_folder(folder, copy)
        yield copy
