"""A range of days, in order, so that each is compared with those before it."""

from collections.abc import Iterator
from datetime import date, timedelta

from ctrprep.config.job import Job
from ctrprep.errors import StorageError
from ctrprep.flows.connection import require_server
from ctrprep.flows.daily import run_day
from ctrprep.store.manifest import Manifest


def run_days(
    job: Job, first: date, last: date, *, force: bool = False, threads: int | None = None
) -> Iterator[tuple[date, Manifest | StorageError]]:
    """Each day's manifest, or why it could not be run. Neither that nor a blocked day stops the rest."""
    require_server()
    for offset in range((last - first).days + 1):
        day = first + timedelta(days=offset)
        try:
            yield day, run_day(job, day, force=force, threads=threads)
        except StorageError as error:
            yield day, error
