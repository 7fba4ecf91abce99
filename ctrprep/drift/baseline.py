"""What a measure is expected to be on a day, and whether it strays far from what its history has shown."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from enum import IntEnum
from statistics import fmean, median
from typing import NamedTuple

from ctrprep.drift.measures import Measure, Reading
from ctrprep.drift.weekdays import EACH_ALONE, WEEKEND, is_weekend, odd_weekdays

HELD_DAYS = 3  # for which a change must hold to become the normal
_WEEKS = 4  # of the same weekday, to take the median of
_RECENT_DAYS = 14
_TREND_DAYS = 7
_YOUNG_DAYS = 7
_WORKING_DAY, _WEEKEND = -1, -2
_QUANTILE, _QUANTILE_TO_SIGMA = 0.8, 1.28
# The prior spread: what even a steady log moves by, and how far bursts of rows may inflate sampling error.
_STEADY, _STEADY_COLUMN, _BURSTS = 0.05, 0.1, 2.2
_PRIOR_DAYS = 2  # that it counts as
_BEYOND_ALL = 1.2  # of the largest residual so far
_UNLIKE_DAYS = math.log(2)  # by which a first weekend may differ, on top of all else
_WEEKLY_GROWTH = math.log(1.1)  # that a figure may have had while no day was recorded


class Alarm(IntEnum):
    NONE = 0
    WARN = 1
    BLOCK = 2


class Point(NamedTuple):
    day: date
    reading: Reading
    accepted: bool = False
    blocked: bool = False


@dataclass(frozen=True)
class Judgement:
    expected: float
    change: float  # of the level
    alarm: Alarm
    usually: str  # in words, where the expectation comes from
    spread: float = 0.0  # of the history alone
    largest: float = 0.0  # residual
    sampling: float = 0.0  # error of the change
    new_normal: str = ""  # says so, on the day on which the change becomes the normal
    goes_on: bool = False  # the last days were blocked for the same fall


def judge(measure: Measure, today: Point, earlier: Sequence[Point], unrest: float, gap: int = 0) -> Judgement:
    """Judge a day by at least one earlier one.

    `unrest` is how far today's mix of values is from the last day's, and `gap` the days without a record.
    """
    judgement = _judge(measure, today, earlier, unrest, gap)
    ordinary = [point for point in earlier if not point.accepted]
    if judgement.alarm and 0 < len(ordinary) < len(earlier):
        # A holiday that was accepted must not make the same day of the next week look odd.
        return min(judgement, _judge(measure, today, ordinary, unrest, gap), key=lambda each: each.alarm)
    return judgement


def may_be_locked_out(today: date, days: Sequence[date]) -> bool:
    """Whether a young history has a gap before today. Its own few days may then be the unusual ones."""
    return len(days) < _YOUNG_DAYS and (today - days[-1]).days > 1


def since_last_change(measure: Measure, earlier: Sequence[Point], today: Point) -> Sequence[Point]:
    """An accepted change lasts if the next working day bears it out, or today while there has been none."""
    start = 0
    for index, point in enumerate(earlier):
        if point.accepted and index and (jump := _judge(measure, point, earlier[start:index], 0, 0)).alarm:
            witness = next((later for later in earlier[index + 1 :] if not is_weekend(later.day)), today)
            if (point.reading.level - witness.reading.level) / jump.change < 0.5:
                start = index
    return earlier[start:]


def _judge(measure: Measure, today: Point, earlier: Sequence[Point], unrest: float, gap: int) -> Judgement:
    odd = odd_weekdays([(point.day, point.reading.level) for point in earlier], EACH_ALONE, 2)
    # Each weekday's kind: an odd one is a kind of its own, and the others are working days or weekends.
    kinds = [day if day in odd else _WEEKEND if day in WEEKEND else _WORKING_DAY for day in range(7)]
    weekday = today.day.weekday()
    alike = [point for point in earlier if kinds[point.day.weekday()] == kinds[weekday]][-_RECENT_DAYS:]
    basis, residuals, trend = alike or earlier[-_RECENT_DAYS:], _residuals(earlier, kinds, _RECENT_DAYS), 0.0
    usually = f"on {basis[0].day}" if len(basis) == 1 else "on recent days"
    same_weekday = [point for point in earlier if point.day.weekday() == weekday][-_WEEKS:]
    weekly = _residuals(earlier, range(7), _WEEKS) if same_weekday else []
    if len(weekly) >= _TREND_DAYS and _spread(weekly) <= _spread(residuals):
        # The median of past weeks lags behind growth.
        basis, residuals, trend = same_weekday, weekly, median(weekly[-_TREND_DAYS:])
        usually = f"on a usual {today.day:%A}"
    level = median(point.reading.level for point in basis) + trend
    expected = median(point.reading.value for point in basis) * math.exp(trend)
    judgement = Judgement(
        min(expected, 1) if measure.unit == "share" else expected,
        today.reading.level - level,
        Alarm.NONE,
        usually,
        _spread(residuals),
        max(map(abs, residuals), default=0.0),
    )
    sampling = _sampling_error(measure, today.reading, level, basis)
    steady, days = _STEADY if measure.is_of_day else _STEADY_COLUMN, len(residuals)
    seen = judgement.spread * (1 + 3 / max(days, 1))  # few residuals often understate it
    # Only a block allows for bursts that history has not shown yet.
    priors = (math.hypot(steady, bursts * sampling, unrest) for bursts in (1, _BURSTS))
    spreads = [
        max(math.sqrt((_PRIOR_DAYS * prior**2 + days * seen**2) / (_PRIOR_DAYS + days)), sampling)
        for prior in priors
    ]
    leeway = (0 if alike else _UNLIKE_DAYS) + _WEEKLY_GROWTH * (gap // 7)
    alarm = _alarm(measure, judgement, spreads, 0 if measure.is_users else leeway)
    is_as_last = abs(today.reading.level - (alike or earlier)[-1].reading.level) < abs(judgement.change) / 3
    # A single day may be the odd one out, but not several that are all so far from today.
    is_broken = len(earlier) > 1 and not measure.is_within_world(judgement.change)
    is_guess = may_be_locked_out(today.day, [point.day for point in earlier]) and not is_broken
    if not measure.is_users and (is_as_last or is_guess):
        alarm = min(alarm, Alarm.WARN)
    return replace(judgement, alarm=alarm, sampling=sampling)


def _alarm(measure: Measure, judgement: Judgement, spreads: Sequence[float], leeway: float) -> Alarm:
    """Whether a change warns or blocks. `spreads` has one for a warning, and one for a block."""
    size, side = abs(judgement.change) - leeway, judgement.change > 0
    warning, blocking = (3.5, 4) if measure.is_of_day or measure.is_users else (4.5, 6)
    beyond_all = 0 if measure.is_users else _BEYOND_ALL * judgement.largest
    if size > max(math.log(measure.blocks[side]), blocking * spreads[1], beyond_all):
        return Alarm.BLOCK
    return Alarm.WARN if size > max(math.log(measure.warns[side]), warning * spreads[0]) else Alarm.NONE


def _residuals(points: Sequence[Point], kinds: Sequence[int], count: int) -> list[float]:
    """How far each day lay from the last `count` days of its kind before it. `kinds` is by weekday."""
    levels: dict[int, list[float]] = defaultdict(list)
    residuals = []
    for point in points:
        before, level = levels[kinds[point.day.weekday()]], point.reading.level
        if before and not point.accepted:
            residuals.append(level - median(before[-count:]))
        before.append(level)
    return residuals


def _spread(residuals: Sequence[float]) -> float:
    """Estimate a standard deviation from a high quantile, since a median sees only the quiet days."""
    sizes = sorted(map(abs, residuals))
    return sizes[int(_QUANTILE * len(sizes))] / _QUANTILE_TO_SIGMA if sizes else 0.0


def _sampling_error(measure: Measure, reading: Reading, level: float, basis: Sequence[Point]) -> float:
    """The sampling error of a change of level, worked out on the steady scale to hold for zero too."""
    of_median = fmean(point.reading.variance for point in basis) * min(math.pi / 2 / len(basis), 1)
    distance = abs(measure.steady(reading.level) - measure.steady(level))
    return (
        math.sqrt(reading.variance + of_median) * abs(reading.level - level) / distance if distance else 1.0
    )
