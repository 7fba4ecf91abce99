"""A column's values in a few tables that add up across blocks, threads and splits."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns.kernels.tables import Words
from ctrprep.profile.counting import BIN_SHIFT, BUCKET_BITS, BUCKETS, LEAD, NAME_WORDS


@dataclass
class Sketch:
    counts: Words
    marks: Words
    ballots: Words
    bins: Words  # none but for numbers
    values: int
    dtype: str  # of the values; none for text
    squared_lengths: int  # of lists
    max_length: int

    def merge(self, other: "Sketch") -> None:
        self.counts += other.counts
        self.marks = np.maximum(self.marks, other.marks)
        self._merge_ballots(other.ballots)
        self.bins += other.bins
        self.values += other.values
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


def merge_sketches(total: dict[str, Sketch], more: Mapping[str, Sketch]) -> None:
    """The total takes over those whose names are new to it, and changes them later."""
    for name, sketch in more.items():
        if name in total:
            total[name].merge(sketch)
        else:
            total[name] = sketch
