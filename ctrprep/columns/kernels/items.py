"""Kernels over one flat column of strings or numbers. `ctrprep.columns.strings` wraps them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns.kernels.digits import MINUS, POINT, ZERO
from ctrprep.columns.kernels.farmhash import bucket, cat, fingerprint64, reciprocal
from ctrprep.columns.kernels.numbers import is_null
from ctrprep.columns.kernels.vectors import Bytes, Word, copy_bytes, signed
from ctrprep.columns.text import Positions
from ctrprep.jit import kernel

Integers = NDArray[np.int64]
Words = NDArray[np.uint64]

NUMBER_WIDTH = 24  # a sign, a point and 20 digits fit


@kernel
def hash_items(data: Bytes, starts: Positions, ends: Positions, buckets: Word, hashes: NDArray[Any]) -> None:
    """Fingerprints modulo `buckets`, or whole if that is 0."""
    inverse = reciprocal(max(buckets, Word(1)))
    for item in range(Word(len(hashes))):
        hashes[item] = bucket(fingerprint64(data, starts[item], ends[item]), buckets, inverse)


@kernel
def cross_items(left: Words, left_lod: Integers, right: Words, right_lod: Integers, crossed: Words) -> None:
    count = 0
    for row in range(len(left_lod) - 1):
        for first in range(left_lod[row], left_lod[row + 1]):
            for second in range(right_lod[row], right_lod[row + 1]):
                crossed[count] = cat(left[first], right[second])
                count += 1


@kernel
def probe(known: Words, slots: Positions, hashes: Words, insert: bool, positions: Integers) -> None:
    """Find each hash's position in `known`, or -1, in an open-addressed table whose free slots are -1."""
    last = len(slots) - 1
    for item in range(len(hashes)):
        slot = signed(hashes[item]) & last
        while slots[slot] >= 0 and known[slots[slot]] != hashes[item]:
            slot = (slot + 1) & last
        if insert and slots[slot] < 0:
            slots[slot] = item
        positions[item] = slots[slot]


@kernel
def find_nulls(data: Bytes, starts: Positions, ends: Positions, nulls: NDArray[np.bool_]) -> None:
    for item in range(len(nulls)):
        nulls[item] = is_null(data, signed(starts[item]), signed(ends[item]))


@kernel
def append_items(
    data: Bytes, starts: Positions, ends: Positions, prefix: Bytes, target: Bytes, cursors: Positions
) -> None:
    """Write the prefix and each string at that string's cursor, and move the cursor on."""
    for item in range(len(cursors)):
        at = signed(cursors[item])
        for byte in prefix:
            target[at] = byte
            at += 1
        copy_bytes(target, at, data, starts[item], ends[item])
        cursors[item] = at + ends[item] - starts[item]


@kernel
def write_decimals(
    magnitudes: Words, negative: NDArray[np.bool_], decimals: int, data: Bytes, starts: Positions
) -> None:
    """Write each number at the right of NUMBER_WIDTH bytes, its last `decimals` digits after a point."""
    for item in range(len(magnitudes)):
        rest, at, digits = magnitudes[item], NUMBER_WIDTH * (item + 1), 0
        while rest or digits <= decimals:
            if digits == decimals and digits:
                at -= 1
                data[Word(at)] = POINT
            at -= 1
            data[Word(at)] = Word(ZERO) + rest % Word(10)
            rest //= Word(10)
            digits += 1
        data[at - 1] = MINUS
        starts[item] = at - negative[item]
