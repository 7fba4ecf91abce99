"""The state behind the eight figures: rows counted by prediction and label, and a few sums."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctrprep.jit import kernel
from ctrprep.metrics.sample import Floats, Sample

# BUCKET_ERROR judges windows of predictions no wider than this, once their relative error is under the bound.
WINDOW_SPAN = 0.01
WINDOW_ERROR_BOUND = 0.05

_STEP_ROWS = 1 << 15
_NO_WEIGHTS = np.empty(0)


class Buckets:
    """Every sum is weighted, except `rows`. Two states merge by addition."""

    def __init__(self, size: int, *, with_log_loss: bool) -> None:
        self._size = size
        self._counts = np.zeros(2 * size)  # by cell, which is twice the bucket plus the label
        # Rows land in cells at random. Byte-sized counts stay in the CPU's cache, and carry into `_counts`.
        self._recent: NDArray[np.uint8] | None = None
        self.rows = 0
        self.sums = np.zeros(3)  # of predictions, absolute errors and squared errors
        self.squared_weights = np.zeros(2)  # by label; left at zero without weights
        self.log_loss = 0.0 if with_log_loss else math.nan

    @property
    def counts(self) -> Floats:
        """By bucket and label."""
        if self._recent is not None:
            self._counts += self._recent
            self._recent = None
        return self._counts.reshape(-1, 2)

    def add(self, sample: Sample) -> None:
        weights = _NO_WEIGHTS if sample.weights is None else sample.weights
        for start in range(0, len(sample), _STEP_ROWS):
            step = slice(start, start + _STEP_ROWS)
            self._add_step(sample.labels[step], sample.predictions[step], weights[step])
        self.rows += len(sample)
        if sample.weights is not None:
            self.squared_weights += np.bincount(sample.labels, weights * weights, minlength=2)
        if not math.isnan(self.log_loss):
            self.log_loss += float(sample.log_losses().sum())

    def _add_step(self, labels: NDArray[np.uint8], predictions: NDArray[np.float32], weights: Floats) -> None:
        cells = np.empty(len(labels), np.uint32)
        self.sums += _locate(labels, predictions, weights, self._size, cells)
        if len(weights):
            np.add.at(self._counts, cells, weights)
            return
        if self._recent is None:
            self._recent = np.zeros(len(self._counts), np.uint8)
        _tally(cells, self._recent, self._counts)

    def merge(self, other: "Buckets") -> None:
        self._counts += other.counts.ravel()
        self.rows += other.rows
        self.sums += other.sums
        self.squared_weights += other.squared_weights
        self.log_loss += other.log_loss

    def arrays(self) -> Iterator[tuple[str, NDArray[Any]]]:
        cells = np.flatnonzero(self.counts != 0)
        yield "cells", cells.astype(np.uint32)
        yield "counts", self._counts[cells]
        yield "totals", np.array([self.rows, self.log_loss, *self.sums, *self.squared_weights])

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._counts[arrays["cells"]] = arrays["counts"]
        totals = arrays["totals"]
        self.rows, self.log_loss = int(totals[0]), float(totals[1])
        self.sums, self.squared_weights = totals[2:5], totals[5:]

    def figures(self) -> dict[str, float]:
        """NaN or infinite where undefined."""
        negatives, positives, ordered_pairs = rank_pairs(self.counts)
        total = negatives + positives
        predicted, absolute_error, squared_error = self.sums.tolist()
        return {
            "auc": ratio(ordered_pairs, positives * negatives),
            "bucket_error": _bucket_error(self.counts),
            "mae": ratio(absolute_error, total),
            "rmse": math.sqrt(ratio(squared_error, total)),
            "actual_ctr": ratio(positives, total),
            "predicted_ctr": ratio(predicted, total),
            "copc": ratio(positives, predicted),
            "ins_count": self.rows,
        }


def ratio(part: float, whole: float) -> float:
    if whole:
        return part / whole
    return math.inf if part > 0 else math.nan


def loss_figures(loss_sum: float, negatives: float, positives: float) -> dict[str, float]:
    """The mean log loss, and NE: that over the loss of always predicting the actual rate."""
    total = negatives + positives
    entropy = -sum(count * math.log(count / total) for count in (negatives, positives) if count)
    return {"log_loss": ratio(loss_sum, total), "ne": ratio(loss_sum, entropy)}


@kernel
def _locate(
    labels: NDArray[np.uint8],
    predictions: NDArray[np.float32],
    weights: Floats,
    size: int,
    cells: NDArray[np.uint32],
) -> tuple[float, float, float]:
    """Fills in each row's cell, and gives the sums of predictions, absolute errors and squared errors."""
    for row in range(len(labels)):  # A loop of its own, so that it is vectorised.
        bucket = np.int32(np.float64(predictions[row]) * size)
        cells[row] = 2 * min(bucket, np.int32(size - 1)) + labels[row]
    predicted = absolute_error = squared_error = 0.0
    for row in range(len(labels)):
        weight = weights[row] if len(weights) else 1.0
        prediction = np.float64(predictions[row])
        error = abs(prediction - labels[row])
        predicted += weight * prediction
        absolute_error += weight * error
        squared_error += weight * error * error
    return predicted, absolute_error, squared_error


@kernel
def _tally(cells: NDArray[np.uint32], recent: NDArray[np.uint8], counts: Floats) -> None:
    for cell in cells:
        if recent[cell] == 255:
            recent[cell] = 0
            counts[cell] += 256
        else:
            recent[cell] += 1


@kernel
def rank_pairs(counts: Floats) -> tuple[float, float, float]:
    """The negatives, the positives, and the pairs of them in the right order, a tie being half."""
    negatives = positives = ordered_pairs = 0.0
    for bucket in range(len(counts)):
        ordered_pairs += counts[bucket, 1] * (negatives + counts[bucket, 0] / 2)
        negatives += counts[bucket, 0]
        positives += counts[bucket, 1]
    return negatives, positives, ordered_pairs


@kernel
def _bucket_error(counts: Floats) -> float:
    """The row-weighted mean of |actual / predicted - 1| over the windows that hold enough rows."""
    error_sum = judged_rows = rows = clicks = mass = 0.0
    window_start = -1.0
    for bucket in range(len(counts)):  # Empty buckets count too: they move the windows' starts.
        rate = bucket / len(counts)
        if rate - window_start > WINDOW_SPAN:
            window_start = rate
            rows = clicks = mass = 0.0
        bucket_rows = counts[bucket, 0] + counts[bucket, 1]
        if not bucket_rows:
            continue
        rows += bucket_rows
        clicks += counts[bucket, 1]
        mass += rate * bucket_rows
        if mass > 0:
            expected = mass / rows
            if math.sqrt((1 - expected) / (expected * rows)) < WINDOW_ERROR_BOUND:
                error_sum += abs(clicks / rows / expected - 1) * rows
                judged_rows += rows
                window_start = -1.0
    return error_sum / judged_rows if judged_rows else math.nan
