"""The rows of one batch that a monitor counts, already checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Keeps the loss of a sure, wrong prediction finite.
_LEAST_PROBABILITY = float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Sample:
    labels: NDArray[np.uint8]  # 0 or 1
    predictions: NDArray[np.float32]  # in [0, 1]
    weights: Floats | None = None
    ids: NDArray[np.uint64] | None = None  # of users or sessions
    slices: Mapping[str, pa.DictionaryArray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    def clipped_predictions(self) -> Floats:
        return np.clip(self.predictions.astype(np.float64), _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def log_losses(self) -> Floats:
        """Each row's log loss, times its weight."""
        given_to_label = np.abs(self.clipped_predictions() - (1 - self.labels))
        return self.weighted(-np.log(given_to_label))
