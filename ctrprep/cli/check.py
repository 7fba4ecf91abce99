"""`ctrprep check`."""

from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from ctrprep.cli.options import (
    AllowRepeatedRows,
    AsJson,
    BadRowRate,
    FunctionsFile,
    SchemaPath,
    Strict,
    Threads,
)
from ctrprep.config.budget import DEFAULT_BAD_ROW_RATE
from ctrprep.errors import UsageError
from ctrprep.findings import Verdict

if TYPE_CHECKING:
    from ctrprep.check.verdict import DayCheck
    from ctrprep.config.drift import DriftSettings

_DRIFT = "Comparing with earlier days"


def check(
    schema: SchemaPath,
    data: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[DATA...]", help="Files, folders, globs or URLs.", show_default="the config's own"
        ),
    ] = None,
    strict: Strict = False,
    max_bad_row_rate: BadRowRate = DEFAULT_BAD_ROW_RATE,
    allow_repeated_rows: AllowRepeatedRows = False,
    rejected: Annotated[
        str | None, typer.Option(metavar="FILE.csv", help="Keep the bad rows, with their reasons.")
    ] = None,
    history: Annotated[
        str | None,
        typer.Option(
            metavar="DIR",
            help="Compare with the days recorded here, and record this one if it is ready.",
            rich_help_panel=_DRIFT,
        ),
    ] = None,
    day: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="The data's day: 2026-12-24 or 20261224.", rich_help_panel=_DRIFT),
    ] = None,
    drift: Annotated[
        str | None,
        typer.Option(metavar="FILE.yaml", help="Thresholds, as in a job's `drift`.", rich_help_panel=_DRIFT),
    ] = None,
    accept: Annotated[
        bool,
        typer.Option("--accept", help="Take this day's drift as the new normal.", rich_help_panel=_DRIFT),
    ] = False,
    functions: FunctionsFile = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Check that data is fit to train on, and locate every fault."""
    from ctrprep.config.day_pattern import parse_day
    from ctrprep.config.drift import DriftSettings
    from ctrprep.config.load import load_config
    from ctrprep.config.validation import load_yaml

    if (history or day or drift or accept) and not (history and day):
        raise UsageError("Comparing with earlier days takes both --history and --day.")
    data_day = parse_day(day) if day else None
    config = load_config(schema, functions)
    settings = load_yaml(drift, DriftSettings) if drift else DriftSettings()
    settings.check_columns(config.schema)

    from ctrprep.cli.checking import check_files, conclude, list_data

    listing = list_data(config, data)
    checked = check_files(
        config,
        listing,
        threads=threads,
        strict=strict,
        max_bad_row_rate=max_bad_row_rate,
        allow_repeated_rows=allow_repeated_rows,
        rejected=rejected,
    )
    if history and data_day:
        checked = _compare_and_record(
            checked, history, data_day, settings, accept=accept, allow_repeated_rows=allow_repeated_rows
        )
    conclude(checked, as_json=as_json)


def _compare_and_record(
    checked: "DayCheck",
    folder: str,
    day: date,
    settings: "DriftSettings",
    *,
    accept: bool,
    allow_repeated_rows: bool,
) -> "DayCheck":
    from ctrprep.check.other_days import compare_with_others
    from ctrprep.check.verdict import as_allowed
    from ctrprep.store.history import History

    history = History(folder)
    others = [*history.before(day), *history.after(day)]
    checked, drift = compare_with_others(
        day, checked, others, settings, allow_repeated_rows=allow_repeated_rows
    )
    checked = checked.with_findings(as_allowed(drift.findings, accept))
    if checked.verdict == Verdict.READY:
        history.record(day, checked.profile, accepted=accept)
    elif checked.rows:  # a mistyped path must not cost the day its record
        history.forget(day)
    return checked
