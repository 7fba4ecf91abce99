"""`ctrprep replay`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from ctrprep.cli.options import AsJson, JobPath
from ctrprep.cli.output import print_json
from ctrprep.failures import no_verdict
from ctrprep.report.text import printable

if TYPE_CHECKING:
    from ctrprep.stages.replay import ReplayedDay


def replay(
    job: JobPath,
    days: Annotated[int, typer.Option(min=1, help="How many of the latest days to judge.")] = 366,
    as_json: AsJson = False,
) -> None:
    """Show which recorded days the job's current settings would block or warn of. Reads no data."""
    from ctrprep.config.job import load_job
    from ctrprep.findings import Verdict
    from ctrprep.report.words import counted
    from ctrprep.stages.plan import load_job_config
    from ctrprep.stages.replay import replay_days

    loaded = load_job(job)
    load_job_config(loaded)
    replayed = []
    with no_verdict():
        for day in replay_days(loaded, days):
            replayed.append(day)
            if not as_json:
                _show(day)
    if as_json:
        print_json({"job": loaded.name, "days": [asdict(day) | {"day": str(day.day)} for day in replayed]})
        return
    blocked = sum(day.verdict == Verdict.BLOCKED for day in replayed)
    warned = sum(
        day.verdict == Verdict.READY and any(f.code != "no_history" for f in day.findings) for day in replayed
    )
    total = f"\nOf {counted(len(replayed), 'day')}, these settings block {blocked} and warn of {warned} more."
    print(total if replayed else "No day has been run yet. Start with `ctrprep run`.")


def _show(day: "ReplayedDay") -> None:
    was = "accepted" if day.accepted else day.recorded_verdict
    print(f"{day.day}  {day.verdict}" + ("" if was == day.verdict else f"  (was {was})"))
    lines = [f"{finding.severity} {finding.code}: {finding.message}" for finding in day.findings]
    for line in filter(None, [*lines, day.note]):
        print(f"    {printable(line)}")
