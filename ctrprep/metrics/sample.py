"""The rows of one batch that a monitor counts, already checked."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_STEP_ROWS = 1 << 16

# Keeps the loss of a sure, wrong prediction finite.
_LEAST_PROBABILITY = float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Sample:
    labels: NDArray[np.uint8]  # 0 or 1
    predictions: NDArray[np.float32]  # in [0, 1]
    scores: NDArray[np.float32]  # the predictions before any correction, whose rounding could tie them
    weights: Floats | None = None
    ids: NDArray[np.uint64] | None = None  # of users or sessions
    slices: Mapping[str, pa.DictionaryArray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    def steps(self) -> Iterator[tuple[slice, Floats | None]]:
        """Runs of rows that fit the CPU's cache, each with its weights."""
        for start in range(0, len(self), _STEP_ROWS):
            step = slice(start, start + _STEP_ROWS)
            yield step, None if self.weights is None else self.weights[step]

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def log_losses(self) -> Floats:
        """Each row's log loss, times its weight."""
        clipped = np.clip(self.predictions.astype(np.float64), _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        given_to_label = np.abs(clipped - (1 - self.labels))
        return self.weighted(-np.log(given_to_label))


def corrected(predictions: Floats, negative_sampling_rate: float) -> Floats:
    """What a model that saw only this share of the negatives would have predicted with all of them."""
    return predictions / (predictions + (1 - predictions) / negative_sampling_rate)
