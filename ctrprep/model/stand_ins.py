"""Feeds a feature's ids in place of its cells, where the graph would only turn the cells into those ids."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ctrprep.columns.batch import Column
from ctrprep.columns.text import Text
from ctrprep.config.schema import Feature, FeatureType, FieldType
from ctrprep.features.dense import is_scalar
from ctrprep.features.scales import Scale
from ctrprep.model.inputs import HASH, readers_of
from ctrprep.model.manifest import ModelInput
from ctrprep.model.prelude import Prelude
from ctrprep.model.values import Strings, Tensor

# The fields whose cells reach an input of each type unchanged.
_FIELD_TYPES = {
    "string": (FieldType.STRING, FieldType.INT32, FieldType.INT64),
    "int64": (FieldType.INT32, FieldType.INT64),
    "float32": (FieldType.FLOAT, FieldType.DOUBLE, FieldType.INT32),
}


@dataclass(frozen=True)
class HashedIds:
    """An input's cells, already hashed. A string holds its id as 8 bytes, and stays empty if it was."""

    cells: Tensor
    buckets: int


def encodes_alike(feature: Feature, field_type: FieldType, spec: ModelInput) -> bool:
    if field_type not in _FIELD_TYPES.get(spec.dtype, ()):
        return False
    if feature.type == FeatureType.ID:
        return 0 < feature.hash_buckets == spec.hash_buckets
    is_unscaled = feature.max_value <= feature.min_value and feature.normalizer is None
    is_plain = feature.type == FeatureType.RAW and is_scalar(feature) and is_unscaled
    return is_plain and bool(spec.boundaries) and tuple(Scale(feature).boundaries.tolist()) == spec.boundaries


def cells_for(ids: Column, spec: ModelInput) -> Tensor:
    if spec.boundaries:  # any number in the bucket will do
        return np.array([np.finfo(np.float32).min, *spec.boundaries], np.float32).take(ids.values)
    values = ids.values.astype(np.int64)
    if spec.dtype != "string":
        return values
    assert ids.lod is not None
    return Strings.from_text(Text.from_offsets(values.tobytes(), 8 * ids.lod))


def without_hashing(prelude: Prelude, dtypes: Mapping[str, str]) -> Prelude:
    """For `HashedIds` in these inputs: the steps that would hash them only read them."""
    changed = {
        id(step): replace(step, attrs={**step.attrs, "is_hashed": True})
        if dtype == "string"
        else replace(step, op="StringToNumber", attrs={"out_type": "int64"})
        for name, dtype in dtypes.items()
        for step in readers_of(name, prelude)
        if step.op == HASH
    }
    return replace(prelude, steps=tuple(changed.get(id(step), step) for step in prelude.steps))
