"""Whether a column still holds the ids of recent days, and whether it holds those of another column."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ctrprep.drift.measures import Reading, share_reading
from ctrprep.profile.day import ColumnProfile

RECENT_DAYS = 7
_USUAL_IDS = 100
_LEADERS = 20
# An id is common if its bucket clearly stands out from the tail of rare ids that all buckets hold.
_COMMON_SHARE = 0.002
_COMMON_ROWS = 20
_COMMON_FACTOR = 3
_LEAST_REPEATS = 0.15  # well beyond the error of a distinct count


@dataclass(frozen=True)
class Swap:
    name: str
    other: str
    own_match: float  # with its own ids of the day before
    other_match: float


def usual_ids(column: ColumnProfile, recent: Sequence[ColumnProfile]) -> Reading | None:
    """The share of the column that the recent days' commonest ids make up. None if no id was common."""
    usual = np.mean([day.shares for day in recent], axis=0)
    common = _commonest(usual, recent[-1].present, _USUAL_IDS)
    if not len(common):
        return None
    # The upper limit keeps out a very common new id that happens to fall into one of these buckets.
    held = np.clip(column.shares[common] - _tail(column.shares), 0, 2 * usual[common])
    return share_reading(min(float(held.sum()), 1), column.present)


def known_ids(column: ColumnProfile, recent: Sequence[ColumnProfile]) -> Reading:
    """Of a sample of the column's distinct ids, the share that the recent days' samples hold too."""
    sampled = column.marks != 0
    known = np.any([day.marks == column.marks for day in recent], axis=0)
    return share_reading(float(known[sampled].mean()), int(sampled.sum()))


def repeated_ids(column: ColumnProfile) -> Reading | None:
    """The share of rows that repeat an id of the same day: a guess at how many will recur the next day."""
    share = 1 - column.distinct / column.present
    return share_reading(share, int(np.count_nonzero(column.marks))) if share >= _LEAST_REPEATS else None


def leaders_held(column: ColumnProfile, before: ColumnProfile) -> tuple[int, int]:
    """How many of one day's leading ids are still common on a later day, and how many it had."""
    leaders = _commonest(before.shares, before.present, _LEADERS)
    now, then = (day.shares[leaders] - _tail(day.shares) for day in (column, before))
    return int(np.count_nonzero(now > then / 3)), len(leaders)


def find_swaps(
    pairs: Sequence[tuple[ColumnProfile, ColumnProfile]], changed: Collection[str]
) -> dict[str, Swap]:
    """From each id column of today and of the day before, and the names of those whose ids have changed."""
    swaps: dict[str, Swap] = {}
    by_ids = _swaps_by_ids([pair for pair in pairs if pair[0].name in changed])
    for first, second in (*by_ids, *_swaps_by_shares(pairs)):
        if first.name not in swaps and second.name not in swaps:
            swaps |= {first.name: first, second.name: second}
    return swaps


def _swaps_by_ids(pairs: Sequence[tuple[ColumnProfile, ColumnProfile]]) -> Iterator[tuple[Swap, Swap]]:
    if len(pairs) < 2:
        return
    before = np.array([old.marks for _, old in pairs])
    match = np.array([(before == new.marks)[:, new.marks != 0].mean(axis=1) for new, _ in pairs])
    yield from _mutual(pairs, match, match > 4 * match.diagonal()[:, None] + 0.01)


def _swaps_by_shares(pairs: Sequence[tuple[ColumnProfile, ColumnProfile]]) -> Iterator[tuple[Swap, Swap]]:
    """Finds columns that draw on the same values, such as small integers, by how often each occurs."""
    if len(pairs) < 2:
        return
    today, before = (np.sqrt([column.shares for column in day]) for day in zip(*pairs, strict=True))
    match = np.minimum(today @ before.T, 1)  # Bhattacharyya's coefficient
    rows = np.array([[min(new.present, old.present)] for new, old in pairs])
    filled = np.count_nonzero(today, axis=1)[:, None]
    own = match.diagonal()[:, None]
    is_better = match - own > np.maximum(0.02, (10 + 3 * np.sqrt(filled)) / rows)
    is_close = 1 - match < (1 - own) / 2 + filled / (3 * rows)  # the second part is due to sampling
    yield from _mutual(pairs, match, is_better & is_close)


def _mutual(
    pairs: Sequence[tuple[ColumnProfile, ColumnProfile]], match: NDArray[np.floating], fits: NDArray[np.bool_]
) -> Iterator[tuple[Swap, Swap]]:
    """The columns that each fit the other's past, the best match first."""

    def swap(row: int, other: int) -> Swap:
        return Swap(
            pairs[row][0].name, pairs[other][0].name, float(match[row, row]), float(match[row, other])
        )

    found = np.argwhere(np.triu(fits & fits.T)).tolist()
    for first, second in sorted(found, key=lambda both: -match[both[0], both[1]] - match[both[1], both[0]]):
        yield swap(first, second), swap(second, first)


def _commonest(shares: NDArray[np.float32], rows: int, limit: int) -> NDArray[np.intp]:
    least = max(_COMMON_SHARE, _COMMON_ROWS / rows, _COMMON_FACTOR * _tail(shares))
    common = np.flatnonzero(shares >= least)
    return common[np.argsort(-shares[common], kind="stable")[:limit]]


def _tail(shares: NDArray[np.float32]) -> float:
    return float(np.partition(shares, len(shares) // 2)[len(shares) // 2])
