"""The order of the stages for one day.

```
        ┌─ precheck (per split) ─ data verdict ─┬─ read (per split) ─ score (per part) ─ report ─ publish
config ─┤                                       │
        └─ convert ─────────────────────────────┘
```
"""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any, TypeVar, cast

from prefect.runtime import flow_run
from prefect.utilities.annotations import quote

from ctrprep.config.job import Job
from ctrprep.errors import CtrprepError, DataError, ModelError, StorageError
from ctrprep.flows.alerting import alert_of_failure, alert_of_verdict
from ctrprep.flows.links import links_of, tag_of
from ctrprep.flows.progress import say
from ctrprep.flows.served_job import label_run, tag_run
from ctrprep.flows.settle import days_to_settle, finished_manifest, settle
from ctrprep.flows.workers import Workers, gather, start_workers
from ctrprep.model.manifest import DamagedModel
from ctrprep.report.words import counted
from ctrprep.sources.done_files import missing_done_files
from ctrprep.sources.splits import whole_files
from ctrprep.stages.delivery import find_delivery
from ctrprep.stages.pages import refresh_pages
from ctrprep.stages.precheck import PROFILE_FILE, with_contents
from ctrprep.stages.read import cells_for_scoring
from ctrprep.stages.report import Results
from ctrprep.stages.run import InputChanged, Run
from ctrprep.stages.score import plan_scoring
from ctrprep.store.claims import running, turn_at
from ctrprep.store.layout import REPORT, Output
from ctrprep.store.manifest import Links, Manifest
from ctrprep.tasks.announce import announce
from ctrprep.tasks.config import load_config
from ctrprep.tasks.convert import convert_model
from ctrprep.tasks.precheck import judge_data, precheck_split
from ctrprep.tasks.publish import publish, show_summary
from ctrprep.tasks.read import read_split
from ctrprep.tasks.report import report
from ctrprep.tasks.score import score_part

Argument = TypeVar("Argument")

MAX_REPLANS = 2
SAMPLED_FILES = 20  # that the conversion may take its rows from
# What differs between two runs of a day of which the second had nothing to do.
_OF_THE_RUN = {"stages", "finished_at", "superseded", "ctrprep_version", "links", "job_file", "schema_file"}


@dataclass(frozen=True)
class Prepared:
    manifest: Manifest
    report_path: str
    is_unchanged: bool  # all of it was published and announced already
    troubles: tuple[str, ...] = ()  # after publishing, when nothing can change the verdict any more


def prepare_day(job: Job, day: date, *, force: bool, threads: int, wait_seconds: float) -> Prepared:
    """Run the stages inside the current flow, publish the day as ready or as blocked, and make that known."""
    tag_run(tag_of(job))
    links = links_of(job, day, flow_run.get_id())
    try:
        prepared = _prepare_day(job, day, force, threads, wait_seconds, links)
    except Exception as error:
        for line in alert_of_failure(job, day, error, links):
            say(line)
        raise
    troubles = alert_of_verdict(job, day)
    try:
        refresh_pages(job, day)
    except StorageError as error:
        troubles.append(f"The overview is not up to date. {error}")
    for line in troubles:
        say(line)
    return replace(prepared, troubles=(*prepared.troubles, *troubles))


def _prepare_day(
    job: Job, day: date, force: bool, threads: int, wait_seconds: float, links: Links
) -> Prepared:
    _settle_other_days(job, day)
    waited = _wait_for_done_files(job, day, wait_seconds)
    output = Output(job.output)
    with (
        turn_at(output, day, on_wait=lambda: say("Waiting for another run of this day to end")),
        running(output, day),
        start_workers(job, threads) as workers,
    ):
        before = _finished_result(job, day)
        for replans_left in reversed(range(MAX_REPLANS + 1)):
            try:
                manifest = _run_stages(job, day, force, workers, waited, links)
                break
            except InputChanged as change:
                if not replans_left:
                    raise
                say(f"Starting again. {change}")
        troubles = _make_known(job, manifest)
    is_unchanged = before == _result_of(manifest)
    for line in troubles + (["Nothing has changed since the day's last run."] if is_unchanged else []):
        say(line)
    return Prepared(manifest, output.day(day, REPORT), is_unchanged, tuple(troubles))


def _settle_other_days(job: Job, day: date) -> None:
    with suppress(StorageError):  # they stay owed, and this day's own stages will say what is wrong
        for trouble in settle(job, [other for other in days_to_settle(job) if other != day]):
            say(trouble)


def _finished_result(job: Job, day: date) -> dict[str, Any] | None:
    """Of the day's last run, if that left nothing undone."""
    with suppress(StorageError):  # it only decides how this run's state is worded
        manifest = finished_manifest(job, day)
        return _result_of(manifest) if manifest else None
    return None


def _result_of(manifest: Manifest) -> dict[str, Any]:
    result: dict[str, Any] = json.loads(manifest.model_dump_json(exclude=_OF_THE_RUN))
    return result


def _make_known(job: Job, manifest: Manifest) -> list[str]:
    """Gives a sentence for each thing that failed."""
    troubles = []
    try:
        announce(_as_is(job), _as_is(manifest), _as_is(set()))
    except CtrprepError as error:
        troubles.append(f"{error} The day is published, and stays owed to whoever has not heard of it.")
    try:
        show_summary(manifest)
    except StorageError as error:
        troubles.append(f"Prefect does not show the day's summary. {error.message}")
    return troubles


def _wait_for_done_files(job: Job, day: date, seconds: float) -> float:
    """Gives the time that it waited. What is still missing then is for the config stage to report."""
    started = time.monotonic()
    announced = None
    while (waited := time.monotonic() - started) < seconds:
        with suppress(StorageError):  # an outage during a long wait is only more waiting
            if not (missing := missing_done_files(job, day)):
                break
            if missing[0] != announced:
                announced = missing[0]
                say(f"Waiting up to {timedelta(seconds=round(seconds - waited))} for {announced}")
        time.sleep(min(1 + waited / 10, 30, seconds - waited))
    return waited


def _run_stages(job: Job, day: date, force: bool, workers: Workers, waited: float, links: Links) -> Manifest:
    label_run("")
    plan = load_config(job, day, waited)
    if plan.fingerprint:  # or else it has given up on the done file
        label_run(plan.revision)
    splits, files = plan.splits, plan.listing.files
    run = Run(job, day, plan.schema_key, force, threads=max(1, workers.threads // max(1, len(splits))))
    size = sum(file.size for file in files)
    shown = f"{size / 1e6:,.1f} MB" if size >= 1e5 else counted(size, "byte")
    say(f"config: {counted(len(files), 'file')}, {shown}, {counted(len(splits), 'split')}")

    conversion = None
    if job.model and splits:
        first = whole_files([file for file in files if file.size][:SAMPLED_FILES])
        conversion = workers.submit(convert_model, run=run, model=job.model, first_files=first)
    checks = gather("precheck", workers.map(precheck_split, splits, run=run))
    plan = with_contents(plan, checks)
    data = judge_data(run, _as_is(plan), checks)
    say(f"precheck: {data.rows:,} rows, {data.bad_rows:,} bad; {'fit' if data.is_fit else 'not fit'} to read")

    results = Results(plan=plan, checks=checks, data=data, links=links)
    if conversion:
        with _blocking_on_failure("convert", results):
            results.model = model = conversion.result()
            say(f"convert: {'the same model as before' if model.reused else 'Paddle agrees with TensorFlow'}")
    if data.is_fit:
        _read_and_score(run, workers, results)

    manifest = report(run, _as_is(results))
    if splits and find_delivery(job, run.schema.layout, day).revision != plan.revision:
        raise InputChanged(
            "The day's files changed during the run.", hint="Use `done_file` to wait for them."
        )
    publish(run, _as_is(manifest), data.merged.path(PROFILE_FILE))
    return manifest


def _as_is(argument: Argument) -> Argument:
    """Keeps Prefect from searching an argument that lists thousands of files for futures."""
    return cast(Argument, quote(argument))


def _read_and_score(run: Run, workers: Workers, results: Results) -> None:
    """The rows are read even if the model has failed, since the next model may well need no others."""
    splits, scoring = results.plan.splits, None
    if not results.failures:
        with _blocking_on_failure("report", results):
            threads = 1 if run.job.dask else workers.threads
            scoring = plan_scoring(run, results.model, results.data.profile, threads)
    results.kept_for_scoring = kept = cells_for_scoring(run, scoring.needed_cells if scoring else ())
    with _blocking_on_failure("read", results):
        results.parts = gather("read", workers.map(read_split, splits, run=run, for_scoring=kept))
        say(f"read: {sum(part.facts['rows'] for part in results.parts):,} rows in training batches")
    if scoring and (results.model or scoring.monitors) and not results.failures:
        with _blocking_on_failure("report", results):
            pairs = zip(results.parts, results.data.lines_before, strict=True)
            each = [{"part": part, "lines_before": lines} for part, lines in pairs]
            futures = workers.map(score_part, splits, each, run=run, scoring=scoring)
            results.monitors, results.scores = scoring.monitors, gather("score", futures)
            results.skew = scoring.skew
            say(f"score: {sum(score.facts['rows'] for score in results.scores):,} rows")


@contextmanager
def _blocking_on_failure(stage: str, results: Results) -> Iterator[None]:
    """A fault of the data or the model blocks the day. Any other failure leaves it as it was."""
    try:
        yield
    except DamagedModel as error:  # our own copy, which says nothing of the day
        raise StorageError(error.message, hint="Run again with --force.", file=error.file) from error
    except (DataError, ModelError) as error:
        # Without sound rows there is nothing to check a conversion on, and the pre-check has said why.
        if results.data.is_sound or isinstance(error, ModelError):
            results.fail(stage, error)
