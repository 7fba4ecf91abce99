"""The kernels that count a column's values into tables of fixed size.

The tables only ever take sums and maxima of integers, so they come out the same in any order of rows.
"""

import numpy as np
from numpy.typing import NDArray

from ctrprep.data.kernels.vectors import Bytes, Word, load_word, low_bits, signed
from ctrprep.data.text import Positions
from ctrprep.jit import inline, kernel

Words = NDArray[np.uint64]

BUCKET_BITS = 10
BUCKETS = 1 << BUCKET_BITS
COUNT, MARK = 0, 1  # a bucket's values, and the largest of their hashes
NAME_WORDS = 4  # how much of a value is kept to name it by
VOTES = NAME_WORDS

# A number's bin is the sign, the exponent and the first three fraction bits of its float32.
BIN_SHIFT = 20
BINS = 1 << (32 - BIN_SHIFT)


@inline
def _mix(word: Word) -> Word:
    word = (word ^ Word(0x2545F4914F6CDD1D)) * Word(0x9E3779B97F4A7C15)
    return (word ^ (word >> Word(32))) * Word(0xD6E8FEB86659FD93)


@inline
def _word_at(data: Bytes, position: int, end: int) -> Word:
    word: Word = load_word(data, position) & low_bits(8 * (end - position))
    return word


@inline
def _hash(data: Bytes, start: int, end: int) -> Word:
    mixed = _mix(_word_at(data, start, end))
    while end - start > 8:
        start += 8
        mixed = _mix(mixed ^ _word_at(data, start, end))
    return mixed


@inline
def _name_word(data: Bytes, start: int, end: int, index: int) -> Word:
    return _word_at(data, start + 8 * index, end) if start + 8 * index < end else Word(0)


@inline
def _vote(ballot: Words, data: Bytes, start: int, end: int, weight: int) -> None:
    """Boyer and Moore's vote: a value that fills over half of a bucket ends up holding its ballot."""
    same = True
    for index in range(NAME_WORDS):
        same &= ballot[index] == _name_word(data, start, end, index)
    lead = signed(ballot[VOTES]) + (weight if same else -weight)
    ballot[VOTES] = abs(lead)
    if lead < 0:
        for index in range(NAME_WORDS):
            ballot[index] = _name_word(data, start, end, index)


@kernel
def count_values(
    data: Bytes, starts: Positions, ends: Positions, buckets: Words, ballots: Words, vote_every: int
) -> None:
    for row in range(len(starts)):
        mixed = _hash(data, signed(starts[row]), signed(ends[row]))
        bucket = mixed >> Word(64 - BUCKET_BITS)
        buckets[bucket, COUNT] += Word(1)
        buckets[bucket, MARK] = max(buckets[bucket, MARK], mixed << Word(BUCKET_BITS))
    for row in range(0, len(starts), vote_every):
        start, end = signed(starts[row]), signed(ends[row])
        _vote(ballots[_hash(data, start, end) >> Word(64 - BUCKET_BITS)], data, start, end, vote_every)


@kernel
def count_numbers(numbers: NDArray[np.float64], bins: Words) -> None:
    for row in range(len(numbers)):
        bins[np.float32(numbers[row]).view(np.uint32) >> np.uint32(BIN_SHIFT)] += Word(1)
