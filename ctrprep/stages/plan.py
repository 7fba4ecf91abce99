"""The first stage: load the config, find the day's files and cut them into splits."""

import time
from collections import defaultdict
from dataclasses import replace
from datetime import date, timedelta

from pydantic import BaseModel

from ctrprep.check.user import UserChecks
from ctrprep.config.job import Job
from ctrprep.config.load import load_config
from ctrprep.config.loaded import LoadedConfig
from ctrprep.findings import Finding
from ctrprep.scan.kept import columns_to_keep
from ctrprep.sources.listing import Listing
from ctrprep.sources.source import source_of
from ctrprep.sources.splits import Split, plan_splits
from ctrprep.stages.delivery import Delivery
from ctrprep.stages.run import remember_config
from ctrprep.stages.steps import step_plan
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
    step_plan(job, config.schema)
    job.gates.check_columns(config.schema.column_names)
    job.drift.check_columns(config.schema)
    check_before_the_model(job, config)
    return config


def make_plan(job: Job, day: date, waited_seconds: float = 0.0, unattended: bool = False) -> Plan:
    started = time.monotonic()
    config = load_job_config(job)
    with source_of(job, day) as source:
        awaited = source.awaited(unattended)
        delivery = Delivery.of(listing := source.listing(config.schema))
    if awaited:
        # Files of a day that is not whole may be half written, so they are not judged.
        others = (finding for finding in listing.findings if finding.code != awaited.code)
        listing = replace(listing, files=(), findings=(_after_waiting(awaited, waited_seconds), *others))
    files_by_pass = defaultdict(list)
    for file in listing.files:
        files_by_pass[source.pass_of(file)].append(file)
    splits_by_pass = [
        (name, split)
        for name, files in files_by_pass.items()
        for split in plan_splits(config.schema.layout, files, split_bytes=int(job.split_mb * 2**20))
    ]
    return Plan(
        schema_key=remember_config(job, config),
        warnings=config.findings,
        listing=listing,
        fingerprint="" if awaited else delivery.fingerprint,
        revision=delivery.revision,
        splits=[split for _, split in splits_by_pass],
        passes=[name for name, _ in splits_by_pass],
        seconds=time.monotonic() - started,
    )


def _after_waiting(awaited: Finding, seconds: float) -> Finding:
    waited = f" after waiting {timedelta(seconds=round(seconds))}" if seconds >= 1 else ""
    return replace(awaited, message=f"{awaited.message.removesuffix('.')}{waited}.")
