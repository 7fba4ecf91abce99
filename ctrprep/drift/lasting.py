"""Changes that last: which of them become the normal by themselves, and which have crept up."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import pairwise, takewhile
from statistics import median

from ctrprep.drift import measures
from ctrprep.drift.baseline import HELD_DAYS, Alarm, Judgement, Point, judge, since_last_change
from ctrprep.drift.measures import Measure
from ctrprep.drift.weekdays import week_before
from ctrprep.findings import Finding, Severity
from ctrprep.profile.day import PastDay

NEW_NORMAL = Finding(
    "drift_new_normal",
    Severity.WARNING,
    "",
    "If it is a fault, mend it and run these days again, or later days will be expected to have it.",
)
_THREE_DAYS = "This has held for three days, so it is now taken as normal."
_TWO_WEEKS = "This has held on two {:%A}s, so it is now taken as normal for them."
# What is gone on a weekday that has never had it belongs to that weekday.
_GONE = ("drift_presence", "drift_stuck", "drift_ids", "drift_hours", "drift_files", "drift_value_gone")
_CREEP = math.log(1.5)
_CREEP_STEPS = 4  # of a usual day's move
_LARGEST_WEEK = 0.75  # of the whole move; beyond that it was a step


def judge_over_time(measure: Measure, today: Point, earlier: Sequence[Point], unrest: float) -> Judgement:
    """Judge today, allowing for lasting changes. `earlier` has blocked days too, and at least one ready."""
    ready = since_last_change(measure, [point for point in earlier if not point.blocked], today)
    earlier = [point for point in earlier if point.day >= ready[0].day]
    judgement = judge(measure, today, ready, unrest, _longest_gap([*earlier, today]))
    if not (judgement.alarm or measure.is_of_day) or measure.world == (1, 1):
        return judgement
    moved, is_third_day = _moved_by_lasting_changes(measure, [*earlier, today])
    if moved != list(ready):
        anew = judge(measure, today, moved, unrest)
        if is_third_day and judgement.alarm and anew.alarm != Alarm.BLOCK:
            return replace(judgement, alarm=Alarm.WARN, new_normal=_THREE_DAYS)
        is_back = not judgement.alarm and abs(judgement.change) < abs(anew.change) * 2 / 3  # at the old level
        judgement = replace(anew, alarm=Alarm(anew.alarm == Alarm.BLOCK)) if is_back else anew
    judgement = _by_own_weekday(measure, today, earlier, judgement) if judgement.alarm else judgement
    if measure.name == measures.LABEL_RATE.name and _loss_goes_on(measure, judgement, earlier, moved):
        return replace(judgement, alarm=Alarm.BLOCK, new_normal="", goes_on=True)
    return judgement


def _loss_goes_on(
    measure: Measure, judgement: Judgement, earlier: Sequence[Point], usual: Sequence[Point]
) -> bool:
    """Whether the days have been blocked for a fall that today has too. Then nothing else excuses it."""
    blocked = [*takewhile(lambda point: point.blocked, reversed(earlier))]
    falls = (judge(measure, point, usual, 0) for point in blocked[:1] + blocked[1:][-HELD_DAYS:])
    return -judgement.change > math.log(measure.blocks[0]) and any(
        fall.alarm == Alarm.BLOCK and judgement.change / fall.change > 0.5 for fall in falls if fall.change
    )


def _longest_gap(points: Sequence[Point]) -> int:
    """The most days in a row without a record, since the last few that were ready."""
    ready = [index for index, point in enumerate(points[:-1]) if not point.blocked]
    return max((b.day - a.day).days for a, b in pairwise(points[ready[-HELD_DAYS:][0] :])) - 1


def _is_alike(point: Point, today: Point, judgement: Judgement) -> bool:
    return abs(point.reading.level - today.reading.level) < abs(judgement.change) / 3


def _moved_by_lasting_changes(measure: Measure, points: Sequence[Point]) -> tuple[list[Point], bool]:
    """The earlier days that count, each moved by the lasting changes since, and whether one ends today.

    Moving them keeps the weekly pattern and the spread, which a fresh history would have to learn again.
    """
    usual, index = [points[0]], 1
    while index < len(points) - 1:
        run = points[index : index + HELD_DAYS]
        if jump := _lasting_change(measure, run, usual):
            usual = [point._replace(reading=point.reading.moved(jump)) for point in usual]
            usual += [point._replace(blocked=False) for point in run]
            if run[-1] is points[-1]:
                return usual[:-1], True
        elif not run[0].blocked:
            usual.append(run[0])
        index += HELD_DAYS if jump else 1
    return usual, False


def _lasting_change(measure: Measure, run: Sequence[Point], usual: Sequence[Point]) -> float:
    """How far the level has moved, if it did so on each of three days, of which the last passed."""
    if len(run) < HELD_DAYS or run[-1].blocked:
        return 0
    recent = [point.reading.level for point in usual[-7:]]
    steps = [point.reading.level - level for point, level in zip(run, recent, strict=False)]
    if len(recent) == 7 and not run[0].blocked and min(map(abs, steps)) < math.log(min(measure.warns)):
        return 0  # one of them is as it was a week ago, which spares the work of judging them
    changes: list[float] = []
    for point in run:
        judgement = judge(measure, point, usual, 0)
        if not judgement.alarm and (point is not run[-1] or judgement.change / changes[0] < 0.5):
            return 0
        changes.append(judgement.change)
    jump = median(changes)
    is_loss = measure.name == measures.LABEL_RATE.name and jump < 0
    return jump if min(changes) * max(changes) > 0 and measure.is_within_world(jump) and not is_loss else 0


def _by_own_weekday(
    measure: Measure, today: Point, earlier: Sequence[Point], judgement: Judgement
) -> Judgement:
    last = week_before(today.day, earlier)
    if last is None or not _is_alike(last, today, judgement):
        return judgement
    own = [point for point in earlier if point.day.weekday() == today.day.weekday()]
    alike = [point for point in own if _is_alike(point, today, judgement)]
    if not (measure.is_within_world(judgement.change) or (alike == own and measure.unit != "amount")):
        return judgement
    if alike[-2:] == own[-2:] and len(own) > 1 and not last.blocked:
        return judge(measure, today, alike, 0)
    return replace(judgement, alarm=Alarm.WARN, new_normal=_TWO_WEEKS.format(today.day))


def with_lasting_losses(
    day: date,
    findings: Sequence[Finding],
    earlier: Sequence[PastDay],
    findings_of: Callable[[PastDay], Sequence[Finding]],
) -> Iterator[Finding]:
    """The findings, where the loss of a value, an hour or a file that has become the normal only warns."""
    last, run = week_before(day, earlier), earlier[1 - HELD_DAYS :]
    is_unlearned = all(past.blocked for past in earlier if past.day.weekday() == day.weekday())

    def held(finding: Finding, days: Sequence[PastDay]) -> bool:
        return all(
            past.blocked and any(f.code in _GONE and f.column == finding.column for f in findings_of(past))
            for past in days
        )

    for finding in findings:
        note = ""
        if finding.is_error and finding.code == "drift_value_gone" and held(finding, run):
            note = _THREE_DAYS
        elif finding.is_error and finding.code in _GONE and last and is_unlearned and held(finding, [last]):
            note = _TWO_WEEKS.format(day)
        normal = replace(NEW_NORMAL, message=f"{finding.message} {note}", column=finding.column)
        yield normal if note else finding


def creep_since(measure: Measure, points: Sequence[Point]) -> Point | None:
    """The day since which a figure has moved far, week by week. What is expected creeps along with it."""
    today = points[-1]
    ready = since_last_change(measure, [point for point in points[:-1] if not point.blocked], today)
    recent = [*ready, today]
    weeks = [
        sorted(recent[end - 7 : end], key=lambda p: p.reading.level) for end in range(len(recent), 6, -7)
    ]
    middles = [week[3] for week in weeks]  # the latest first
    daily = [abs(a.reading.level - b.reading.level) for a, b in pairwise(recent)]
    for count in range(len(middles), 2, -1):
        steps = [a.reading.level - b.reading.level for a, b in pairwise(middles[:count])]
        total, start = sum(steps), middles[count - 1]
        is_steady = total and all(-0.1 < step / total <= _LARGEST_WEEK for step in steps)
        if is_steady and steps[0] / total > 0.5 / len(steps) and abs(total) > _CREEP_STEPS * median(daily):
            moves = ((point.reading.level - start.reading.level) * total for point in (today, middles[0]))
            if max(moves) / abs(total) > max(_CREEP, math.log(measure.warns[total > 0])):
                return start
    return None
