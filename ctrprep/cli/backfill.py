"""`ctrprep backfill`."""

import sys
from typing import Annotated

import typer

from ctrprep.cli.flow_console import checked_job, start_prefect
from ctrprep.cli.options import AsJson, Force, JobPath, Threads
from ctrprep.cli.output import print_json
from ctrprep.errors import StorageError, UsageError
from ctrprep.report.text import printable


def backfill(
    job: JobPath,
    first: Annotated[str, typer.Option("--from", metavar="DAY", help="The first day.")],
    last: Annotated[str, typer.Option("--to", metavar="DAY", help="The last day, which is included.")],
    force: Force = False,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Run each day of a range, in order, and go on past blocked days."""
    from ctrprep.config.day_pattern import parse_day
    from ctrprep.report.days import format_days

    first_day, last_day = parse_day(first), parse_day(last)
    if first_day > last_day:
        raise UsageError(f"--from {first_day} is after --to {last_day}.", hint="Swap them.")
    loaded = checked_job(job)
    start_prefect()
    from ctrprep.flows.backfill import run_days

    summaries, not_run = [], {}
    for day, outcome in run_days(loaded, first_day, last_day, force=force, threads=threads):
        if isinstance(outcome, StorageError):
            not_run[day.isoformat()] = str(outcome)
        else:
            summaries.append(outcome.summary())
        print(f"{day}: {getattr(outcome, 'verdict', 'could not run')}", file=sys.stderr)
    if as_json:
        print_json({"days": [summary.model_dump(mode="json") for summary in summaries], "not_run": not_run})
    else:
        failures = [printable(f"{day} could not run. {why}") for day, why in not_run.items()]
        print("\n".join([*format_days(summaries), *failures]))
    if not_run or any(summary.verdict != "ready" for summary in summaries):
        raise typer.Exit(StorageError.exit_status if not_run else 1)
