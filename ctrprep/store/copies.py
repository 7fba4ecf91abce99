"""Gives files a second name, as cheaply as their storage allows."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress

from ctrprep import storage
from ctrprep.ahead import map_ahead

_REMOTE_COPIES_AT_ONCE = 8


def copy_files(sources: Mapping[str, str]) -> None:
    """`sources` gives each new path its original, on the same storage."""
    threads = min(_REMOTE_COPIES_AT_ONCE, sum(map(storage.is_url, sources)))
    list(map_ahead(lambda target: _copy(sources[target], target), sources, threads))


def _copy(source: str, target: str) -> None:
    storage.make_folder(target.rpartition("/")[0])
    with storage.storage_errors(target):
        if storage.is_url(source):
            system, inner = storage.file_system(source)
            with suppress(NotImplementedError):
                system.cp_file(inner, storage.file_system(target)[1])
                return
        else:
            with suppress(OSError):  # the target is there already, or the file system has no hard links
                os.link(source, target)
                return
        with storage.open_file(source) as original, storage.whole_file(target) as copy:
            shutil.copyfileobj(original, copy, 2**23)
