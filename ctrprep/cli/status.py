"""`ctrprep status`."""

from typing import Annotated

import typer

from ctrprep.cli.options import AsJson, JobPath
from ctrprep.cli.output import print_json


def status(
    job: JobPath,
    days: Annotated[int, typer.Option(min=1, help="How many days to show.")] = 14,
    as_json: AsJson = False,
) -> None:
    """Show recent days with their verdicts and headline metrics."""
    from ctrprep.config.job import load_job
    from ctrprep.report.days import format_days
    from ctrprep.store.history import recent_summaries
    from ctrprep.store.layout import Output

    loaded = load_job(job)
    summaries = recent_summaries(Output(loaded.output), days)
    if as_json:
        print_json({"job": loaded.name, "days": [summary.model_dump(mode="json") for summary in summaries]})
    else:
        print("\n".join(format_days(summaries)) or "No day has been run yet. Start with `ctrprep run`.")
