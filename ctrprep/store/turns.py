"""One process at a time works on a day: by a lock on a local disk, and by a claim where there are no locks.

A process writes its claim and only then looks for others, so of two at once at least one steps back.
"""

import random
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, date, datetime, timedelta

from pydantic import BaseModel

from ctrprep import storage
from ctrprep.errors import StorageError
from ctrprep.store.layout import Output
from ctrprep.store.locks import exclusive, has_locks
from ctrprep.store.renewal import renewing
from ctrprep.store.versions import read_intact_record, write_record

RENEW_SECONDS = 5
CLAIM_SECONDS = 30  # how long a killed process holds the others back


class Claim(BaseModel):
    format_version: int = 1
    expires: datetime


def turn_at(output: Output, day: date, on_wait: Callable[[], None]) -> AbstractContextManager[None]:
    """`on_wait` is called if another process has the day. It may raise, so as not to wait."""
    path = output.lock(str(day))
    return exclusive(path, on_wait) if has_locks(path) else _claimed(f"{path}.{uuid.uuid4().hex}", on_wait)


@contextmanager
def _claimed(path: str, on_wait: Callable[[], None]) -> Iterator[None]:
    if not _take(path):
        on_wait()
        while not _take(path):
            time.sleep(random.uniform(0.5, 2))
    try:
        with renewing(lambda: _write(path, CLAIM_SECONDS), RENEW_SECONDS):
            yield
    finally:
        _release(path)


def _take(path: str) -> bool:
    if _has_rival(path):
        return False
    is_ours = False
    try:
        _write(path, CLAIM_SECONDS)
        is_ours = not _has_rival(path)
    finally:
        if not is_ours:
            _release(path)
    return is_ours


def _has_rival(path: str) -> bool:
    folder, _, ours = path.rpartition("/")
    prefix = ours.partition(".")[0] + "."
    for name in storage.list_names(folder):
        if name.startswith(prefix) and name != ours:
            claim = read_intact_record(storage.join(folder, name), Claim)
            if claim and claim.expires > datetime.now(UTC):
                return True
            if claim:
                with suppress(StorageError):
                    storage.remove(storage.join(folder, name))
    return False


def _write(path: str, seconds: float) -> None:
    write_record(path, Claim(expires=datetime.now(UTC) + timedelta(seconds=seconds)))


def _release(path: str) -> None:
    with suppress(StorageError):  # for a role that may not delete
        _write(path, 0)
    with suppress(StorageError):
        storage.remove(path)
