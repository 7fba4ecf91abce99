"""`ctrprep init`."""

import shlex
from datetime import date
from typing import Annotated

import typer

from ctrprep.cli.options import DataPaths
from ctrprep.errors import UsageError
from ctrprep.report.text import printable

_MAX_PATTERNS_SHOWN = 3


def init(
    data: DataPaths,
    schema: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="An EasyRec config or slot schema.", show_default="inferred"),
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="NAME", help="The label's column or slot.", show_default="guessed")
    ] = None,
) -> None:
    """Write a job file for some data, and a schema if you have none."""
    from ctrprep.infer.job import SECRETS_LEFT_OUT, write_job

    if schema and label:
        raise UsageError("--label is for an inferred schema; the one given names its own label.")
    new = write_job(data, schema, label)
    lines = []
    if new.found:
        lines += [
            f"Read {new.sample}: {new.found}.",
            f"Wrote {new.schema}. It is a guess, so read it through.",
        ]
    more = " and more" if len(new.patterns) > _MAX_PATTERNS_SHOWN else ""
    lines.append(f"Wrote {new.job}, which reads {', '.join(new.patterns[:_MAX_PATTERNS_SHOWN])}{more}")
    if not any("{day" in pattern for pattern in new.patterns):
        lines.append("The path holds no date. Put {day} in it, or a second day of these rows is blocked.")
    if new.lacks_secrets:
        lines.append(SECRETS_LEFT_OUT)
    lines += [
        "",
        "Next:",
        f"  {shlex.join(['ctrprep', 'check', new.schema, new.sample])}",
        f"  ctrprep run {new.job} --day {new.day or date.today()}",
        f"  ctrprep serve {new.job}",
    ]
    print("\n".join(map(printable, lines)))
