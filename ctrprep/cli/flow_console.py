"""What the commands that run the flow show: our progress lines in place of Prefect's log, then the result."""

import os
from typing import TYPE_CHECKING

import typer

from ctrprep.cli.output import print_json
from ctrprep.report.text import printable

if TYPE_CHECKING:
    from ctrprep.config.job import Job
    from ctrprep.store.manifest import Manifest


def quiet_prefect() -> None:
    """Must come before Prefect is imported. The full log still goes to the server."""
    if "PREFECT_LOGGING_LEVEL" not in os.environ:
        os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")


def start_prefect() -> None:
    """For a command that needs no lasting server."""
    from ctrprep.deployments.embedded import start_embedded_server

    quiet_prefect()
    start_embedded_server()


def checked_job(path: str) -> "Job":
    """The job, once its files have loaded: a mistake in them need not wait for Prefect to start."""
    from ctrprep.config.job import load_job
    from ctrprep.stages.plan import load_job_config

    job = load_job(path)
    load_job_config(job)
    return job


def print_day(job: "Job", manifest: "Manifest") -> None:
    from ctrprep.report.terminal import render_terminal
    from ctrprep.store.layout import REPORT, Output

    print(render_terminal(manifest))
    print(f"\nReport: {printable(Output(job.output).day(manifest.day, REPORT))}", flush=True)


def finish_with(job: "Job", manifest: "Manifest", *, as_json: bool) -> None:
    if as_json:
        print_json(manifest.model_dump(mode="json"))
    else:
        print_day(job, manifest)
    if not manifest.is_ready:
        raise typer.Exit(1)
