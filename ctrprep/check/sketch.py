"""A column's values in a few kilobytes that add up across blocks, threads and splits."""

import math
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctrprep.check.counting import (
    BIN_SHIFT,
    BINS,
    BUCKETS,
    COUNT,
    MARK,
    NAME_WORDS,
    VOTES,
    Words,
    count_numbers,
    count_values,
)
from ctrprep.data.block import RawColumn
from ctrprep.data.text import Positions, Text

# Votes only put names to buckets that one value dominates, so once many are cast a sample is enough.
_FULL_VOTE = 1024
_MAX_VOTE_STEP = 127
_WORD_TYPES = {"f": "float64", "u": "uint64"}


@dataclass
class Sketch:
    buckets: Words = field(default_factory=lambda: np.zeros((BUCKETS, 2), np.uint64))
    ballots: Words = field(default_factory=lambda: np.zeros((BUCKETS, NAME_WORDS + 1), np.uint64))
    bins: Words | None = None  # once there are numbers
    values: int = 0
    dtype: str = ""  # of the values; none for text
    squared_lengths: int = 0  # of lists
    max_length: int = 0

    @property
    def counts(self) -> NDArray[np.int64]:
        return self.buckets[:, COUNT].astype(np.int64)

    def add(self, values: RawColumn) -> None:
        """Count text or integers as ids, and floats as numbers."""
        if isinstance(values, Text):
            cells = values.data, values.starts, values.ends
        else:
            self.dtype = _WORD_TYPES.get(values.dtype.kind, "int64")
            words = np.ascontiguousarray(values, self.dtype)
            cells = _as_cells(words)
            if self.dtype == "float64":
                self.bins = np.zeros(BINS, np.uint64) if self.bins is None else self.bins
                count_numbers(words, self.bins)
        vote_every = min(self.values // _FULL_VOTE | 1, _MAX_VOTE_STEP)
        count_values(*cells, self.buckets, self.ballots, vote_every)
        self.values += len(values)

    def add_lengths(self, lod: NDArray[np.int64]) -> None:
        lengths = lod[1:] - lod[:-1]
        self.squared_lengths += int(lengths @ lengths)
        self.max_length = max(self.max_length, int(lengths.max(initial=0)))

    def copy(self) -> "Sketch":
        return deepcopy(self)

    def merge(self, other: "Sketch") -> None:
        self.buckets[:, COUNT] += other.buckets[:, COUNT]
        self.buckets[:, MARK] = np.maximum(self.buckets[:, MARK], other.buckets[:, MARK])
        if other.bins is not None:
            self.bins = other.bins.copy() if self.bins is None else self.bins + other.bins
        self._merge_ballots(other.ballots)
        self.values += other.values
        self.dtype = self.dtype or other.dtype
        self.squared_lengths += other.squared_lengths
        self.max_length = max(self.max_length, other.max_length)

    def remove(self, filler: "Sketch", times: int) -> None:
        """Take out what stood in for the empty cells."""
        counts = self.buckets[:, COUNT]
        counts -= np.minimum(counts, filler.buckets[:, COUNT] * times)
        self.buckets[counts == 0, MARK] = 0
        if self.bins is not None and filler.bins is not None:
            self.bins -= np.minimum(self.bins, filler.bins * times)
        self.values = int(counts.sum())
        self.squared_lengths = max(self.squared_lengths - filler.squared_lengths * times, 0)

    def distinct(self) -> int:
        """The more values a bucket has seen, the nearer its largest hash is to the largest possible."""
        gaps = 1 - self.buckets[:, MARK] / 2.0**64
        return min(round(BUCKETS * np.count_nonzero(self.counts) / math.fsum(gaps)), self.values)

    def short_marks(self) -> NDArray[np.uint16]:
        marks = (self.buckets[:, MARK] >> 24).astype(np.uint16)
        return np.where(self.counts > 0, np.maximum(marks, 1), 0)

    def histogram(self) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """The filled bins in ascending order: the edge of each that is nearer to zero, and its count."""
        assert self.bins is not None
        filled = np.flatnonzero(self.bins)
        edges = np.nan_to_num((filled.astype(np.uint32) << BIN_SHIFT).view(np.float32)).astype(np.float64)
        order = np.argsort(edges, kind="stable")
        return edges[order], self.bins[filled[order]].astype(np.int64)

    def name_of(self, bucket: int) -> str:
        """The value that fills most of a bucket."""
        name = self.ballots[bucket, :NAME_WORDS]
        if not self.dtype:
            return name.tobytes().rstrip(b"\0").decode(errors="replace") + ("…" if name[-1] >> 56 else "")
        return format(name.view(self.dtype)[0], ".7g" if self.dtype == "float64" else "d")

    def _merge_ballots(self, other: Words) -> None:
        ours, theirs = self.ballots[:, VOTES].astype(np.int64), other[:, VOTES].astype(np.int64)
        same = (self.ballots[:, :NAME_WORDS] == other[:, :NAME_WORDS]).all(axis=1)
        lead = ours + np.where(same, theirs, -theirs)
        self.ballots[lead < 0] = other[lead < 0]
        self.ballots[:, VOTES] = np.abs(lead)


def _as_cells(words: NDArray[Any]) -> tuple[NDArray[np.uint8], Positions, Positions]:
    bounds = _word_bounds(len(words).bit_length())
    return words.view(np.uint8), bounds[: len(words)], bounds[1 : len(words) + 1]


@cache
def _word_bounds(count_bits: int) -> Positions:
    return np.arange(0, 8 << count_bits, 8, dtype=np.int32)
