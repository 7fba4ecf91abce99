"""What only a broken pipeline does to a column. It needs no more than one earlier day to tell.

Some columns belong to the day, such as the weather. Their history shows that, and they are let be.
"""

import math
from collections.abc import Sequence
from statistics import median

import numpy as np

from ctrprep.drift.baseline import Alarm, Judgement, may_be_locked_out
from ctrprep.drift.weekdays import weekdays_unlike
from ctrprep.profile.day import ColumnProfile, PastDay

# A column on each day that has it, the day in question last.
Series = Sequence[tuple[PastDay, ColumnProfile]]

RESTLESS = 0.25  # a day's `unrest` from which its rows must be taken to come in bursts
_USUAL_DAYS = 28
_FEWEST_ROWS = 15  # that should have been there
_UNEVEN = 0.3  # of the median, for a share that once was lower still to be no sure thing
_UNIT_CHANGE = math.log(30)
_CONSTANT_CHANGE = math.log(100)  # of a number that stays the same all day, such as the weekday
_FULL, _LOST = 0.98, 0.1
_FEW_DAYS = 3
_FEWEST_BURSTS = 8
_WEEK = 7


def series_by_name(days: Sequence[PastDay]) -> dict[str, Series]:
    """A column that the schema now reads as another kind starts afresh."""
    indexed = [(past, {(each.name, each.kind): each for each in past.profile.columns}) for past in days]
    return {key[0]: [(past, own[key]) for past, own in indexed if key in own] for key in indexed[-1][1]}


def without_odd_weekdays(series: Series) -> Series:
    """Leave out other weekdays on which the column is unlike itself. They would excuse anything today."""
    days = [(past.day, each, past.profile.rows) for past, each in series[:-1]]
    figures = (
        [(day, math.log(each.present / rows + 0.01)) for day, each, rows in days],
        [(day, math.log(1.01 - each.top_share)) for day, each, _ in days if each.present],
        [(day, each.log_size.mean) for day, each, _ in days if each.log_size],
        [(day, 2 * each.negative_share) for day, each, _ in days if each.negative_share is not None],
    )
    odd = weekdays_unlike(series[-1][0].day, figures)
    return [entry for entry in series if entry[0].day.weekday() not in odd]


def has_new_gaps(series: Series) -> bool:
    """Whether a column that is always filled has lost a good share of its values."""
    shares = [profile.present / past.profile.rows for past, profile in _usual(series)]
    today, column = series[-1]
    lost = today.profile.rows * min(shares) - column.present
    return median(shares) >= _FULL and lost >= max(_LOST * today.profile.rows, _FEWEST_ROWS)


def is_daily_constant(series: Series) -> bool:
    """Whether the column has one value a day, as the date has. A new value is then no news."""
    return all(profile.distinct <= 1 for _, profile in series[-2:])


def is_emptied(series: Series) -> bool:
    (today, column), (_, last) = series[-1], series[-2]
    shares = [profile.present / past.profile.rows for past, profile in _usual(series)]
    is_of_the_day = all(profile.distinct <= 1 for _, profile in _usual(series)) and len(shares) < _FEW_DAYS
    is_sure = _is_sure(shares, today.profile.rows) and not (is_of_the_day and _has_gap(series))
    return not column.present and last.present > 0 and is_sure


def varies_evenly(series: Series) -> bool:
    """Whether the values other than the commonest have had about the same share on every earlier day."""
    others = _other_shares(series)
    # If they came in bursts at random, this would be the number of bursts in a day.
    bursts = np.mean(others) ** 2 / max(np.var(others, ddof=len(others) > 1), 1e-12)
    is_even = min(others) > 0 and bursts >= _FEWEST_BURSTS * (1 + _WEEK / len(others))
    return bool(is_even and not comes_in_bursts(series))


def comes_in_bursts(series: Series) -> bool:
    """Whether a different value leads on most days, and one has made up half of a day, as a busy user can."""
    usual = [profile for _, profile in _usual(series)]
    leaders = {top for profile in usual for top, _ in profile.commonest[:1]}
    return len(leaders) > 2 and max(profile.top_share for profile in usual) > 0.5


def is_crowded(series: Series) -> bool:
    """Whether one value has nearly all of a column that is usually well mixed."""
    return len(series) > 1 and series[-1][1].top_share >= 0.9 and median(_other_shares(series)) >= 0.4


def is_stuck(series: Series, unrest: float, crowded_columns: int) -> bool:
    """One busy user crowds several columns at once: their id, their place, their hour."""
    column, usual = series[-1][1], [profile for _, profile in _usual(series)]
    others = _other_shares(series)
    if column.distinct != 1:
        return False
    value, leaders = column.commonest[0][0], {top for profile in usual for top, _ in profile.commonest[:1]}
    is_new = all(value != known for _, profile in series[:-1] for known, _ in profile.commonest)
    if is_new and len(leaders) == 1 and median(others) * column.present >= _FEWEST_ROWS:
        return True
    if series[-2][1].distinct <= 1 or min(others) * column.present < _FEWEST_ROWS:
        return False
    if len(usual) >= _WEEK and crowded_columns == 1 and is_crowded(series):
        return True
    dominant = {top for profile in usual for top, share in profile.commonest[:1] if share > 0.5}
    if value not in dominant and min(profile.distinct for profile in usual) > 2:
        return not comes_in_bursts(series) or 2 * column.present > median(day.present for day in usual)
    is_guess = len(others) < _FEW_DAYS and (min(others) < 0.25 or unrest > RESTLESS)
    return not (is_guess or _has_gap(series)) and varies_evenly(series)


def has_other_unit(series: Series, judgement: Judgement) -> bool:
    least = _CONSTANT_CHANGE if is_daily_constant(series) else _UNIT_CHANGE
    column = series[-1][1]
    assert column.log_size
    noise = max(1.5 * judgement.largest, 4 * math.sqrt(column.log_size.variance))
    return abs(judgement.change) > max(least, noise)


def sign_change(series: Series) -> tuple[Alarm, float, float]:
    """Judge a change of sign. Also returns today's share of negative numbers, and the usual one."""
    column, earlier = series[-1][1], [profile for _, profile in series[-_WEEK - 1 : -1]]
    shares = [share for share in map(negative_share, earlier) if share is not None]
    now = negative_share(column)
    if now is None or not shares or column.nonzero_share * column.present < _FEWEST_ROWS:
        return Alarm.NONE, 0, 0
    distance, usual = min(abs(now - share) for share in shares), median(shares)
    if distance < 0.2 + 2 * (max(shares) - min(shares)) or is_daily_constant(series):
        return Alarm.NONE, now, usual
    # A temperature changes sign too, but only by way of small numbers.
    sizes = [profile.log_size.mean for profile in earlier if profile.log_size]
    assert column.log_size
    sizes = sorted(sizes)[1:-1] if len(sizes) == _WEEK else sizes  # one odd day does not count
    is_mirrored = abs(now - (1 - usual)) < 0.05 and np.ptp([*sizes, column.log_size.mean]) < math.log(4)
    return Alarm.BLOCK if is_mirrored else Alarm.WARN, now, usual


def negative_share(column: ColumnProfile) -> float | None:
    """An older profile has only its quantiles to tell."""
    if column.negative_share is not None or not column.log_size:
        return column.negative_share
    signs = [np.sign(number) for number in column.quantiles[1:-1] if number]
    return float(signs[0] < 0) if len(set(signs)) == 1 else None


def _usual(series: Series) -> Series:
    ordinary = [entry for entry in series[:-1] if not entry[0].accepted]
    return (ordinary or series[:-1])[-_USUAL_DAYS:]


def _other_shares(series: Series) -> list[float]:
    return [1 - profile.top_share if profile.distinct > 1 else 0 for _, profile in _usual(series)]


def _has_gap(series: Series) -> bool:
    return may_be_locked_out(series[-1][0].day, [past.day for past, _ in series[:-1]])


def _is_sure(shares: Sequence[float], rows: int) -> bool:
    return min(shares) * rows >= _FEWEST_ROWS and min(shares) >= _UNEVEN * median(shares)
