"""The features that hold numbers: RawFeature, ExprFeature and PassThroughFeature."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns.batch import Column
from ctrprep.columns.text import Text
from ctrprep.config.schema import Feature, FieldType
from ctrprep.features import rules
from ctrprep.features.field_plan import FieldPlan
from ctrprep.features.fields import Fields
from ctrprep.features.items import Items
from ctrprep.features.scales import Floats, Scale, rescale_rows
from ctrprep.features.vectors import read_vectors

_POOLS: dict[str, tuple[np.ufunc, float]] = {  # with the value that each starts from
    "sum": (np.add, 0),
    "mean": (np.add, 0),
    "min": (np.minimum, np.inf),
    "max": (np.maximum, -np.inf),
}


def is_scalar(feature: Feature) -> bool:
    return feature.dim == 1 and not _is_pooled(feature)


def _is_pooled(feature: Feature) -> bool:
    return feature.step_separator is not None and feature.combiner is not None


def encode_raw(feature: Feature, scale: Scale, fields: Fields) -> Column:
    items = fields.items(feature.inputs[0], numeric=True)
    if _is_pooled(feature) and isinstance(items.values, Text):
        values = _pooled(
            feature, scale, fields, items if items.lods else items.split(feature.step_separator or "")
        )
    elif items.lods or feature.dim > 1:
        values = read_vectors(fields, items, feature.separator, scale, are_elements=bool(items.lods))
    else:
        values = fields.numbers(items, np.float32)[:, None]
        scale.check_range(fields, items, values[:, 0])
    return _raw_column(scale, fields, scale.scaled(values))


def _pooled(feature: Feature, scale: Scale, fields: Fields, steps: Items) -> Floats:
    vectors = read_vectors(fields, steps, feature.separator, scale)
    counts = np.diff(steps.lod)
    filled = counts > 0
    fields.report_rows(rules.vector_too_short(feature.dim), steps.field, ~filled)
    pooled = np.zeros((fields.rows, feature.dim), np.float32)
    pool, pooled[filled] = _POOLS.get(feature.combiner or "", _POOLS["sum"])
    # Unlike `reduceat`, this adds in TensorFlow's order.
    places = np.repeat(np.arange(pooled.size).reshape(pooled.shape), counts, axis=0)
    with np.errstate(all="ignore"):
        pool.at(pooled.reshape(-1), places.reshape(-1), vectors.reshape(-1))
    if feature.combiner == "mean":
        pooled[filled] /= counts[filled, None].astype(np.float32)
    _check_finite(fields, steps.field, pooled)
    return pooled


def _raw_column(scale: Scale, fields: Fields, values: Floats) -> Column:
    """Encode a raw feature from its scaled `[rows, dim]` values."""
    feature, dim = scale.feature, values.shape[1]
    if feature.normalizer is not None:
        values = _as_floats(feature.normalizer.evaluate({"x": values}), values.shape)
        _check_finite(fields, feature.inputs[0], values)
    if not len(scale.boundaries) and not feature.embedding_dim:
        return Column(values)
    positions, lod = fields.vector_layout(dim)
    if not len(scale.boundaries):
        return Column(positions, lod, values.reshape(-1))
    return Column(scale.buckets(values.reshape(-1)) + positions * (len(scale.boundaries) + 1), lod)


def _as_floats(computed: NDArray[Any], shape: tuple[int, ...]) -> Floats:
    with np.errstate(over="ignore"):
        return np.broadcast_to(computed, shape).astype(np.float32, order="C")


def _check_finite(fields: Fields, name: str, values: Floats) -> None:
    if not np.isfinite(values).all():
        fields.report_rows(rules.COMPUTED_NOT_FINITE, name, np.any(~np.isfinite(values), axis=1))


class RawScalars:
    """Encodes together the RawFeatures that take one number from a field of the same numeric type."""

    def __init__(self, features: Sequence[Feature], plan: FieldPlan) -> None:
        self.inputs = [feature.inputs[0] for feature in features]
        self._scales = [Scale(feature) for feature in features]
        self._ranges = np.array([scale.range for scale in self._scales])
        self._type: FieldType = plan.fields[self.inputs[0]].type
        self._rows = [plan.table_rows[name] for name in self.inputs]

    def encode(self, fields: Fields) -> dict[str, Column]:
        table, outside = rescale_rows(fields.tables[self._type], self._rows, self._ranges)
        for index in np.flatnonzero(outside) if fields.log.warns else ():
            items = fields.items(self.inputs[index])
            self._scales[index].check_range(fields, items, fields.numbers(items, np.float32))
        return {
            scale.feature.name: _raw_column(scale, fields, values)
            for scale, values in zip(self._scales, table[:, :, None], strict=True)
        }


def encode_expression(feature: Feature, fields: Fields) -> Column:
    assert feature.expression is not None
    inputs = {name: fields.numbers(fields.single(name), np.float64)[:, None] for name in feature.inputs}
    values = _as_floats(feature.expression.evaluate(inputs), (fields.rows, 1))
    _check_finite(fields, feature.inputs[0], values)
    return Column(values)


def encode_pass_through(name: str, fields: Fields) -> Column:
    """Numbers as they are; text as its bytes, since a batch holds only numbers."""
    if fields.plan.fields[name].type == FieldType.STRING:
        data, offsets = Items(name, fields.raw(name)).text().packed()
        return Column(data[: offsets[-1]].astype(np.int32), offsets.astype(np.int64))
    values: NDArray[Any] = fields.numbers(fields.single(name), fields.plan.batch_dtype(name))
    return Column(values[:, None])
