"""The columns that a schema offers a model: each as the cells of the file, or as encoded for training."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ctrprep.config.schema import Feature, FeatureType, Schema
from ctrprep.data.block import Block
from ctrprep.data.strings import split_any, split_on
from ctrprep.data.text import Text, offsets_of
from ctrprep.errors import UsageError
from ctrprep.model.manifest import ModelInput
from ctrprep.model.rows import Rows, as_strings
from ctrprep.model.values import Strings, as_tensor


@dataclass(frozen=True)
class Source:
    """One way to read one column from a block."""

    description: str
    read: Callable[[Block], Rows]
    raw_columns: tuple[str, ...] = ()
    finished: bool = False  # it gives a tensor that is not to be padded into rows


class Columns:
    def __init__(self, schema: Schema) -> None:
        self._fields = dict.fromkeys(field.name for field in schema.fields)
        self._features = {feature.name: feature for feature in schema.features}
        self._slots = {slot.name: slot for slot in schema.slots}
        self._all_features = schema.features
        self.names = list({**self._fields, **self._features, **self._slots})

    def find(self, name: str) -> str | None:
        """The column of that name. Exporters change letter case and punctuation, so those do not count."""
        if name in self.names:
            return name
        alike = [column for column in self.names if _plain(column) == _plain(name)]
        return alike[0] if len(alike) == 1 else None

    def is_sequence(self, name: str) -> bool:
        return any(feature.type == FeatureType.SEQUENCE for feature in self._features_of(name))

    def source(self, name: str, spec: ModelInput, *, split: bool) -> Source:
        """Cells or features, whichever the input takes. `split` says that it takes several values a row."""
        features = self._features_of(name)
        suitable = [feature for feature in features if _suits(feature, spec)]
        if name in self._slots or (suitable and not spec.raw):
            return self.encoded(suitable[0].name if suitable else name, as_text=spec.dtype == "string")
        if name not in self._fields and len(features[0].inputs) > 1 and features[0].type != FeatureType.TAG:
            return self.encoded(name)
        return self.cells(name, split=split)

    def encoded(self, name: str, *, as_text: bool = False) -> Source:
        name = self._encoded_name(name)
        unsigned = as_text and name in self._slots and not self._slots[name].dense

        def read(block: Block) -> Rows:
            rows = Rows.of(block.batch[name])
            return Rows(block.batch[name].values.astype(np.uint64), rows.levels) if unsigned else rows

        return Source(f"the {'slot' if name in self._slots else 'feature'} {name}", read)

    def weights(self, name: str) -> Source:
        name = self._encoded_name(name)

        def read(block: Block) -> Rows:
            column = block.batch[name]
            weights = np.ones(len(column.values), np.float32) if column.weights is None else column.weights
            return Rows(weights, Rows.of(column).levels)

        return Source(f"the weights of {name}", read)

    def cells(self, name: str, *, split: bool) -> Source:
        if name in self._slots:
            return self.encoded(name)
        field = name if name in self._fields else self._features[name].inputs[0]
        feature = next(filter(_is_multi_valued, self._features_of(name)), None) if split else None

        def read(block: Block) -> Rows:
            cells = as_tensor(block.raw[field])
            return _split(as_strings(cells).text, feature) if feature else Rows(cells)

        return Source(f"the {'values in the ' if feature else ''}cells of {field}", read, (field,))

    def _features_of(self, name: str) -> list[Feature]:
        """The feature of that name, then those that are made from the field of that name."""
        named = [self._features[name]] if name in self._features else []
        return named + [feature for feature in self._all_features if name in _own_fields(feature)]

    def _encoded_name(self, name: str) -> str:
        features = self._features_of(name)
        if not features and name not in self._slots:
            raise UsageError(f"No feature is made from the field {name!r}, so it has no encoded form.")
        return features[0].name if features else name


def _plain(name: str) -> str:
    return re.sub(r"\W", "_", name.casefold())


def _own_fields(feature: Feature) -> tuple[str, ...]:
    return feature.inputs if len(feature.inputs) == 1 or feature.type == FeatureType.TAG else ()


def _is_multi_valued(feature: Feature) -> bool:
    return feature.type in (FeatureType.TAG, FeatureType.SEQUENCE) or feature.dim > 1


def _suits(feature: Feature, spec: ModelInput) -> bool:
    """Whether the feature gives ids to an input that takes ids, or values to one that takes values."""
    kind = feature.item_type if feature.type == FeatureType.SEQUENCE else feature.type
    gives_values = kind in (FeatureType.RAW, FeatureType.EXPR) and not feature.boundaries
    gives_values &= not (feature.num_buckets > 1 and feature.max_value > feature.min_value)
    takes_values = spec.dtype.startswith("float") and spec.id_limit is None
    return kind != FeatureType.PASS_THROUGH and gives_values == takes_values


def _split(cells: Text, feature: Feature) -> Rows:
    separator = feature.separator.encode()
    if feature.type == FeatureType.SEQUENCE:
        # An empty cell is no step here, since padding stands for it.
        pieces, splits = split_on(cells, separator)
        steps = np.where(cells.sizes > 0, np.diff(splits), 0)
        pieces, levels = pieces.take(np.repeat(cells.sizes > 0, np.diff(splits))), [offsets_of(steps)]
        if feature.step_separator:
            pieces, inner = split_any(pieces, feature.step_separator.encode())
            levels.append(inner)
    else:
        pieces, splits = split_any(cells, separator)
        levels = [splits]
    if feature.kv_separator:
        parts, bounds = split_any(pieces, feature.kv_separator.encode(), skip_empty=False)
        pieces = parts.take(bounds[:-1])
    return Rows(Strings.from_text(pieces), tuple(levels))
