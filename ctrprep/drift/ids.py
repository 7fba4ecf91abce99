"""Whether a column still holds the ids of recent days."""

from collections.abc import Sequence
from datetime import date

import numpy as np
from numpy.typing import NDArray

from ctrprep.drift.measures import Reading, share_reading
from ctrprep.profile.day import ColumnProfile
from ctrprep.profile.sketch import DEPTH_STEPS

RECENT_DAYS = 7
KNOWN_DAYS = 28
_USUAL_IDS = 100
_LEADERS = 20
# An id is common if its bucket clearly stands out from the tail of rare ids that all buckets hold.
_COMMON_SHARE = 0.002
_COMMON_ROWS = 20
_COMMON_FACTOR = 3
_LEAST_REPEATS = 0.15  # well beyond the error of a distinct count


def usual_ids(column: ColumnProfile, recent_shares: NDArray[np.float32], last_rows: int) -> Reading | None:
    """The share of the column that the recent days' commonest ids make up. None if no id was common."""
    usual = recent_shares.sum(axis=0) / len(recent_shares)
    common = _commonest(usual, last_rows, _USUAL_IDS)
    if not len(common):
        return None
    # The upper limit keeps out a very common new id that happens to fall into one of these buckets.
    held = (column.shares[common] - _tail(column.shares)).clip(0, 2 * usual[common])
    return share_reading(min(float(held.sum()), 1), column.present)


def known_ids(column: ColumnProfile, recent_marks: NDArray[np.uint16]) -> Reading:
    """The share of a sample of the column's distinct ids that the recent days' samples hold too."""
    known, sampled = (recent_marks == column.marks).any(axis=0), int(np.count_nonzero(column.marks))
    return share_reading(int(np.count_nonzero(column.marks[known])) / sampled, sampled)


def lasting_share(recent: Sequence[tuple[date, ColumnProfile]], days: int) -> float:
    """The share of the ids that recur from one day to the next that is still there after `days`."""
    *earlier, (last_day, last) = recent
    if len(earlier) < 2:
        return 1
    first_day, first = next((each for each in earlier if (last_day - each[0]).days <= days), earlier[-2])
    soon, late = (known_ids(last, before.marks[None]).value for before in (earlier[-1][1], first))
    # Beyond what history shows, they are taken to go at an even pace, which is the fastest that fits.
    return 1 - (1 - late / soon) * max(days / (last_day - first_day).days, 1) if soon else 0


def new_id_share(column: ColumnProfile, recent: Sequence[ColumnProfile]) -> float | None:
    """The share of the rows, or of a list's items, whose id none of the recent days had."""
    recent = [day for day in recent if len(day.depths)]
    if not (recent and column.has_ids and len(column.depths)):
        return None
    # A common id stands out in its bucket, so all of them are counted.
    least, seen = (
        max(_COMMON_SHARE, _COMMON_FACTOR * _tail(column.shares)),
        np.max([d.depths for d in recent], 0),
    )
    excess = column.shares - _tail(column.shares)
    before = np.max([day.shares - _tail(day.shares) for day in recent], axis=0)
    has_known_mark = np.any([day.depths == column.depths for day in recent], axis=0)
    is_common = (
        (excess >= least) & (before < excess / 4) & ~(has_known_mark & (column.mark_shares > excess / 2))
    )
    # Of the rare ones, those with a mark above all earlier ones are a sample.
    depths = np.maximum(seen, column.depths)
    gaps = np.exp2(-np.maximum(depths - 1.0, 0) / DEPTH_STEPS)
    ids_a_bucket = np.count_nonzero(depths) / gaps.sum()
    is_sampled = (column.depths > seen) & ~(is_common & (column.mark_shares > excess / 2))
    rare = column.mark_shares[is_sampled].sum() * ids_a_bucket / -np.expm1(-ids_a_bucket)
    return min(float(excess[is_common].sum() + rare), 1)


def repeated_ids(column: ColumnProfile) -> Reading | None:
    """The share of rows that repeat an id of the same day: a guess at how many will recur the next day."""
    share = 1 - column.distinct / column.present
    return share_reading(share, int(np.count_nonzero(column.marks))) if share >= _LEAST_REPEATS else None


def leaders_held(column: ColumnProfile, before: ColumnProfile) -> tuple[int, int]:
    """How many of one day's leading ids are still common on a later day, and how many it had."""
    leaders = _commonest(before.shares, before.present, _LEADERS)
    now, then = (day.shares[leaders] - _tail(day.shares) for day in (column, before))
    return int(np.count_nonzero(now > then / 3)), len(leaders)


def _commonest(shares: NDArray[np.float32], rows: int, limit: int) -> NDArray[np.intp]:
    least = max(_COMMON_SHARE, _COMMON_ROWS / rows, _COMMON_FACTOR * _tail(shares))
    common = np.flatnonzero(shares >= least)
    return common[np.argsort(-shares[common], kind="stable")[:limit]]


def _tail(shares: NDArray[np.float32]) -> float:
    return float(np.partition(shares, len(shares) // 2)[len(shares) // 2])
