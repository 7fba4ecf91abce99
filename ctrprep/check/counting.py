"""The kernels that count a column's values into tables of fixed size.

A value's hash picks its bucket. A bucket keeps a count and a mark, the largest hash that it has seen, and
those come out the same in any order of rows. It also holds a vote, to name the value that fills most of it.
"""

import numpy as np
from numpy.typing import NDArray

from ctrprep.data.kernels.vectors import Bytes, Word, load_word, prefetch_bytes, signed
from ctrprep.data.text import Positions
from ctrprep.jit import inline, kernel

Words = NDArray[np.uint64]

BUCKET_BITS = 10
BUCKETS = 1 << BUCKET_BITS
NAME_WORDS = 4  # a ballot holds this much of the value that leads, and then its lead
LEAD = NAME_WORDS

# A number's bin is the sign, the exponent and the first three fraction bits of its float32.
BIN_SHIFT = 20
BINS = 1 << (32 - BIN_SHIFT)

_AHEAD = 24  # rows: a column's cells lie a line apart, so each is a cache miss
_BYTE_MASKS = np.array([2 ** (8 * size) - 1 for size in range(9)], np.uint64)


@kernel
def count_text(
    data: Bytes,
    starts: Positions,
    ends: Positions,
    counts: Words,
    marks: Words,
    ballots: Words,
    vote_every: int,
) -> None:
    last = Word(len(starts) - 1)
    for row in range(Word(len(starts))):
        prefetch_bytes(data, signed(starts[min(row + Word(_AHEAD), last)]))
        _count(_key(data, signed(starts[row]), signed(ends[row] - starts[row])), counts, marks)
    for row in range(0, len(starts), vote_every):
        start, size = signed(starts[row]), signed(ends[row] - starts[row])
        name = (
            _name_word(data, start, size, 0),
            _name_word(data, start, size, 8),
            _name_word(data, start, size, 16),
            _name_word(data, start, size, 24),
        )
        _vote(ballots, _bucket(_hash(_key(data, start, size))), name, vote_every)


@kernel
def count_words(
    words: Words, counts: Words, marks: Words, ballots: Words, vote_every: int, bins: Words
) -> None:
    """The words are integers, or float64 if there are `bins` to sort them into."""
    for row in range(Word(len(words))):
        _count(words[row], counts, marks)
    for row in range(0, len(words), vote_every):
        _vote(ballots, _bucket(_hash(words[row])), (words[row], Word(0), Word(0), Word(0)), vote_every)
    for row in range(Word(len(words) if len(bins) else 0)):
        number = np.float32(Word(words[row]).view(np.float64))
        bins[number.view(np.uint32) >> np.uint32(BIN_SHIFT)] += Word(1)


@inline
def _count(key: Word, counts: Words, marks: Words) -> None:
    hashed = _hash(key)
    bucket = _bucket(hashed)
    counts[bucket] += Word(1)
    if hashed > marks[bucket]:
        marks[bucket] = hashed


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
def _hash(key: Word) -> Word:
    mixed = (key ^ Word(0x2545F4914F6CDD1D)) * Word(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> Word(32))) * Word(0xD6E8FEB86659FD93)


@inline
def _bucket(hashed: Word) -> Word:
    return hashed >> Word(64 - BUCKET_BITS)


@inline
def _short_key(data: Bytes, start: int, size: int) -> Word:
    return Word(load_word(data, start) & _BYTE_MASKS[Word(size)])


@inline
def _key(data: Bytes, start: int, size: int) -> Word:
    if size <= 8:
        return _short_key(data, start, size)
    key = Word(size)
    for offset in range(0, size - 8, 8):
        key = _hash(key ^ load_word(data, start + offset))
    return Word(key ^ load_word(data, start + size - 8))


@inline
def _name_word(data: Bytes, start: int, size: int, offset: int) -> Word:
    return _short_key(data, start + offset, min(size - offset, 8)) if offset < size else Word(0)
