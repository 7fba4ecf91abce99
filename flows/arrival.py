"""Runs for data that has arrived, whether upstream says so or only leaves a done file."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import count
from uuid import UUID, uuid4

from prefect import flow, get_client
from prefect.client.schemas import FlowRun
from prefect.exceptions import ObjectNotFound

from ctrprep import storage
from ctrprep.config.job import Job, load_job
from ctrprep.config.load import load_layout
from ctrprep.errors import StorageError
from ctrprep.flows.connection import FLOW_NAME, server_errors
from ctrprep.stages.delivery import Delivery, find_delivery
from ctrprep.stages.done_files import missing_done_files
from ctrprep.store.history import read_summary
from ctrprep.store.layout import SUCCESS, Output
from ctrprep.store.stage import key_of

# A watcher starts a run again that ended without a verdict, but not for ever.
WATCHER_ATTEMPTS = 3


@dataclass(frozen=True)
class Request:
    run: FlowRun | None  # None where just this data is published already
    is_new: bool = False


def request_day(job: Job, day: date) -> Request:
    """Have the served job prepare a day, unless it is doing so or has done so with the same data."""
    deployment = _deployment_id(job)
    output, delivery = Output(job.output), _delivery(job, day)
    if _is_judged(output, day, delivery) and storage.file_size(output.day(day, SUCCESS)) is not None:
        return Request(None)
    return _start_run(deployment, day, delivery.revision, attempts=None)


def request_arrived_days(job: Job, now: datetime | None = None) -> list[date]:
    """Start a run for each recent day whose done files are there, and whose data has had no verdict."""
    if job.done_file is None:
        return []
    today = job.schedule.local_day(now or datetime.now(UTC))
    started = []
    for day in (today - timedelta(days=age) for age in reversed(range(job.lookback_days + 1))):
        if missing_done_files(job, day):
            continue
        delivery = _delivery(job, day)
        if _is_judged(Output(job.output), day, delivery):
            continue
        if _start_run(_deployment_id(job), day, delivery.revision, WATCHER_ATTEMPTS).is_new:
            started.append(day)
    return started


@flow(name="ctrprep-watch")
def watch(job: str) -> list[date]:
    """Start a run for each recent day whose data has arrived.

    Args:
        job: The job file's absolute path.
    """
    return request_arrived_days(load_job(job))


def _delivery(job: Job, day: date) -> Delivery:
    return find_delivery(job, load_layout(job.schema), day)


def _is_judged(output: Output, day: date, delivery: Delivery) -> bool:
    summary = read_summary(output, day)
    return summary is not None and delivery.has_verdict_in(summary)


def _deployment_id(job: Job) -> UUID:
    with server_errors(), get_client(sync_client=True) as client:
        try:
            return client.read_deployment_by_name(f"{FLOW_NAME}/{job.name}").id
        except ObjectNotFound:
            message = f"The Prefect server has no job named {job.name!r}."
            raise StorageError(message, hint="Start `ctrprep serve` with the job file first.") from None


def _start_run(deployment: UUID, day: date, revision: str, attempts: int | None) -> Request:
    """Prefect answers a repeated key with the first run, even a failed one, so each attempt has its own."""
    ours = uuid4().hex
    with server_errors(), get_client(sync_client=True) as client:
        for attempt in count() if attempts is None else range(attempts):
            run = client.create_flow_run_from_deployment(
                deployment,
                parameters={"day": day.isoformat()},
                idempotency_key=key_of(str(deployment), str(day), revision, attempt),
                context={"requested_by": ours},
            )
            if not (run.state and run.state.is_final()):
                break
    return Request(run, is_new=run.context.get("requested_by") == ours)
