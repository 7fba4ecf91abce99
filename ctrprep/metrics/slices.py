"""A monitor's figures for each value of a column."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctrprep.metrics.buckets import loss_figures, rank_pairs, ratio
from ctrprep.metrics.sample import Sample

MAX_SLICES = 1000

# Equal steps of log-odds resolve low click rates with far fewer buckets than equal steps of probability.
_BUCKETS = 4096
_LOG_ODDS_LIMIT = 16


class Slices:
    """Gives up past MAX_SLICES values: keeping only some would depend on the order of the rows."""

    def __init__(self, column: str) -> None:
        self.column = column
        self.too_many = False
        self._places: dict[str, int] = {}
        # Pages that no slice has touched take no memory.
        self._counts = np.zeros((MAX_SLICES, _BUCKETS, 2))
        self._sums = np.zeros((MAX_SLICES, 3))  # of rows, predictions and log losses

    def add(self, sample: Sample) -> None:
        column = sample.slices[self.column]
        self.too_many |= len(column.dictionary) > MAX_SLICES
        if self.too_many:
            return
        values = [value.decode(errors="backslashreplace") for value in column.dictionary.to_pylist()]
        if (places := self._place(values)) is None:
            return
        slices = places[column.indices.to_numpy()]
        clipped = sample.clipped_predictions()
        position = (np.log(clipped / (1 - clipped)) / _LOG_ODDS_LIMIT + 1) / 2
        cells = (slices * _BUCKETS + (position * _BUCKETS).astype(np.intp)) * 2 + sample.labels
        ones = np.ones(len(sample))
        np.add.at(self._counts.ravel(), cells, sample.weighted(ones))
        predictions = sample.weighted(sample.predictions.astype(np.float64))
        for index, terms in enumerate((ones, predictions, sample.log_losses())):
            self._sums[:, index] += np.bincount(slices, terms, minlength=MAX_SLICES)

    def merge(self, other: "Slices") -> None:
        self.too_many |= other.too_many
        if (places := self._place(list(other._places))) is not None:
            self._counts[places] += other._counts[: len(places)]
            self._sums[places] += other._sums[: len(places)]

    def arrays(self) -> Iterator[tuple[str, NDArray[Any]]]:
        cells = np.flatnonzero(self._counts[: len(self._places)])
        yield "too_many", np.array(self.too_many)
        yield "values", np.array(list(self._places), dtype=str)
        yield "cells", cells.astype(np.uint32)
        yield "counts", self._counts.ravel()[cells]
        yield "sums", self._sums[: len(self._places)]

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.too_many = bool(arrays["too_many"])
        self._places = {value: place for place, value in enumerate(arrays["values"].tolist())}
        self._counts.ravel()[arrays["cells"]] = arrays["counts"]
        self._sums[: len(self._places)] = arrays["sums"]

    def table(self) -> dict[str, Any]:
        """The largest slice first."""
        if self.too_many:
            note = f"{self.column!r} has more than {MAX_SLICES:,} values; slice by a coarser column."
            return {"note": note, "values": []}
        figures = [self._figures(value, place) for value, place in sorted(self._places.items())]
        return {"note": None, "values": sorted(figures, key=lambda each: -each["ins_count"])}

    def _place(self, values: list[str]) -> NDArray[np.intp] | None:
        self.too_many |= len(self._places.keys() | values) > MAX_SLICES
        if self.too_many:
            return None
        return np.array([self._places.setdefault(value, len(self._places)) for value in values], np.intp)

    def _figures(self, value: str, place: int) -> dict[str, Any]:
        negatives, positives, ordered_pairs = rank_pairs(self._counts[place])
        rows, predicted, loss_sum = self._sums[place].tolist()
        return {
            "value": value,
            "ins_count": int(rows),
            "auc": ratio(ordered_pairs, negatives * positives),
            "actual_ctr": ratio(positives, negatives + positives),
            "predicted_ctr": ratio(predicted, negatives + positives),
            "copc": ratio(positives, predicted),
            **loss_figures(loss_sum, negatives, positives),
        }
