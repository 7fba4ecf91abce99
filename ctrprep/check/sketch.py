"""A column's values in a few tables that add up across blocks, threads and splits."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ctrprep.check.counting import (
    BIN_SHIFT,
    BINS,
    BUCKET_BITS,
    BUCKETS,
    LEAD,
    NAME_WORDS,
    Words,
    count_text,
    count_words,
)
from ctrprep.data.block import RawColumn
from ctrprep.data.text import Text

# Votes only put names to buckets that one value dominates, so once many are cast a sample is enough.
_FULL_VOTE = 1024
_MAX_VOTE_STEP = 509
_WORD_TYPES = {"f": "float64", "u": "uint64"}


@dataclass
class Sketch:
    counts: Words = field(default_factory=lambda: np.zeros(BUCKETS, np.uint64))
    marks: Words = field(default_factory=lambda: np.zeros(BUCKETS, np.uint64))
    ballots: Words = field(default_factory=lambda: np.zeros((BUCKETS, NAME_WORDS + 1), np.uint64))
    bins: Words = field(default_factory=lambda: np.zeros(0, np.uint64))  # none but for numbers
    values: int = 0
    dtype: str = ""  # of the values; none for text
    squared_lengths: int = 0  # of lists
    max_length: int = 0

    def add(self, values: RawColumn) -> None:
        """Count text or integers as ids, and floats as numbers."""
        tables = self.counts, self.marks, self.ballots, min(self.values // _FULL_VOTE | 1, _MAX_VOTE_STEP)
        if isinstance(values, Text):
            count_text(values.data, values.starts, values.ends, *tables)
        else:
            self.dtype = _WORD_TYPES.get(values.dtype.kind, "int64")
            if self.dtype == "float64" and not len(self.bins):
                self.bins = np.zeros(BINS, np.uint64)
            count_words(values.astype(self.dtype).view(np.uint64), *tables, self.bins)
        self.values += len(values)

    def add_lengths(self, lod: NDArray[np.int64]) -> None:
        lengths = lod[1:] - lod[:-1]
        self.squared_lengths += int(lengths @ lengths)
        self.max_length = max(self.max_length, int(lengths.max(initial=0)))

    def merge(self, other: "Sketch") -> None:
        self.counts += other.counts
        self.marks = np.maximum(self.marks, other.marks)
        self._merge_ballots(other.ballots)
        self.bins = self.bins + other.bins if len(self.bins) else other.bins.copy()
        self.values += other.values
        self.dtype = other.dtype
        self.squared_lengths += other.squared_lengths
        self.max_length = max(self.max_length, other.max_length)

    def remove(self, filler: "Sketch", times: int) -> None:
        """Take out what stood in for the empty cells."""
        self.counts -= np.minimum(self.counts, filler.counts * times)
        self.marks[self.counts == 0] = 0
        if len(self.bins):
            self.bins -= np.minimum(self.bins, filler.bins * times)
        self.values = int(self.counts.sum())
        self.squared_lengths = max(self.squared_lengths - filler.squared_lengths * times, 0)

    def distinct(self) -> int:
        """The more values a bucket has seen, the nearer its mark is to the largest possible."""
        gaps = 1 - (self.marks << BUCKET_BITS) / 2.0**64
        return min(round(BUCKETS * np.count_nonzero(self.counts) / math.fsum(gaps.tolist())), self.values)

    def short_marks(self) -> NDArray[np.uint16]:
        """Enough of each mark to recognise it on another day; 0 for an empty bucket."""
        return np.where(self.counts > 0, np.maximum((self.marks >> 16).astype(np.uint16), 1), 0)

    def histogram(self) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """The filled bins in ascending order: the edge of each that is nearer to zero, and its count."""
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
        ours, theirs = self.ballots[:, LEAD].astype(np.int64), other[:, LEAD].astype(np.int64)
        same = (self.ballots[:, :NAME_WORDS] == other[:, :NAME_WORDS]).all(axis=1)
        lead = ours + np.where(same, theirs, -theirs)
        self.ballots[lead < 0] = other[lead < 0]
        self.ballots[:, LEAD] = np.abs(lead)
