"""Judges each measure of one column, and decides which of them raise an alarm."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ctrprep.config.drift import ROWS, DriftSettings
from ctrprep.drift import measures
from ctrprep.drift.baseline import Judgement, Point, judge
from ctrprep.drift.ids import RECENT_DAYS, known_ids, leaders_held, repeated_ids, usual_ids
from ctrprep.drift.measures import Measure
from ctrprep.profile.day import ColumnProfile, PastDay

_DOMINANT_SHARE = 1 / 3  # below it, a value that has become common is merely popular
_VANISHED = 0.1  # of the share of ids that usually recur
_GUESS_KNOWN = 0.2  # stands in for that share while there is only one earlier day
_LEADERS_LOST = 0.25  # of the leading ids that usually stay common
_FEWEST_LEADERS = 5
_CONSTANT_FACTOR = 100  # by which a number that stays the same all day, such as the weekday, may change
# With one day to go by, only its name tells a column whose ids are new each day from a re-hashed one.
_PASSING_NAME = re.compile(r"(\b|_)(date|day|dt|ds|hour|minute|req|request|session|time|ts)(id)?(\b|_)", re.I)

# A column on each day that has it, the day in question last.
Series = Sequence[tuple[PastDay, ColumnProfile]]


@dataclass(frozen=True)
class Change:
    measure: Measure
    value: float
    judgement: Judgement | None  # None without an earlier reading
    alarms: bool = False


def volume_change(days: Sequence[PastDay], settings: DriftSettings) -> Change:
    points = [Point(past.day, measures.count_reading(past.profile.rows), past.accepted) for past in days]
    return _change(measures.ROWS, points, ROWS, settings)


def column_changes(series: Series, settings: DriftSettings) -> list[Change]:
    """The measure that explains the most comes first."""
    today, column = series[-1]
    points: dict[str, list[Point]] = defaultdict(list)
    for past, profile in series:
        for measure, reading in measures.column_readings(profile, past.profile.rows):
            points[measure.name].append(Point(past.day, reading, past.accepted))
    changes = [
        _in_context(_change(measure, points[measure.name], column.column, settings), series)
        for measure, _ in measures.column_readings(column, today.profile.rows)
    ]
    with_ids = [(past, profile) for past, profile in series if profile.has_ids]
    return changes + _id_changes(with_ids, settings) if column.has_ids else changes


def is_daily_constant(series: Series) -> bool:
    """As the date or the weekday is, of which a new value each day is no news."""
    return all(profile.distinct <= 1 for _, profile in series[-2:])


def _change(measure: Measure, points: Sequence[Point], column: str, settings: DriftSettings) -> Change:
    *earlier, today = points
    if not earlier:
        return Change(measure, today.reading.value, None)
    if factor := settings.threshold_for(column, measure.setting):
        measure = measure.with_threshold(factor)
    judgement = judge(measure, today, earlier)
    return Change(measure, today.reading.value, judgement, judgement.strays)


def _in_context(change: Change, series: Series) -> Change:
    name = change.measure.name
    if name == measures.TOP_SHARE.name and change.value < _DOMINANT_SHARE:
        return replace(change, alarms=False)
    if name == measures.SCALE.name and change.judgement and is_daily_constant(series):
        return replace(
            change, alarms=change.alarms and abs(change.judgement.change) > math.log(_CONSTANT_FACTOR)
        )
    return change


def _id_changes(series: Series, settings: DriftSettings) -> list[Change]:
    """Popular ids come and go, and so do rare ones. It takes two signs out of three to raise an alarm."""
    if len(series) < 2:
        return []
    (last_day, _), (today, column) = series[-2:]
    usual_points, known_points = _id_points(series)
    known = _change(measures.KNOWN_IDS, known_points, column.column, settings)
    has_usual = usual_points and usual_points[-1].day == today.day
    usual = [_change(measures.USUAL_IDS, usual_points, column.column, settings)] if has_usual else []

    # How many ids churn in a day is not known from one day, nor does it hold over days that were left out.
    knows_churn = len(series) > 2 and (today.day - last_day.day).days == 1
    usually_known = known.judgement.expected if known.judgement and len(series) > 2 else _GUESS_KNOWN
    vanished = known.value < _VANISHED * usually_known or _has_lost_its_leaders(series)
    signs = vanished + known.alarms + any(change.alarms for change in usual)
    is_passing = is_daily_constant(series) or (len(series) == 2 and _PASSING_NAME.search(column.name))
    alarms = signs >= 2 and (vanished or knows_churn) and not is_passing
    return [replace(change, alarms=alarms and change.alarms) for change in (*usual, known)]


def _has_lost_its_leaders(series: Series) -> bool:
    """Ids that are hashed anew into the same range all recur, but other ones are common."""
    profiles = [profile for _, profile in series[-RECENT_DAYS - 2 :]]
    *earlier, (held, leaders) = (leaders_held(later, before) for before, later in pairwise(profiles))
    # Without a rate nothing is expected: where the newest ids lead, as news items do, few of them last.
    daily_rate = sum(held for held, _ in earlier) / max(sum(leaders for _, leaders in earlier), 1)
    expected: float = leaders * daily_rate ** (series[-1][0].day - series[-2][0].day).days
    return expected >= _FEWEST_LEADERS and held <= _LEADERS_LOST * expected


def _id_points(series: Series) -> tuple[list[Point], list[Point]]:
    """Each day against the days before it. A lone earlier day has only itself to go by."""
    usual, known = [], []
    profiles = [profile for _, profile in series]
    for index, (past, profile) in enumerate(series):
        recent = profiles[max(index - RECENT_DAYS, 0) : index]
        if not recent and len(series) > 2:
            continue
        if reading := usual_ids(profile, recent or [profile]):
            usual.append(Point(past.day, reading, past.accepted))
        if reading := known_ids(profile, recent) if recent else repeated_ids(profile):
            known.append(Point(past.day, reading, past.accepted))
    return usual, known
