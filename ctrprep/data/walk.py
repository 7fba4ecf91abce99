"""Asks storage what a pattern matches, and what each file is like now."""

import glob
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Any

from ctrprep.data.splits import SourceFile
from ctrprep.errors import StorageError
from ctrprep.storage import file_system, is_url, storage_errors

_HIDDEN_BEGINNINGS = (".", "_")  # the second is Hadoop's habit, as in _temporary and _metadata
_WILDCARD = re.compile(r"[*?\[]")
_VERSION_KEYS = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "modify", "created")
_REMOTE_READ_BYTES = 8 * 2**20


def match_files(pattern: str) -> list[tuple[str, SourceFile | None]]:
    """Each file under the pattern, sorted. None stands for a pipe, a device or a broken link."""
    with storage_errors(pattern):
        return sorted(_match_url(pattern) if is_url(pattern) else _match_local(pattern))


def matches_locally(pattern: str) -> bool:
    return not is_url(pattern) and bool(_expand(pattern))


def find_folders(pattern: str) -> list[str]:
    """The folders that one glob matches, sorted."""
    with storage_errors(pattern):
        if is_url(pattern):
            found = [url for url, entry in _expand_url(pattern).items() if entry["type"] == "directory"]
        else:
            found = [path for path in _expand(pattern) if Path(path).is_dir()]
    return sorted(folder.rstrip("/") or "/" for folder in found)


def describe(path: str) -> SourceFile:
    """The file as it is now."""
    with storage_errors(path):
        if is_url(path):
            system, inner = file_system(path)
            return _remote_file(path, system.info(inner))
        return _local_file(path, os.stat(path))  # noqa: PTH116 (a Path costs more than the call)


@contextmanager
def open_unchanged(file: SourceFile) -> Iterator[IO[bytes]]:
    """Opens a listed file, and makes sure at the end that what was read is what was listed."""
    with storage_errors(file.path), _open(file.path) as stored:
        yield stored
    if describe(file.path) != file:
        raise StorageError(
            "The file changed while it was being read.",
            hint="Run again once its writer has finished; in a job, `done_file` waits for that.",
            file=file.path,
        )


def _open(path: str) -> Any:
    if is_url(path):
        system, inner = file_system(path)
        return system.open(inner, "rb", block_size=_REMOTE_READ_BYTES)
    return open(path, "rb", buffering=0)  # noqa: PTH123


def _hides(pattern: str, path: str) -> bool:
    """Whether `path` goes through a hidden name that the pattern does not ask for."""
    asked = [part for part in pattern.split("/") if part.startswith(_HIDDEN_BEGINNINGS)]
    hidden = [part for part in path.split("/") if part.startswith(_HIDDEN_BEGINNINGS)]
    return len(hidden) > len(asked)


def _expand(pattern: str) -> list[str]:
    pattern = os.path.expanduser(pattern)  # noqa: PTH111
    if os.path.lexists(pattern):
        return [pattern]
    return [path for path in glob.glob(pattern, recursive=True) if not _hides(pattern, path)]  # noqa: PTH207


def _match_local(pattern: str) -> Iterable[tuple[str, SourceFile | None]]:
    matches: dict[str, SourceFile | None] = {}
    visited = set()
    waiting = sorted(_expand(pattern), reverse=True)
    while waiting:
        path = waiting.pop()
        try:
            status = os.stat(path)  # noqa: PTH116
        except FileNotFoundError:
            matches[path] = None
            continue
        if not stat.S_ISDIR(status.st_mode):
            matches[path] = _local_file(path, status) if stat.S_ISREG(status.st_mode) else None
        elif (folder := Path(path).resolve()) not in visited:
            visited.add(folder)
            inside = [
                entry.path for entry in os.scandir(path) if not entry.name.startswith(_HIDDEN_BEGINNINGS)
            ]
            waiting += sorted(inside, reverse=True)
    return matches.items()


def _expand_url(url: str) -> dict[str, Mapping[str, Any]]:
    system, inner = file_system(url)
    try:
        found = system.glob(inner, detail=True) if _WILDCARD.search(inner) else {inner: system.info(inner)}
    except FileNotFoundError:
        return {}
    return _as_urls(url, found)


def _match_url(pattern: str) -> Iterable[tuple[str, SourceFile | None]]:
    entries: dict[str, Mapping[str, Any]] = {}
    for url, entry in _expand_url(pattern).items():
        if entry["type"] == "directory":
            system, inner = file_system(url)
            entries |= _as_urls(url, system.find(inner, detail=True))
        else:
            entries[url] = entry
    # S3 tools mark a folder with an empty object whose name ends in a slash.
    return [(url, _remote_file(url, entry)) for url, entry in entries.items() if not url.endswith("/")]


def _as_urls(url: str, entries: Mapping[str, Mapping[str, Any]]) -> dict[str, Mapping[str, Any]]:
    """Some drivers leave the host out of the names that they list, so it is taken from the URL again."""
    system, inner = file_system(url)
    start = url.rfind(inner)
    return {
        url[:start] + name if start >= 0 else system.unstrip_protocol(name): entry
        for name, entry in entries.items()
        if not _hides(inner, name)
    }


def _local_file(path: str, status: os.stat_result) -> SourceFile:
    return SourceFile(path, status.st_size, str(status.st_mtime_ns), changed=str(status.st_ctime_ns))


def _remote_file(url: str, entry: Mapping[str, Any]) -> SourceFile:
    if entry.get("size") is None:
        raise StorageError("The server does not tell the file's size.", hint="Download it first.", file=url)
    version = next((entry[key] for key in _VERSION_KEYS if entry.get(key)), "")
    # A driver may give one time as a datetime in a listing and as a number elsewhere.
    return SourceFile(
        url, entry["size"], str(version.timestamp() if isinstance(version, datetime) else version)
    )
