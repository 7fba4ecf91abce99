"""The kernels that count a column's values into tables of fixed size.

A value's hash picks its bucket. A bucket keeps a count and a mark, the largest hash that it has seen, and
those come out the same in any order of rows. It also holds a vote, to name the value that fills most of it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns.kernels.keys import NO_SALT, add_keys, find_keys, scramble, short_key
from ctrprep.columns.kernels.tables import TILE, Integers, Words, cells_of_tile
from ctrprep.columns.kernels.vectors import Bytes, Word, signed
from ctrprep.columns.text import Positions
from ctrprep.jit import inline, kernel

BUCKET_BITS = 10
BUCKETS = 1 << BUCKET_BITS
NAME_WORDS = 4  # a ballot holds this much of the value that leads, and then its lead
LEAD = NAME_WORDS
STRETCH = 32 * TILE  # rows
_LOWER_HALF = Word(2**32 - 1)

# A number's bin is the sign, the exponent and the first three fraction bits of its float32.
BIN_SHIFT = 20
BINS = 1 << (32 - BIN_SHIFT)


class Tables(NamedTuple):
    """A row for each column that is counted."""

    counts: Words
    marks: Words
    mark_counts: Words  # how often the value that set the mark has come
    ballots: Words
    bins: Words  # its rows are empty but for numbers
    extremes: NDArray[np.uint32]  # of each bin: the largest bits of a number in it, and the largest inverted
    sums: Integers  # for each series of amounts: those in each bucket or bin, and last the sum of squares


@kernel
def count_text(
    data: Bytes,
    starts: Positions,
    ends: Positions,
    rows: int,
    columns: Integers,
    vote_steps: Integers,
    hashes: Words,
    tallies: Words,
    into: Tables,
    salts: Words,
    row_sums: Words,
    amount_rows: Integers,
    amounts: Integers,
    cuts: Integers,
) -> None:
    """Count cells, and hash those of salted columns into their rows. `hashes` is room for a stretch of each.

    The text is read a tile at a time, and counted a stretch at a time, so that each stays in the cache.
    `cuts` says where each stretch begins in each series of `TaskAmounts`.
    """
    for top in range(0, rows, STRETCH):
        bottom = min(top + STRETCH, rows)
        for first in range(top, bottom, TILE):
            tile = slice(first, min(first + TILE, rows))
            for index in range(len(columns)):
                cell_starts, cell_ends = cells_of_tile(data, starts, ends, columns, index, tile)
                own = hashes[index][first - top : tile.stop - top]
                find_keys(data, cell_starts, cell_ends, own)
                if salts[index] != NO_SALT:
                    add_keys(own, salts[index], row_sums[tile])
                for row in range(len(own)):
                    own[row] = scramble(own[row])
        for index in range(len(columns)):
            own, vote_every = hashes[index][: bottom - top], vote_steps[index]
            _count_ids(own, tallies[index], into.marks[index], into.mark_counts[index])
            for series in range(len(cuts)):
                sums = into.sums[index, series]
                for at in range(Word(cuts[series, top // STRETCH]), Word(cuts[series, top // STRETCH + 1])):
                    sums[_bucket(own[Word(amount_rows[at] - top)])] += amounts[at]
            for row in range(top + -top % vote_every, bottom, vote_every):
                start = signed(starts[columns[index], row])
                size = ends[columns[index], row] - start
                name = (
                    _name_word(data, start, size, 0),
                    _name_word(data, start, size, 8),
                    _name_word(data, start, size, 16),
                    _name_word(data, start, size, 24),
                )
                _vote(into.ballots[index], _bucket(own[row - top]), name, vote_every)
    for index in range(len(columns)):
        _empty_tally(tallies[index], into.counts[index], into.mark_counts[index])
    for series in range(len(cuts)):
        _add_squares(amounts[cuts[series, 0] : cuts[series, -1]], into.sums[:, series, BUCKETS])


@kernel
def count_numbers(
    numbers: NDArray[Any],
    starts: Integers,
    sizes: Integers,
    vote_steps: Integers,
    room: Words,
    tallies: Words,
    into: Tables,
) -> None:
    """Each column is a run of `numbers`: floats if there are bins to sort them into, else integers.

    Some are hashed at a time, into `room`, since the compiler can then hash several at once.
    """
    for index in range(len(starts)):
        values, vote_every = numbers[starts[index] : starts[index] + sizes[index]], vote_steps[index]
        counts, marks, bins = into.counts[index], into.marks[index], into.bins[index]
        for first in range(0, len(values), len(room)):
            some = values[first : first + len(room)]
            hashes = room[: len(some)]
            for row in range(len(some)):
                hashes[row] = scramble(_word(some[row], len(bins) > 0))
            if len(bins):
                _count_amounts(some, hashes, counts, marks, bins, into.extremes[index])
            else:
                _count_ids(hashes, tallies[index], marks, into.mark_counts[index])
        if not len(bins):
            _empty_tally(tallies[index], counts, into.mark_counts[index])
        for row in range(0, len(values), vote_every):
            word = _word(values[row], len(bins) > 0)
            _vote(into.ballots[index], _bucket(scramble(word)), (word, Word(0), Word(0), Word(0)), vote_every)


@kernel
def add_amounts(
    numbers: NDArray[Any],
    starts: Integers,
    lod: Integers,
    rows: Integers,
    amounts: Integers,
    offsets: Integers,
    into: Integers,
) -> None:
    """Add the `TaskAmounts` to the sums of columns of `numbers`. `lod` has their lists, or is empty."""
    has_bins = into.shape[2] > BUCKETS + 1
    for index in range(len(starts)):
        values = numbers[starts[index] :]
        for series in range(len(offsets) - 1):
            sums, squares, own = into[index, series], 0, slice(offsets[series], offsets[series + 1])
            for row, amount in zip(rows[own], amounts[own]):  # noqa: B905 (Numba has no `strict`)
                if len(lod):
                    for item in range(Word(lod[row]), Word(lod[row + 1])):
                        sums[_group(values[item], has_bins)] += amount
                        squares += amount * amount
                else:
                    sums[_group(values[Word(row)], has_bins)] += amount
                    squares += amount * amount
            sums[-1] += squares


@kernel
def merge_ballots(ballots: Words, others: Words) -> None:
    for bucket in range(Word(len(others))):
        name = others[bucket, 0], others[bucket, 1], others[bucket, 2], others[bucket, 3]
        _vote(ballots, Word(bucket), name, signed(others[bucket, LEAD]))


@kernel
def label_figures(labels: NDArray[Any]) -> tuple[int, float, float]:
    """How many are not zero, the lowest and the highest. There must be at least one."""
    positives, lowest, highest = 0, labels[0], labels[0]
    for row in range(len(labels)):
        positives += labels[row] != 0
        lowest, highest = min(lowest, labels[row]), max(highest, labels[row])
    return positives, float(lowest), float(highest)


@inline
def _word(value: Any, as_float: bool) -> Word:
    return np.float64(value).view(np.uint64) if as_float else Word(signed(value))


@inline
def _count_amounts(
    values: NDArray[Any],
    hashes: Words,
    counts: Words,
    marks: Words,
    bins: Words,
    extremes: NDArray[np.uint32],
) -> None:
    for row in range(Word(len(values))):
        bucket, bits = _bucket(hashes[row]), _bits(values[row])
        place, inverted = bits >> np.uint32(BIN_SHIFT), np.uint32(~bits)
        counts[bucket] += Word(1)
        bins[place] += Word(1)
        if hashes[row] > marks[bucket]:
            marks[bucket] = hashes[row]
        if bits > extremes[place, 0]:
            extremes[place, 0] = bits
        if inverted > extremes[place, 1]:
            extremes[place, 1] = inverted


@inline
def _count_ids(hashes: Words, tally: Words, marks: Words, mark_counts: Words) -> None:
    """A tally's upper half counts the mark, to spare a store."""
    for row in range(Word(len(hashes))):
        hashed = hashes[row]
        bucket = _bucket(hashed)
        mark = marks[bucket]
        if hashed > mark:
            marks[bucket] = mark = hashed
            mark_counts[bucket] = 0
            tally[bucket] &= _LOWER_HALF
        tally[bucket] += Word(1) + (Word(hashed == mark) << Word(32))


@inline
def _add_squares(amounts: Integers, totals: Integers) -> None:
    squares = 0
    for at in range(len(amounts)):
        squares += amounts[at] * amounts[at]
    for index in range(len(totals)):
        totals[index] += squares


@inline
def _empty_tally(tally: Words, counts: Words, mark_counts: Words) -> None:
    for bucket in range(BUCKETS):
        counts[bucket] += tally[bucket] & _LOWER_HALF
        mark_counts[bucket] += tally[bucket] >> Word(32)
        tally[bucket] = 0


@inline
def _bits(value: Any) -> np.uint32:
    return np.float32(np.float64(value)).view(np.uint32)


@inline
def _group(value: Any, has_bins: bool) -> Word:
    return Word(_bits(value) >> np.uint32(BIN_SHIFT)) if has_bins else _bucket(scramble(_word(value, False)))


@inline
def _vote(ballots: Words, bucket: Word, name: tuple[Word, ...], weight: int) -> None:
    """Boyer and Moore's majority vote."""
    same = True
    for index in range(NAME_WORDS):
        same &= ballots[bucket, index] == name[index]
    lead = signed(ballots[bucket, LEAD]) + (weight if same else -weight)
    ballots[bucket, LEAD] = abs(lead)
    if lead < 0:
        for index in range(NAME_WORDS):
            ballots[bucket, index] = name[index]


@inline
def _bucket(hashed: Word) -> Word:
    return hashed >> Word(64 - BUCKET_BITS)


@inline
def _name_word(data: Bytes, start: int, size: int, offset: int) -> Word:
    return short_key(data, start + offset, min(size - offset, 8)) if offset < size else Word(0)
