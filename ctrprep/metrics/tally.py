"""Counts rows into a fixed number of cells."""

import numpy as np
from numpy.typing import NDArray

from ctrprep.jit import kernel
from ctrprep.metrics.sample import Floats


class Tally:
    def __init__(self, cells: int) -> None:
        self._counts = np.zeros(cells)
        # Rows land in cells at random. Byte-sized counts stay in the CPU's cache, and carry into `_counts`.
        self._recent: NDArray[np.uint8] | None = None

    @property
    def counts(self) -> Floats:
        if self._recent is not None:
            self._counts += self._recent
            self._recent = None
        return self._counts

    def add(self, cells: NDArray[np.uint32], weights: Floats | None) -> None:
        if weights is not None:
            np.add.at(self._counts, cells, weights)
            return
        if self._recent is None:
            self._recent = np.zeros(len(self._counts), np.uint8)
        _count(cells, self._recent, self._counts)


@kernel
def _count(cells: NDArray[np.uint32], recent: NDArray[np.uint8], counts: Floats) -> None:
    for cell in cells:
        count = np.uint8(recent[cell] + 1)
        recent[cell] = count
        if not count:
            counts[cell] += 256
