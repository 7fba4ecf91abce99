"""Compares a day with the days before it, and names what has changed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from ctrprep.config.drift import ROWS, Action, DriftSettings
from ctrprep.drift import measures
from ctrprep.drift.baseline import Alarm
from ctrprep.drift.broken import (
    Series,
    is_crowded,
    is_daily_constant,
    negative_share,
    series_by_name,
    sign_change,
    without_odd_weekdays,
)
from ctrprep.drift.changes import Change, Judge
from ctrprep.drift.groups import missing_hours, missing_value, unrest_of
from ctrprep.drift.labels import label_notices
from ctrprep.drift.lasting import NEW_NORMAL, creep_since
from ctrprep.drift.links import link_notices
from ctrprep.drift.mix import excused
from ctrprep.drift.notice import ComparedDay, Figure, Notice
from ctrprep.drift.swaps import Swap, find_swaps
from ctrprep.findings import Finding, Severity
from ctrprep.profile.day import ColumnProfile, PastDay, Profile
from ctrprep.profile.summary import Comparison, FigureHistory, Status, show_amount, show_share

_MAY_CREEP = [each.name for each in (measures.LABEL_RATE, measures.PRESENCE, measures.SCALE, measures.LENGTH)]
# In so short a time as a pass, the world does these too.
_BLOCK_ONLY_DAYS = ("drift_hours", "drift_value_gone", "drift_label_gap")
_QUIET_ROWS = 30  # a pass with fewer may hold any values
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
    histories: tuple[FigureHistory, ...] = ()


def compare(
    day: date,
    profile: Profile,
    earlier: Sequence[PastDay],
    settings: DriftSettings,
    may_repeat: bool = False,
    zone: str = "UTC",
    is_pass: bool = False,
) -> Drift:
    """Judge a day's drift, with one finding a column at most. `earlier` is oldest first, blocked too.

    For a pass, `earlier` holds the same pass of earlier days.
    """
    every_day = [*(past for past in earlier if past.profile.rows and past.is_sound), PastDay(day, profile)]
    days = [past for past in every_day if not past.blocked]
    if not profile.rows:
        return Drift((), (), len(days) - 1)
    series = series_by_name(days)
    judge = Judge(settings, unrest_of([*series.values()]), sum(map(is_crowded, series.values())), is_pass)
    changes = {name: judge.of_column(column) for name, column in series_by_name(every_day).items()}
    rows, *others = judge.of_day(every_day)[: 1 if may_repeat else None]
    of_day = [excused(rows, rows, changes, series), *others]
    changes = {name: [excused(each, rows, changes, series) for each in own] for name, own in changes.items()}
    loss = 1 - profile.rows / rows.judgement.expected if rows.judgement else 0.0
    compared = ComparedDay(days, series, of_day, changes, loss, zone, "pass" if is_pass else "day")
    comparisons = [_comparison(ROWS, change, settings.action_for(ROWS)) for change in of_day]
    for column in profile.columns:
        action = settings.action_for(column.column)
        comparisons += [_comparison(column.name, change, action) for change in changes[column.name]]
    firsts: dict[str, Finding] = {}
    histories: dict[str, FigureHistory] = {}
    notices = (notice for rule in RULES for notice in rule(compared))
    notices = (_of_a_pass(notice, profile.rows) if is_pass else notice for notice in notices)
    for notice in sorted(notices, key=lambda n: -n.alarm):
        if (action := settings.action_for(notice.column)) != Action.OFF and notice.column not in firsts:
            severity, name = _severity(notice.alarm, action), notice.column
            histories[name] = notice.history()
            firsts[name] = Finding(notice.code, severity, notice.message, notice.hint, name)
    is_first = len(days) == 1 and settings.action != Action.OFF
    findings = (NO_HISTORY,) if is_first else tuple(firsts.values())
    return Drift(findings, tuple(comparisons), len(days) - 1, tuple(histories.values()))


def _of_a_pass(notice: Notice, rows: int) -> Notice:
    is_chance = rows < _QUIET_ROWS and notice.code != measures.PRESENCE.rule.code
    return replace(notice, alarm=Alarm.WARN) if is_chance or notice.code in _BLOCK_ONLY_DAYS else notice


def _swaps(series: Mapping[str, Series], changes: Mapping[str, Sequence[Change]]) -> dict[str, Swap]:
    varied = [column for column in series.values() if len(column) > 1 and not is_daily_constant(column)]
    pairs = [(column[-1][1], column[-2][1]) for column in varied]
    changed = {name for name, found in changes.items() if any(change.alarm for change in found)}
    swaps = find_swaps(pairs, changed)
    # If the last day was let through with the two swapped, then today has put them back.
    older = [(series[name][-1][1], series[name][-3][1]) for name in swaps if len(series[name]) > 2]
    confirmed = swaps if len(older) < len(swaps) else find_swaps(older, swaps)
    return {name: swaps[name] for name in confirmed if name in swaps}


def _severity(alarm: Alarm, action: Action) -> Severity:
    return Severity.ERROR if (action, alarm) == (Action.BLOCK, Alarm.BLOCK) else Severity.WARNING


def _comparison(name: str, change: Change, action: Action) -> Comparison:
    measure, expected = change.measure, change.judgement.expected if change.judgement else None
    status: Status = "ok"
    if change.alarm:
        status = "error" if _severity(change.alarm, action) == Severity.ERROR else "warning"
    shown = name, measure.name, measure.title, change.value, expected, measure.unit == "share"
    return Comparison(*shown, "not_compared" if expected is None or action == Action.OFF else status)


def _day_changes(day: ComparedDay) -> list[Notice]:
    return [_notice(change, None, day.period) for change in day.of_day if change.alarm]


def _column_changes(day: ComparedDay) -> Iterator[Notice]:
    swaps = _swaps(day.series, day.changes)
    for name, every_weekday in day.series.items():
        series = without_odd_weekdays(every_weekday)
        yield from [_swap_notice(swaps[name], series)] if name in swaps else ()
        yield from _sign_notices(series)
        yield from (
            _notice(change, series[-1][1], day.period) for change in day.changes[name] if change.alarm
        )
        yield from missing_value(series, day.loss)


def _notice(change: Change, column: ColumnProfile | None, period: str) -> Notice:
    assert change.judgement
    measure, value, expected = change.measure, change.value, change.judgement.expected
    if measure.name == measures.VARIETY.name:
        value, expected = 1 - value, 1 - expected
    show = show_share if measure.unit == "share" else show_amount
    message = measure.rule.message.format(
        name=column.name if column else ROWS,
        period=period,
        value=show(value),
        expected=show(expected),
        usually=change.judgement.usually,
        top=f", {column.commonest[0][0]!r}," if column and column.commonest else "",
    )
    values = [(point.day, point.reading.value) for point in change.points]
    figure = Figure(measure.title, measure.unit == "share", values, change.judgement.expected)
    name = column.column if column else ROWS
    if (normal := change.judgement.new_normal) and change.alarm == Alarm.WARN:
        return Notice(NEW_NORMAL.code, change.alarm, f"{message} {normal}", NEW_NORMAL.hint, name, figure)
    message = f"{message} {change.note}".rstrip()
    return Notice(measure.rule.code, change.alarm, message, measure.rule.hint, name, figure)


def _creep(day: ComparedDay) -> Iterator[Notice]:
    for name, series in day.series.items():
        for change in () if is_daily_constant(series) else day.changes[name]:
            measure, may_creep = change.measure, change.judgement and change.measure.name in _MAY_CREEP
            if may_creep and (start := creep_since(measure, change.points)):
                show = show_share if measure.unit == "share" else show_amount
                values = [(point.day, point.reading.value) for point in change.points]
                yield Notice(
                    "drift_creep",
                    Alarm.WARN,
                    f"The figure {measure.title!r} of {name} has crept from {show(start.reading.value)} "
                    f"on {start.day} to {show(change.value)}.",
                    "No one day stands out. Check for a counter that is never reset, or a slow roll-out.",
                    series[-1][1].column,
                    Figure(measure.title, measure.unit == "share", values, start.reading.value),
                )


def _swap_notice(swap: Swap, series: Series) -> Notice:
    return Notice(
        "drift_swapped",
        Alarm.BLOCK,
        f"{swap.name} and {swap.other} look swapped: the values in {swap.name} match the last day's "
        f"{swap.other} by {show_share(swap.other_match)}, its own by {show_share(swap.own_match)}.",
        "Check the order in which the columns are written.",
        series[-1][1].column,
        Figure("distinct values", False, [(past.day, column.distinct) for past, column in series]),
    )


def _sign_notices(series: Series) -> list[Notice]:
    (alarm, share, usual), column = sign_change(series), series[-1][1]
    now, then = show_share(share), show_share(usual)
    message = f"Of the numbers in {column.name}, {now} are negative, against {then} on recent days."
    hint = "Check whether a subtraction was turned round, or a negative default is filled in."
    shares = [(past.day, negative_share(each) or 0) for past, each in series]
    figure = Figure("negative numbers", True, shares, usual)
    return [Notice("drift_sign", alarm, message, hint, column.column, figure)] if alarm else []


Rule = Callable[[ComparedDay], Iterable[Notice]]
# Every rule. Of two notices for a column that are equally grave, the earlier one is shown.
RULES: tuple[Rule, ...] = (missing_hours, _day_changes, _column_changes, label_notices, link_notices, _creep)
