"""Local paths and fsspec URLs behind one small interface. fsspec is imported only for a URL."""

import errno
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

from ctrprep.errors import CtrprepError, StorageError, UsageError

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_ABSENT = (FileNotFoundError, NotADirectoryError)


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def join(folder: str, *names: str) -> str:
    return "/".join((folder.rstrip("/"), *names))


@contextmanager
def storage_errors(path: str) -> Iterator[None]:
    """Turns a failure of storage into a StorageError that names the path."""
    try:
        yield
    except Exception as error:
        # Each fsspec driver has exception types of its own.
        if isinstance(error, CtrprepError) or not (isinstance(error, OSError) or is_url(path)):
            raise
        reason = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
        raise StorageError(f"Storage failed ({reason}).", file=path) from error


def file_system(url: str) -> tuple[Any, str]:
    """The fsspec file system of a URL, and the path inside it."""
    import fsspec

    try:
        # A cached listing would hide files that have just arrived.
        return cast(tuple[Any, str], fsspec.core.url_to_fs(url, use_listings_cache=False))
    except (ImportError, ValueError) as error:
        scheme = url.partition("://")[0]
        raise UsageError(
            f"Cannot open {scheme}:// URLs: {error}.",
            hint="Install fsspec's driver for it; for S3 that is ctrprep's `s3` extra.",
        ) from error


def open_file(path: str, mode: str = "rb") -> IO[bytes]:
    if is_url(path):
        system, inner = file_system(path)
        return cast(IO[bytes], system.open(inner, mode))
    return Path(path).open(mode)


def read_bytes(path: str) -> bytes:
    """A missing file raises FileNotFoundError, and any other failure StorageError."""
    with storage_errors(path), suppress(*_ABSENT), open_file(path) as file:
        return file.read()
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)


def write_atomically(path: str, content: bytes) -> None:
    """Readers see the old content or the new, whole, even after a crash."""
    with storage_errors(path):
        if is_url(path):
            make_folder(path.rpartition("/")[0])
            system, inner = file_system(path)
            system.pipe_file(inner, content)
        else:
            with whole_file(path) as file:
                file.write(content)


@contextmanager
def whole_file(path: str) -> Iterator[IO[bytes]]:
    """A file to write, which takes the place of `path` only if the block ends well."""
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
    finally:
        remove(draft)


def move(source: str, target: str) -> None:
    """Within one file system."""
    with storage_errors(target):
        if is_url(source):
            system, inner = file_system(source)
            system.mv(inner, file_system(target)[1])
        else:
            Path(source).replace(target)


def file_size(path: str) -> int | None:
    """None where there is no such file."""
    with storage_errors(path), suppress(*_ABSENT):
        if is_url(path):
            system, inner = file_system(path)
            return int(system.size(inner))
        return Path(path).stat().st_size
    return None


def list_names(folder: str) -> list[str]:
    """The names in a folder, sorted; none where there is no such folder."""
    with storage_errors(folder), suppress(*_ABSENT):
        if is_url(folder):
            system, inner = file_system(folder)
            entries = [entry.rstrip("/") for entry in system.ls(inner, detail=False)]
            return sorted(entry.rpartition("/")[2] for entry in entries if entry != inner.rstrip("/"))
        return sorted(entry.name for entry in Path(folder).iterdir())
    return []


def remove(path: str) -> None:
    """Remove a file or a whole folder, if it is there."""
    with storage_errors(path), suppress(*_ABSENT):
        if is_url(path):
            system, inner = file_system(path)
            system.rm(inner, recursive=True)
        elif Path(path).is_dir() and not Path(path).is_symlink():
            shutil.rmtree(path)
        else:
            Path(path).unlink()


def make_folder(folder: str) -> None:
    with storage_errors(folder):
        if not is_url(folder):
            Path(folder).mkdir(parents=True, exist_ok=True)
        # An S3 store has no folders, and asking for one would create a bucket whose name is a typo.
        elif not folder.startswith(("s3://", "s3a://")):
            system, inner = file_system(folder)
            system.makedirs(inner, exist_ok=True)


def file_sizes(folder: str) -> dict[str, int]:
    """The size of every file at any depth below a folder, by relative path."""
    with storage_errors(folder):
        if is_url(folder):
            system, inner = file_system(folder)
            found = system.find(inner, detail=True)
            return {path.removeprefix(inner).lstrip("/"): int(info["size"]) for path, info in found.items()}
        files = (path for path in Path(folder).rglob("*") if path.is_file())
        return {path.relative_to(folder).as_posix(): path.stat().st_size for path in files}


def flush_folder(folder: str) -> None:
    """Force a local folder's files to disk, so that a record written next cannot outlive them."""
    if not is_url(folder):
        for name in file_sizes(folder):
            with storage_errors(join(folder, name)), Path(folder, name).open("r+b") as file:
                os.fsync(file.fileno())


def copy_file(source: str, target: str) -> None:
    make_folder(target.rpartition("/")[0])
    remote = source if is_url(source) else target
    with storage_errors(remote), open_file(source) as reader, open_file(target, "wb") as writer:
        shutil.copyfileobj(reader, writer, 2**23)


def copy_folder(source: str, target: str) -> None:
    for name in file_sizes(source):
        copy_file(join(source, name), join(target, name))
