"""Kernels over several columns of a `[columns, rows]` table at once, so that a block takes few calls.

Those that read cells go through the rows in tiles, whose text stays in the cache for all the columns.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctrprep.data.kernels.farmhash import bucket, fingerprint64, reciprocal
from ctrprep.data.kernels.numbers import EMPTY, NULL, OVERFLOW, parse_float, parse_int64
from ctrprep.data.kernels.vectors import Bytes, Word, signed
from ctrprep.data.text import Positions
from ctrprep.jit import inline, kernel

Integers = NDArray[np.int64]
NO_ID = -1

_TILE = 512


@inline
def _tile(first: int, rows: int) -> range:
    """Unsigned indices, which Numba does not test for being negative."""
    return range(Word(first), Word(min(first + _TILE, rows)))


@kernel
def parse_floats(
    data: Bytes,
    starts: Positions,
    ends: Positions,
    columns: Integers,
    single: bool,
    defaults: NDArray[np.float64],
    values: NDArray[np.float64],
    statuses: Bytes,
) -> None:
    rows = values.shape[1]
    for first in range(0, rows, _TILE):
        for index in range(len(columns)):
            column, default = Word(columns[index]), defaults[index]
            for row in _tile(first, rows):
                value, status = parse_float(data, starts[column, row], ends[column, row], single)
                values[Word(index), row] = default if (status == EMPTY) | (status == NULL) else value
                statuses[Word(index), row] = status


@kernel
def parse_integers(
    data: Bytes,
    starts: Positions,
    ends: Positions,
    columns: Integers,
    largest: int,
    defaults: Integers,
    values: Integers,
    statuses: Bytes,
) -> None:
    rows = values.shape[1]
    for first in range(0, rows, _TILE):
        for index in range(len(columns)):
            column, default = Word(columns[index]), defaults[index]
            for row in _tile(first, rows):
                value, status = parse_int64(data, starts[column, row], ends[column, row])
                if not -largest - 1 <= value <= largest:
                    value, status = 0, OVERFLOW
                values[Word(index), row] = default if (status == EMPTY) | (status == NULL) else value
                statuses[Word(index), row] = status


@kernel
def hash_cells(
    data: Bytes,
    starts: Positions,
    ends: Positions,
    columns: Integers,
    buckets: NDArray[np.uint64],
    defaults: Integers,
    ids: NDArray[Any],
    lods: Integers,
) -> None:
    """One id for each cell. An empty cell takes its column's default id, which may be NO_ID."""
    rows = ids.shape[1]
    for index in range(len(columns)):
        lods[index, 0] = 0
    for first in range(0, rows, _TILE):
        for index in range(len(columns)):
            column, default, modulus = Word(columns[index]), defaults[index], buckets[index]
            inverse, count = reciprocal(modulus), lods[index, first]
            for row in _tile(first, rows):
                start, end = starts[column, row], ends[column, row]
                # Empty cells come at random: hashing 8 bytes of padding is cheaper than a branch.
                empty = start == end
                hashed = signed(bucket(fingerprint64(data, start, end + 8 * empty), modulus, inverse))
                ids[Word(index), Word(count)] = hashed + (default - hashed) * empty
                count += (not empty) | (default != NO_ID)
                lods[Word(index), row + Word(1)] = count


@kernel
def rescale(
    table: NDArray[Any],
    columns: Integers,
    ranges: NDArray[np.float32],
    values: NDArray[np.float32],
    outside: Integers,
) -> None:
    """To float32, less an offset, times a factor. A row of `ranges` has those two, a low and a high."""
    for index in range(len(columns)):
        offset, factor, low, high = ranges[index, 0], ranges[index, 1], ranges[index, 2], ranges[index, 3]
        column, count = Word(columns[index]), 0
        for row in range(Word(values.shape[1])):
            value = np.float32(table[column, row])
            count += (value < low) | (value > high)
            values[Word(index), row] = (value - offset) * factor
        outside[index] = count


@kernel
def count_empty(starts: Positions, ends: Positions, kept: NDArray[np.bool_], counts: Integers) -> None:
    for column in range(Word(len(counts))):
        count = np.int32(0)
        for row in range(Word(len(kept))):
            count = np.int32(count + ((starts[column, row] == ends[column, row]) & kept[row]))
        counts[column] = count
