"""What a measure is expected to be on a day, and whether it strays too far from that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from statistics import fmean, median

from ctrprep.drift.measures import SPREADS, Measure, Reading

_SHORT_HISTORY = 14  # days
_WEEKS = 4  # of the same weekday, to take the median of
_RESIDUALS = 28
_TREND_RESIDUALS = 14
_MAD_TO_SIGMA = 1.4826
_MEAN_TO_SIGMA = 1.2533


@dataclass(frozen=True)
class Point:
    day: date
    reading: Reading
    accepted: bool = False


@dataclass(frozen=True)
class Judgement:
    expected: float
    change: float  # of the level
    strays: bool
    usually: str  # in words, where the expectation comes from


def judge(measure: Measure, today: Point, earlier: Sequence[Point]) -> Judgement:
    """Compare with the earlier days, of which there is at least one, since the last lasting change."""
    current = _since_last_change(measure, earlier, today)
    judgement = _judge(measure, today, current)
    ordinary = [point for point in current if not point.accepted]
    if judgement.strays and 0 < len(ordinary) < len(current):
        # A holiday that was accepted must not make the same day of the next week look odd.
        second = _judge(measure, today, ordinary)
        return judgement if second.strays else second
    return judgement


def _since_last_change(measure: Measure, earlier: Sequence[Point], today: Point) -> Sequence[Point]:
    """An accepted change lasts if the next working day bears it out, or today while there has been none."""
    start = 0
    for index, point in enumerate(earlier):
        if point.accepted and index and (jump := _judge(measure, point, earlier[start:index])).strays:
            witness = next((later for later in earlier[index + 1 :] if not _is_weekend(later.day)), today)
            if (point.reading.level - witness.reading.level) / jump.change < 0.5:
                start = index
    return earlier[start:]


def _judge(measure: Measure, today: Point, earlier: Sequence[Point]) -> Judgement:
    same_weekday = [point for point in earlier if point.day.weekday() == today.day.weekday()][-_WEEKS:]
    residuals = _residuals(earlier) if same_weekday and len(earlier) >= _SHORT_HISTORY else []
    alike = [point for point in earlier if _is_weekend(point.day) == _is_weekend(today.day)]
    basis = same_weekday if residuals else alike or earlier
    # Growth, which the median of past weeks lags behind.
    trend = median(residuals[-_TREND_RESIDUALS:]) if residuals else 0.0
    level = median(point.reading.level for point in basis) + trend
    change = today.reading.level - level
    sampling = _sampling_error(measure, today.reading, level, basis)
    strays = change * measure.direction >= 0 and _is_beyond(measure, abs(change), sampling, residuals)
    expected = median(point.reading.value for point in basis) * math.exp(trend)
    usually = (
        f"on a usual {today.day:%A}"
        if residuals
        else f"on {basis[0].day}"
        if len(basis) == 1
        else "on recent days"
    )
    return Judgement(min(expected, 1) if measure.unit == "share" else expected, change, strays, usually)


def _is_beyond(measure: Measure, change: float, sampling: float, residuals: Sequence[float]) -> bool:
    centre = median(residuals) if residuals else 0.0
    deviations = [abs(residual - centre) for residual in residuals] or [0.0]
    spread = _MAD_TO_SIGMA * median(deviations)
    if change > max(measure.gross, measure.gross_spreads * max(spread, sampling)):
        return True
    # Few residuals often understate the spread. So the floor comes down from the gross limit as they
    # grow in number, and their mean, which varies less than their median, has a say.
    floor = measure.floor + (measure.gross - measure.floor) * (1 - len(residuals) / _RESIDUALS) ** 2
    spread = max(spread, _MEAN_TO_SIGMA * fmean(deviations))
    return change > max(floor, SPREADS * math.hypot(spread, sampling))


def _residuals(points: Sequence[Point]) -> list[float]:
    """How far each of the latest days lay from the same weekdays before it."""
    levels: list[list[float]] = [[] for _ in range(7)]
    residuals = []
    for point in points:
        if before := levels[point.day.weekday()]:
            residuals.append(point.reading.level - median(before[-_WEEKS:]))
        before.append(point.reading.level)
    return residuals[-_RESIDUALS:]


def _sampling_error(measure: Measure, reading: Reading, level: float, basis: Sequence[Point]) -> float:
    """Of the change of level. It is worked out on the steady scale, so it holds for a count of zero too."""
    of_median = fmean(point.reading.variance for point in basis) * min(math.pi / 2 / len(basis), 1)
    distance = abs(measure.steady(reading.level) - measure.steady(level))
    return (
        math.sqrt(reading.variance + of_median) * abs(reading.level - level) / distance
        if distance
        else math.inf
    )


def _is_weekend(day: date) -> bool:
    return day.weekday() >= 5
