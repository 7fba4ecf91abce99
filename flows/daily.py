"""The flows that prepare one day: one for deployments, and one for the command line."""

from datetime import date

from prefect import State, flow
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from ctrprep.config.day_pattern import parse_day
from ctrprep.config.job import Job, load_job
from ctrprep.cores import thread_count
from ctrprep.errors import CtrprepError
from ctrprep.flows.connection import FLOW_NAME, require_server
from ctrprep.flows.day import prepare_day
from ctrprep.flows.tracebacks import hide_expected_tracebacks
from ctrprep.report.text import printable
from ctrprep.store.manifest import Manifest

# Someone who asks for a day by name is waiting for the answer, so only a short delay is sat out.
WAIT_SECONDS_BY_HAND = 60

hide_expected_tracebacks()


def _run_name() -> str:
    parameters = flow_run.get_parameters()
    try:
        job = load_job(parameters["job"])
        return f"{job.name} {_data_day(job, parameters['day'])}"
    except CtrprepError:  # the run itself will say what is wrong
        return "invalid run"


@flow(name=FLOW_NAME, flow_run_name=_run_name)
def daily(day: str = "", force: bool = False, *, job: str) -> State[None]:
    """Check a day of click logs and, if it is fit to train on, prepare it.

    Args:
        day: The data day, as 2026-12-24 or 20261224. Left empty, it is the run's date less `lag_days`.
        force: Redo every stage, even those whose inputs have not changed.
        job: The job file's absolute path. Leave it as it is.
    """
    loaded = load_job(job)
    manifest = prepare_day(
        loaded,
        _data_day(loaded, day),
        force=force,
        threads=thread_count(loaded.threads),
        wait_seconds=WAIT_SECONDS_BY_HAND if day.strip() else loaded.schedule.wait_minutes * 60,
    )
    return _final_state(manifest)


def run_day(
    job: Job, day: date, *, force: bool = False, threads: int | None = None, wait_seconds: float = 0
) -> Manifest:
    """Run the flow in this process."""
    manifests = []

    # The flow's parameters are stored by the server, and a job can hold a secret, so it is not one of them.
    @flow(name="ctrprep-run", flow_run_name=f"{job.name} {day}")
    def run(day: date, force: bool) -> State[None]:
        """Check a day of click logs and, if it is fit to train on, prepare it."""
        count = thread_count(threads or job.threads)
        manifests.append(prepare_day(job, day, force=force, threads=count, wait_seconds=wait_seconds))
        return _final_state(manifests[0])

    require_server()
    state = run(day, force, return_state=True)
    if not manifests:
        state.result()
    return manifests[0]


def _data_day(job: Job, day: str) -> date:
    # A run can start days late, or a moment early, so the clock would give the wrong day.
    return parse_day(day) if day.strip() else job.schedule.data_day(flow_run.get_scheduled_start_time())


def _final_state(manifest: Manifest) -> State[None]:
    if manifest.is_ready:
        return Completed(message=f"{manifest.day} is ready: {manifest.rows - manifest.bad_rows:,} rows.")
    return Failed(message=f"{manifest.day} is blocked. {printable(manifest.reason)}")
