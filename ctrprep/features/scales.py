"""What becomes of a raw number: min/max scaling, the normalizer, and buckets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns.kernels.tables import rescale
from ctrprep.config.schema import Feature, FeatureType
from ctrprep.features import rules
from ctrprep.features.fields import Fields
from ctrprep.features.items import Items

Floats = NDArray[np.float32]

_LARGEST = float(np.finfo(np.float32).max)


class Scale:
    def __init__(self, feature: Feature) -> None:
        self.feature = feature
        has_range = feature.max_value > feature.min_value
        even_buckets = feature.num_buckets if has_range and feature.num_buckets > 1 else 0
        self._scales = has_range and (feature.type == FeatureType.RAW or even_buckets > 0)
        with np.errstate(all="ignore"):
            self.boundaries = np.array(
                feature.boundaries or np.arange(even_buckets) / even_buckets, np.float32
            )
            # TensorFlow's optimiser turns the division into this product, whose last digit may differ.
            factor = np.float32(1) / np.float32(feature.max_value - feature.min_value)
            ranged = [feature.min_value, factor, feature.min_value, feature.max_value]
            self.range = np.array(ranged if self._scales else [0, 1, -_LARGEST, _LARGEST], np.float32)

    def check_range(self, fields: Fields, items: Items, numbers: Floats) -> None:
        if self._scales and fields.log.warns:
            outside = (numbers < self.range[2]) | (numbers > self.range[3])
            fields.report_given(
                rules.out_of_range(self.feature.min_value, self.feature.max_value), items, outside
            )

    def scaled(self, numbers: Floats) -> Floats:
        values, _ = rescale_rows(numbers.reshape(1, -1), [0], self.range.reshape(1, -1))
        return values.reshape(numbers.shape)

    def buckets(self, values: Floats) -> NDArray[np.int32]:
        """How many boundaries lie at or below each value. NaN lies above them all."""
        return self.boundaries.searchsorted(values, "right").astype(np.int32)


def rescale_rows(
    table: NDArray[Any], rows: Sequence[int], ranges: Floats
) -> tuple[Floats, NDArray[np.int64]]:
    """The table's rows, each scaled by its range, and how many of each one's values lie outside that."""
    values, outside = np.empty((len(rows), table.shape[1]), np.float32), np.empty(len(rows), np.int64)
    rescale(table, np.array(rows, np.int64), ranges, values, outside)
    return values, outside
