"""Leases keep `prune` and running flows out of each other's way, on storage that has no locks too.

Each side writes its lease and only then looks for the other's, so at least one of them sees the other.
"""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime, timedelta

from pydantic import BaseModel

from ctrprep import storage
from ctrprep.errors import StorageError
from ctrprep.store.layout import Output
from ctrprep.store.renewal import renewing
from ctrprep.store.versions import read_intact_record, write_record

RENEW_SECONDS = 30
LIFETIME = timedelta(minutes=5)


class Lease(BaseModel):
    format_version: int = 1
    day: date | None  # None for prune
    expires: datetime


@contextmanager
def running(output: Output, day: date) -> Iterator[None]:
    """Mark a day as being prepared, and wait for any prune to end."""
    with _lease(output, day):
        while None in _holders(output):
            time.sleep(1)
        yield


@contextmanager
def pruning(output: Output) -> Iterator[set[date]]:
    """Hold back new runs. Yields the days that are being prepared already."""
    with _lease(output, None):
        yield {day for day in _holders(output) if day}


def _holders(output: Output) -> set[date | None]:
    holders = set()
    for name in storage.list_names(output.leases):
        path = storage.join(output.leases, name)
        lease = read_intact_record(path, Lease) if name.endswith(".json") else None
        if lease and lease.expires > datetime.now(UTC):
            holders.add(lease.day)
        elif lease:
            with suppress(StorageError):  # it holds nobody back
                storage.remove(path)
    return holders


@contextmanager
def _lease(output: Output, day: date | None) -> Iterator[None]:
    path = storage.join(output.leases, f"{uuid.uuid4().hex}.json")

    def renew() -> None:
        write_record(path, Lease(day=day, expires=datetime.now(UTC) + LIFETIME))

    renew()
    try:
        with renewing(renew, RENEW_SECONDS):
            yield
    finally:
        try:
            storage.remove(path)
        except StorageError:
            with suppress(StorageError):  # a role that may not delete can still end its lease
                write_record(path, Lease(day=day, expires=datetime.now(UTC)))
