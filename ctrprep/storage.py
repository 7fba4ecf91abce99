"""Local paths and fsspec URLs behind one small interface. fsspec is imported only for a URL."""

import os
import re
import uuid
from pathlib import Path
from typing import IO, Any, cast

from ctrprep.errors import UsageError

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def join(folder: str, *names: str) -> str:
    return "/".join((folder.rstrip("/"), *names))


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
    with open_file(path) as file:
        return file.read()


def write_atomically(path: str, content: bytes) -> None:
    """Readers see the old content or the new, whole, even after a crash."""
    if is_url(path):
        system, inner = file_system(path)
        system.makedirs(inner.rpartition("/")[0], exist_ok=True)
        system.pipe_file(inner, content)
        return
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def file_size(path: str) -> int | None:
    """None where there is no such file."""
    try:
        if is_url(path):
            system, inner = file_system(path)
            return int(system.size(inner))
        return Path(path).stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        return None


def list_names(folder: str) -> list[str]:
    """The names in a folder, sorted; none where there is no such folder."""
    try:
        if is_url(folder):
            system, inner = file_system(folder)
            entries = [entry.rstrip("/") for entry in system.ls(inner, detail=False)]
            return sorted(entry.rpartition("/")[2] for entry in entries if entry != inner.rstrip("/"))
        return sorted(entry.name for entry in Path(folder).iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []


def remove(path: str) -> None:
    """Remove a file or a whole folder, if it is there."""
    try:
        if is_url(path):
            system, inner = file_system(path)
            system.rm(inner, recursive=True)
        elif Path(path).is_dir() and not Path(path).is_symlink():
            import shutil

            shutil.rmtree(path)
        else:
            Path(path).unlink()
    except FileNotFoundError:
        pass


def make_folder(folder: str) -> None:
    if is_url(folder):
        system, inner = file_system(folder)
        system.makedirs(inner, exist_ok=True)
    else:
        Path(folder).mkdir(parents=True, exist_ok=True)


def file_sizes(folder: str) -> dict[str, int]:
    """The size of every file at any depth below a folder, by relative path."""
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
            with Path(folder, name).open("r+b") as file:
                os.fsync(file.fileno())


def copy_folder(source: str, target: str) -> None:
    for name in file_sizes(source):
        make_folder(join(target, name).rpartition("/")[0])
        with open_file(join(source, name)) as reader, open_file(join(target, name), "wb") as writer:
            while chunk := reader.read(1 << 23):
                writer.write(chunk)
