"""Compares a day with the days before it, and names what has changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

from ctrprep.config.drift import ROWS, Action, DriftSettings
from ctrprep.drift import measures
from ctrprep.drift.changes import Change, Series, column_changes, is_daily_constant, volume_change
from ctrprep.drift.ids import Swap, find_swaps
from ctrprep.findings import Finding, Severity
from ctrprep.profile.day import ColumnProfile, PastDay, Profile
from ctrprep.profile.summary import Comparison, show_amount, show_share

NO_HISTORY = Finding(
    "no_history",
    Severity.WARNING,
    "No comparison was made, since no earlier day is on record.",
    "The next day will be compared with this one, if this one is ready.",
)


@dataclass(frozen=True)
class Drift:
    findings: tuple[Finding, ...]  # any error blocks the day
    comparisons: tuple[Comparison, ...]
    baseline_days: int


def compare(day: date, profile: Profile, earlier: Sequence[PastDay], settings: DriftSettings) -> Drift:
    """`earlier` is in order, the oldest first. A column gets at most one finding, for the likeliest cause."""
    earlier = [past for past in earlier if past.profile.rows]
    if not profile.rows:
        return Drift((), (), len(earlier))
    days = [*earlier, PastDay(day, profile)]
    series = _series_by_name(days)
    changes = {name: column_changes(column, settings) for name, column in series.items()}
    swaps = _swaps(series, changes)

    volume = volume_change(days, settings)
    comparisons = [_comparison(ROWS, volume, settings.action_for(ROWS))]
    findings = [_finding(volume, None, settings)] if volume.alarms else []
    for column in profile.columns:
        action = settings.action_for(column.column)
        comparisons += [_comparison(column.name, change, action) for change in changes[column.name]]
        if column.name in swaps:
            findings.append(_swap_finding(swaps[column.name], settings))
        findings += [_finding(change, column, settings) for change in changes[column.name] if change.alarms]

    firsts: dict[str | None, Finding] = {}
    for finding in findings if earlier else [NO_HISTORY]:
        if settings.action_for(finding.column or "") != Action.OFF:
            firsts.setdefault(finding.column, finding)
    return Drift(tuple(firsts.values()), tuple(comparisons), len(earlier))


def _series_by_name(days: Sequence[PastDay]) -> dict[str, Series]:
    """A column that the schema now reads as another kind starts afresh."""
    indexed = [
        (past, {(column.name, column.kind): column for column in past.profile.columns}) for past in days
    ]
    return {
        key[0]: [(past, columns[key]) for past, columns in indexed if key in columns]
        for key in indexed[-1][1]
    }


def _swaps(series: Mapping[str, Series], changes: Mapping[str, Sequence[Change]]) -> dict[str, Swap]:
    varied = [column for column in series.values() if len(column) > 1 and not is_daily_constant(column)]
    pairs = [(column[-1][1], column[-2][1]) for column in varied]
    alarmed = {name for name, found in changes.items() if any(change.alarms for change in found)}
    return find_swaps([(new, old) for new, old in pairs if new.has_ids and old.has_ids], alarmed)


def _comparison(name: str, change: Change, action: Action) -> Comparison:
    status: Literal["ok", "warning", "error", "not_compared"] = "ok"
    if change.judgement is None or action == Action.OFF:
        status = "not_compared"
    elif change.alarms:
        status = "error" if action == Action.BLOCK else "warning"
    measure, expected = change.measure, change.judgement.expected if change.judgement else None
    return Comparison(
        name, measure.name, measure.title, change.value, expected, measure.unit == "share", status
    )


def _finding(change: Change, column: ColumnProfile | None, settings: DriftSettings) -> Finding:
    assert change.judgement
    measure, value, expected = change.measure, change.value, change.judgement.expected
    if measure.name == measures.VARIETY.name:
        value, expected = 1 - value, 1 - expected
    show = show_share if measure.unit == "share" else show_amount
    message = measure.rule.message.format(
        name=column.name if column else ROWS,
        value=show(value),
        expected=show(expected),
        usually=change.judgement.usually,
        top=f", {column.commonest[0][0]!r}," if column and column.commonest else "",
    )
    name = column.column if column else ROWS
    return Finding(measure.rule.code, _severity(name, settings), message, measure.rule.hint, name)


def _swap_finding(swap: Swap, settings: DriftSettings) -> Finding:
    return Finding(
        "drift_swapped",
        _severity(swap.name, settings),
        f"{swap.name} and {swap.other} look swapped: the ids in {swap.name} match the last day's "
        f"{swap.other} by {show_share(swap.other_match)}, its own by {show_share(swap.own_match)}.",
        "Check the order in which the columns are written.",
        swap.name,
    )


def _severity(column: str, settings: DriftSettings) -> Severity:
    return Severity.ERROR if settings.action_for(column) == Action.BLOCK else Severity.WARNING
