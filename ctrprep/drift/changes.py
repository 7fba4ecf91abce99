"""Judges each measure of the day and of one column."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import log1p
from statistics import median

import numpy as np

from ctrprep.config.drift import ROWS, DriftSettings
from ctrprep.drift import broken, measures
from ctrprep.drift.baseline import HELD_DAYS, Alarm, Judgement, Point, may_be_locked_out
from ctrprep.drift.broken import Series
from ctrprep.drift.ids import (
    KNOWN_DAYS,
    RECENT_DAYS,
    known_ids,
    lasting_share,
    leaders_held,
    repeated_ids,
    usual_ids,
)
from ctrprep.drift.lasting import judge_over_time
from ctrprep.drift.measures import Measure, Reading
from ctrprep.drift.weekdays import weekdays_unlike
from ctrprep.profile.day import PastDay

_DOMINANT_SHARE = 1 / 3  # below it, a value that has become common is merely popular
_LEAST_REPEATS, _BLOCKING_REPEATS = 0.05, 0.1
_VANISHED = 0.1  # of the share of ids that usually recur
_GUESS_KNOWN = 0.2  # stands in for that share while there is only one earlier day
_LEAST_SURPRISE = 6  # chance would bring none of them back about once in e ** 6 days
_LEADERS_LOST = 0.25  # of the leading ids that usually stay common
_FEWEST_LEADERS = 5
_FEWEST_OF_A_PASS = 200  # rows, for one earlier day to tell that its ids should recur
_ID_DAYS = 21
_OF_THE_MIX = (measures.TOP_SHARE.name, measures.VARIETY.name, measures.SCALE.name)
# With one day to go by, only its name tells a column whose ids are new each day from a re-hashed one.
_PASSING_NAME = re.compile(r"(?i)(\b|_)(date|day|dt|ds|minute|req|request|session|time|ts)(id)?(\b|_)")


@dataclass(frozen=True)
class Change:
    measure: Measure
    value: float
    judgement: Judgement | None  # None without an earlier reading
    alarm: Alarm = Alarm.NONE
    points: Sequence[Point] = ()
    note: str = ""  # follows the message


@dataclass(frozen=True)
class Judge:
    settings: DriftSettings
    unrest: float
    crowded_columns: int
    is_pass: bool = False  # then only what a broken pipeline alone does can block

    def of_day(self, days: Sequence[PastDay]) -> list[Change]:
        """The rows and, where they were sampled, their repeats."""
        points = [_point(past, measures.count_reading(past.profile.rows)) for past in days]
        changes = [self._change(measures.ROWS, points, ROWS)]
        sampled = [(past, past.profile.receipt) for past in days]
        points = [_point(d, measures.repeats_reading(r)) for d, r in sampled if r and len(r.counts)]
        if points and points[-1].day == days[-1].day:
            change = self._change(measures.REPEATS, points, ROWS)
            most = Alarm((change.value >= _LEAST_REPEATS) + (change.value >= _BLOCKING_REPEATS))
            changes.append(replace(change, alarm=min(change.alarm, most)))
        return changes

    def of_column(self, series: Series) -> list[Change]:
        """A column's changes, the most telling first. `series` has the blocked days too."""
        today, column = series[-1]
        points: dict[str, list[Point]] = defaultdict(list)
        for past, profile in series:
            for measure, reading in measures.column_readings(profile, past.profile.rows):
                points[measure.name].append(_point(past, reading))
        ready = [entry for entry in series if not entry[0].blocked]
        ordinary = broken.without_odd_weekdays(ready)
        changes = [
            self._in_context(self._change(measure, points[measure.name], column.column), ordinary)
            for measure, _ in measures.column_readings(column, today.profile.rows)
        ]
        with_ids = [(past, profile) for past, profile in series if profile.has_ids]
        return changes + self._id_changes(with_ids) if column.has_ids else changes

    def _change(self, measure: Measure, points: Sequence[Point], column: str) -> Change:
        *earlier, today = points
        if all(point.blocked for point in earlier):
            return Change(measure, today.reading.value, None)
        if factor := self.settings.threshold_for(column, measure.setting):
            measure = measure.with_threshold(factor)
        judgement = judge_over_time(measure, today, earlier, self.unrest)
        is_excused = self.is_pass and measure.name != measures.REPEATS.name
        alarm = min(judgement.alarm, Alarm.WARN) if is_excused else judgement.alarm
        return Change(measure, today.reading.value, judgement, alarm, points)

    def _in_context(self, change: Change, series: Series) -> Change:
        name, alarm = change.measure.name, change.alarm
        if change.judgement is None or len(series) < 2:
            return change
        is_own_rule = not change.measure.is_users
        if (name == measures.PRESENCE.name and broken.is_emptied(series)) or (
            name == measures.TOP_SHARE.name
            and is_own_rule
            and broken.is_stuck(series, self.unrest, self.crowded_columns)
        ):
            alarm = Alarm.BLOCK
        elif name == measures.PRESENCE.name and is_own_rule and broken.has_new_gaps(series):
            alarm = max(alarm, Alarm.WARN)
        elif name == measures.TOP_SHARE.name and change.value < _DOMINANT_SHARE:
            alarm = Alarm.NONE
        elif name == measures.SCALE.name and is_own_rule and broken.has_other_unit(series, change.judgement):
            alarm = Alarm.BLOCK
        elif name == measures.SCALE.name and broken.is_daily_constant(series):
            alarm = Alarm.NONE
        elif name in _OF_THE_MIX and alarm and is_own_rule and not broken.varies_evenly(series):
            alarm = min(alarm, Alarm.WARN)
        return replace(change, alarm=alarm)

    def _id_changes(self, every_day: Series) -> list[Change]:
        """The changes in a column's ids. Ids come and go, and only when they all go is something broken."""
        series = [entry for entry in every_day if not entry[0].blocked]
        if len(series) < 2:
            return []
        (last_day, _), (today, column) = series[-2:]
        usual_points, known_points = _id_points(series)
        known = self._change(measures.KNOWN_IDS, known_points, column.column)
        has_usual = usual_points and usual_points[-1].day == today.day
        usual = [self._change(measures.USUAL_IDS, usual_points, column.column)] if has_usual else []
        changes, is_young = [*usual, known], len(series) == 2
        if broken.is_daily_constant(series) or (is_young and _PASSING_NAME.search(column.name)):
            return [replace(change, alarm=Alarm.NONE) for change in changes]

        has_fallen = any(each.judgement and each.value < each.judgement.expected / 2 for each in usual)
        shown = usual[0] if has_fallen else known
        if shown.judgement and (
            _have_vanished(known_points, is_young)
            or (has_fallen and _has_lost_its_leaders(broken.without_odd_weekdays(series)))
        ):
            days = [past.day for past, _ in series[:-1]]
            is_guess = is_young and (self.unrest > broken.RESTLESS or may_be_locked_out(today.day, days))
            if is_young and self.is_pass:  # few users come at the same time on two days
                is_guess |= known.value > 0 or min(each.present for _, each in series) < _FEWEST_OF_A_PASS
            alarm = Alarm.WARN if is_guess or _may_have_churned(every_day) else Alarm.BLOCK
            return [replace(change, alarm=alarm if change is shown else Alarm.NONE) for change in changes]
        # One day does not tell how many ids churn, nor does that hold over days that were left out.
        knows_churn = not is_young and (today.day - last_day.day).days == 1
        most = min(change.alarm for change in changes) if knows_churn else Alarm.NONE
        return [replace(change, alarm=most) for change in changes]


def _point(past: PastDay, reading: Reading) -> Point:
    return Point(past.day, reading, past.accepted, past.blocked)


def _have_vanished(points: Sequence[Point], is_young: bool) -> bool:
    *earlier, today = points
    if is_young:
        return bool(earlier) and today.reading.value < _VANISHED * _GUESS_KNOWN
    odd = weekdays_unlike(today.day, [[(point.day, point.reading.level) for point in earlier]])
    resumed = [later for before, later in pairwise(earlier) if (later.day - before.day).days > RECENT_DAYS]
    ordinary = [p for p in earlier if not (p.accepted or p.day.weekday() in odd or p in resumed)]
    shares = [point.reading.value for point in ordinary or earlier[-1:]]
    usual, sampled = median(shares), 1 / today.reading.variance
    surprise = -sampled * log1p(-min(usual, 1 - 0.05 / len(shares)))
    return today.reading.value < _VANISHED * usual and min(shares) > usual / 4 and surprise >= _LEAST_SURPRISE


def _may_have_churned(series: Series) -> bool:
    """Whether so long went by before the ids were gone that few were to be expected, by how long they last.

    Blocked days count, so ids that went overnight stay blocked however long ago that was.
    """
    ready = [(past.day, profile) for past, profile in series[:-1] if not past.blocked][-KNOWN_DAYS:]
    last_day, marks = ready[-1][0], np.array([profile.marks for _, profile in ready])
    today = known_ids(series[-1][1], marks).value
    later = [(past.day, known_ids(each, marks).value) for past, each in series if past.day > last_day]
    gone_by = next(day for day, share in later if share <= 2 * today + _VANISHED * _GUESS_KNOWN)
    days = (gone_by - last_day).days
    return days > HELD_DAYS and lasting_share(ready, days) < _LEADERS_LOST


def _has_lost_its_leaders(series: Series) -> bool:
    """Whether the commonest ids are common no more, as when ids are hashed anew into the same range."""
    profiles = [profile for _, profile in series[-RECENT_DAYS - 2 :]]
    *earlier, (held, leaders) = (leaders_held(later, before) for before, later in pairwise(profiles))
    # Without a rate nothing is expected: where the newest ids lead, as news items do, few of them last.
    daily_rate = min((held / leaders for held, leaders in earlier if leaders), default=0)
    expected: float = leaders * daily_rate ** (series[-1][0].day - series[-2][0].day).days
    return expected >= _FEWEST_LEADERS and held <= _LEADERS_LOST * expected


def _id_points(series: Series) -> tuple[list[Point], list[Point]]:
    """Each day against the days before it. A lone earlier day has only itself to go by."""
    usual, known = [], []
    shares = np.array([profile.shares for _, profile in series])
    marks = np.array([profile.marks for _, profile in series])
    # Ids from before an accepted change may be just what has been replaced.
    changed = [index for index, (past, _) in enumerate(series[:-2]) if past.accepted]
    for index, (past, profile) in list(enumerate(series))[-_ID_DAYS:]:
        first = max((each for each in changed if each < index - 1), default=0)
        if not index and len(series) > 2:
            continue
        end = max(index, 1)
        recent_shares = shares[max(end - RECENT_DAYS, first) : end]
        if reading := usual_ids(profile, recent_shares, series[end - 1][1].present):
            usual.append(_point(past, reading))
        recent_marks = marks[max(index - KNOWN_DAYS, first) : index]
        if reading := known_ids(profile, recent_marks) if index else repeated_ids(profile):
            known.append(_point(past, reading))
    return usual, known
