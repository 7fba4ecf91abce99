"""The first stage: load the config, find the day's files and cut them into splits."""

import time
from collections import defaultdict
from datetime import date, timedelta

from pydantic import BaseModel

from ctrprep.check.user import UserChecks
from ctrprep.config.job import Job
from ctrprep.config.load import load_config
from ctrprep.config.loaded import LoadedConfig
from ctrprep.findings import Finding, Severity, about_files
from ctrprep.formats.reading.files import SourceFile
from ctrprep.scan.kept import columns_to_keep
from ctrprep.sources.done_files import missing_done_files
from ctrprep.sources.listing import Listing
from ctrprep.sources.splits import Split, plan_splits
from ctrprep.stages.delivery import find_delivery
from ctrprep.stages.run import remember_config
from ctrprep.stages.targets import check_before_the_model


class Plan(BaseModel):
    schema_key: str
    warnings: tuple[Finding, ...]
    listing: Listing
    fingerprint: str
    revision: str
    splits: list[Split]
    passes: list[str | None]  # of each split
    seconds: float = 0.0


def load_job_config(job: Job) -> LoadedConfig:
    """The job's schema, once all that the job says about it has been checked."""
    config = load_config(job.schema, job.functions)
    columns_to_keep(config.schema, job.keep)
    UserChecks(config.schema, job.checks, job.path)
    job.gates.check_columns(config.schema.column_names)
    job.drift.check_columns(config.schema)
    check_before_the_model(job, config)
    return config


def make_plan(job: Job, day: date, waited_seconds: float = 0.0) -> Plan:
    started = time.monotonic()
    config = load_job_config(job)
    missing = missing_done_files(job, day)
    delivery = find_delivery(job, config.schema.layout, day)
    listing = delivery.listing
    if missing:
        # Files without their done file may be half written, so they are not judged.
        listing = Listing((), (_not_done(missing, waited_seconds), *listing.findings))
    splits_by_pass = [
        (name, split)
        for name, files in _files_by_pass(job, day, listing).items()
        for split in plan_splits(config.schema.layout, files, split_bytes=int(job.split_mb * 2**20))
    ]
    return Plan(
        schema_key=remember_config(job, config),
        warnings=config.findings,
        listing=listing,
        fingerprint="" if missing else delivery.fingerprint,
        revision=delivery.revision,
        splits=[split for _, split in splits_by_pass],
        passes=[name for name, _ in splits_by_pass],
        seconds=time.monotonic() - started,
    )


def _files_by_pass(job: Job, day: date, listing: Listing) -> dict[str | None, list[SourceFile]]:
    files = defaultdict(list)
    for file in listing.files:
        files[next(filter(None, (pattern.pass_of(file.path, day) for pattern in job.data)), None)].append(
            file
        )
    return files


def _not_done(missing: list[str], waited_seconds: float) -> Finding:
    waited = f" after waiting {timedelta(seconds=round(waited_seconds))}" if waited_seconds >= 1 else ""
    return about_files(
        "done_file_missing",
        Severity.ERROR,
        f"The done file {missing[0]} is not there{waited}.",
        "Find out why upstream has not finished, and run the day again when it has. Markers of single "
        "passes are enough only once the day is over, and has as many passes as the days before it.",
        missing,
    )
