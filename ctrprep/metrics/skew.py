"""How far the model's output lies from the prediction that was served, and in which rows."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns.raw import RawColumn
from ctrprep.metrics.cells import Cells
from ctrprep.metrics.sample import Floats
from ctrprep.metrics.slices import MAX_SLICES

_OF_DIFFERENCES = ("mean_abs_difference", "mean_difference", "max_abs_difference", "share_differing")
FIGURES = (*_OF_DIFFERENCES, "ins_count", "rows_not_logged")

_MOST_PLACES = 10
_LEAST_EXCESS = 0.05  # of a slice's share of the difference over its share of the rows


@dataclass(frozen=True)
class SkewSpec:
    logged: str
    output: str
    tolerance: float
    filler: float  # what an empty cell of the logged column has become
    slices: tuple[tuple[str, tuple[float, ...]], ...]  # a column, and the bounds of its ranges if it has any

    @property
    def cells(self) -> tuple[str, ...]:
        return (self.logged, *(column for column, _ in self.slices))


class Skew:
    """Sums of rows, differing rows, differences and their sizes, for the day and for each slice."""

    def __init__(self, spec: SkewSpec) -> None:
        self.spec = spec
        self._sums, self._largest, self._unlogged = np.zeros(4), 0.0, 0
        # A column is given up once it has too many values.
        self._slices: dict[str, dict[str, Floats]] = {column: {} for column, _ in spec.slices}

    def add(self, outputs: RawColumn, cells: Mapping[str, RawColumn]) -> None:
        logged = Cells.of(cells[self.spec.logged]).numbers
        is_logged = np.isfinite(logged) & (logged != self.spec.filler)
        differences = np.where(is_logged, Cells.of(outputs).numbers.astype(np.float64) - logged, 0)
        sizes = abs(differences)
        terms = np.stack([is_logged, sizes > self.spec.tolerance, differences, sizes])
        self._sums += terms.sum(axis=1)
        self._largest = max(self._largest, float(sizes.max(initial=0)))
        self._unlogged += int(np.count_nonzero(~is_logged))
        for column, bounds in self.spec.slices:
            if column in self._slices:
                values, groups = _groups(Cells.of(cells[column]), bounds)
                sums = np.stack([np.bincount(groups, each, len(values)) for each in terms], axis=1)
                self._absorb(column, dict(zip(values, sums, strict=True)))

    def to_bytes(self) -> bytes:
        state = [self._sums, self._largest, self._unlogged, self._slices]
        return json.dumps(state, default=np.ndarray.tolist).encode()

    def merge_bytes(self, content: bytes) -> None:
        sums, largest, unlogged, slices = json.loads(content)
        self._sums += sums
        self._largest, self._unlogged = max(self._largest, largest), self._unlogged + unlogged
        self._slices = {column: own for column, own in self._slices.items() if column in slices}
        for column in list(self._slices):
            self._absorb(column, slices[column])

    def result(self) -> dict[str, Any]:
        rows, differing, difference, size = self._sums.tolist()
        figures = (size / rows, difference / rows, self._largest, differing / rows) if rows else (None,) * 4
        places = sorted(self._places(), key=lambda each: each["share_of_rows"] - each["share_of_difference"])
        return {
            **dict(zip(FIGURES, (*figures, int(rows), self._unlogged), strict=True)),
            "logged": self.spec.logged,
            "output": self.spec.output,
            "tolerance": self.spec.tolerance,
            "where": places[:_MOST_PLACES],
            "too_many_values": [column for column, _ in self.spec.slices if column not in self._slices],
        }

    def _absorb(self, column: str, sums: Mapping[str, Any]) -> None:
        own = self._slices[column]
        if len(own.keys() | sums.keys()) > MAX_SLICES:
            del self._slices[column]
            return
        for value, more in sums.items():
            own[value] = own.get(value, np.zeros(4)) + more

    def _places(self) -> Iterator[dict[str, Any]]:
        """The slices that hold clearly more of the difference than of the rows."""
        all_rows, all_differing, _, all_sizes = self._sums.tolist()
        for column, values in self._slices.items() if all_differing else ():
            for value, (rows, differing, difference, size) in sorted(values.items()):
                row_share, share = rows / all_rows, size / all_sizes
                stands_out = share * (1 - row_share) > 2 * row_share * (1 - share)
                if differing and stands_out and share - row_share >= _LEAST_EXCESS:
                    yield {
                        "column": column,
                        "value": value,
                        "ins_count": int(rows),
                        "share_of_rows": row_share,
                        "share_of_difference": share,
                        "share_differing": differing / rows,
                        "mean_abs_difference": size / rows,
                        "mean_difference": difference / rows,
                    }


def _groups(cells: Cells, bounds: tuple[float, ...]) -> tuple[list[str], NDArray[Any]]:
    if not bounds:
        encoded = cells.text.dictionary_encode()
        values = encoded.dictionary.to_pylist()
        return [value.decode(errors="backslashreplace") for value in values], encoded.indices.to_numpy()
    # Zero stands alone, since it is what a missing number is most often filled with.
    numbers, inner = cells.numbers, pairwise(bounds)
    names = [
        f"under {bounds[0]:g}",
        *(f"{low:g} to {high:g}" for low, high in inner),
        f"{bounds[-1]:g} or more",
    ]
    groups = np.searchsorted(bounds, numbers, "right")
    return [*names, "0 or empty"], np.where(np.nan_to_num(numbers) == 0, len(names), groups)
