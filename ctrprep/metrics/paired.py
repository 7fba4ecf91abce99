"""How sure the difference between two models is, given that both scored the same rows."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from ctrprep.metrics.sample import Floats, Sample

Pairs = Callable[[], Iterable[tuple[Sample, Sample]]]

_Z_95 = 1.959964
_DROPPED_BITS = 10  # of a float32, so that a bin is about a ten-thousandth of its value wide
_BINS = (int(np.float32(1).view(np.uint32)) >> _DROPPED_BITS) + 1


class _Spread:
    """Of a weighted mean."""

    def __init__(self) -> None:
        self._sums = np.zeros(6)

    def add(self, values: Floats, weights: Floats) -> None:
        weighted = weights * values
        self._sums += [
            *(np.count_nonzero(weights), weights.sum(), weighted.sum()),
            *(weights @ weights, weights @ weighted, weighted @ weighted),
        ]

    @property
    def variance(self) -> float:
        count, weight, total, squares, mixed, squared_totals = self._sums.tolist()
        if count < 2:
            return math.nan
        mean = total / weight
        return float(
            max(squared_totals - 2 * mean * mixed + mean**2 * squares, 0) / weight**2 * count / (count - 1)
        )


def paired_margins(pairs: Pairs) -> dict[str, float | None]:
    """Half of the 95% interval for the difference in AUC, by DeLong's method, and in log loss.

    `pairs` is called twice: to count each model's scores, and then to place each row among them.
    """
    counts, loss = np.zeros((2, 2, _BINS)), _Spread()
    for pair in pairs():
        weights = _weights(pair[0])
        for own, sample in zip(counts, pair, strict=True):
            np.add.at(own.reshape(-1), sample.labels.astype(np.int64) * _BINS + _bins(sample), weights)
        difference = pair[1].log_losses() - pair[0].log_losses()
        loss.add(np.divide(difference, weights, out=difference, where=weights > 0), weights)
    with np.errstate(invalid="ignore"):
        below = (counts.cumsum(2) - counts / 2) / counts.sum(2, keepdims=True)
    classes = _Spread(), _Spread()
    for first, second in pairs():
        others, weights = 1 - first.labels, _weights(first)
        moves = below[1, others, _bins(second)] - below[0, others, _bins(first)]
        for label, spread in enumerate(classes):
            spread.add(moves, weights * (first.labels == label))
    variances = {"auc": sum(each.variance for each in classes), "log_loss": loss.variance}
    return {name: None if math.isnan(each) else _Z_95 * math.sqrt(each) for name, each in variances.items()}


def _weights(sample: Sample) -> Floats:
    return np.ones(len(sample)) if sample.weights is None else sample.weights


def _bins(sample: Sample) -> np.ndarray:
    return (np.abs(sample.scores).view(np.uint32) >> _DROPPED_BITS).astype(np.int64)
