"""The columns that a schema offers a model: each as the cells of the file, or as encoded for training."""

import re
from collections.abc import Sequence

import numpy as np

from ctrprep.config.schema import Feature, FeatureType, Schema
from ctrprep.data.batch import Batch
from ctrprep.data.kept import kept_name
from ctrprep.data.strings import split_any, split_on
from ctrprep.data.text import Text, offsets_of
from ctrprep.errors import UsageError
from ctrprep.model.manifest import ModelInput
from ctrprep.model.rows import Rows, as_strings
from ctrprep.model.sources import RowData, Source
from ctrprep.model.values import Array, Strings, as_tensor


class Columns:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._fields = {field.name: field for field in schema.fields}
        self._features = {feature.name: feature for feature in schema.features}
        self._slots = {slot.name: slot for slot in schema.slots}
        self._targets = {schema.sample_weight, *(label.name for label in schema.labels)}
        self.names = dict.fromkeys([*self._fields, *self._features, *self._slots])

    def find(self, name: str) -> str | None:
        """The column of that name. Exporters change letter case and punctuation, so those do not count."""
        if name in self.names:
            return name
        alike = [column for column in self.names if _plain(column) == _plain(name)]
        return alike[0] if len(alike) == 1 else None

    def may_be_sequence(self, name: str) -> bool:
        if name in self._slots:
            return not self._slots[name].dense
        return any(feature.type == FeatureType.SEQUENCE for feature in self._features_of(name))

    def joinable_fields(self) -> list[list[str]]:
        """What a model that takes whole rows may expect. EasyRec's default, the fields in use, comes first."""
        unused = self._fields.keys() - {name for feature in self._schema.features for name in feature.inputs}
        labels = {label.name for label in self._schema.labels}
        omissions = (unused, self._targets, labels, ())
        return [[name for name in self._fields if name not in omitted] for omitted in omissions]

    def kept_in(self, batch: Batch, fields: Sequence[str]) -> dict[str, Array]:
        names = {field: kept_name(field, {*self._features, *self._targets}) for field in fields}
        if missing := [field for field, name in names.items() if name not in batch]:
            raise UsageError(
                f"The model takes the raw cells of {', '.join(missing)}, and this batch has only features.",
                hint="Read it with `keep=binding.raw_columns`, or list those under `keep` in the job.",
            )
        return {field: batch[name].values[:, 0] for field, name in names.items()}

    def suiting(self, name: str, spec: ModelInput, *, split: bool) -> Source:
        """Cells or features, whichever the input takes. `split` says that it takes several values a row."""
        if name in self._slots:
            return self.encoded(name, unsigned=spec.dtype == "string" and not self._slots[name].dense)
        features = self._features_of(name)
        if not spec.raw and (suitable := [feature for feature in features if _suits(feature, spec)]):
            return self.encoded(suitable[0].name)
        return self.cells(name, split=split)

    def encoded(self, name: str, *, unsigned: bool = False) -> Source:
        name = self._encoded_name(name)

        def read(data: RowData) -> Rows:
            column = data.batch[name]
            return Rows.of(column, column.values.astype(np.uint64) if unsigned else column.values)

        return Source(f"the {'slot' if name in self._slots else 'feature'} {name}", read)

    def weights(self, name: str) -> Source:
        name = self._encoded_name(name)

        def read(data: RowData) -> Rows:
            column = data.batch[name]
            ones = np.ones(column.values.shape, np.float32)
            return Rows.of(column, ones if column.weights is None else column.weights)

        return Source(f"the weights of {name}", read)

    def cells(self, name: str, *, split: bool) -> Source:
        """A slot, or a feature that is made of several fields, has no cells of its own."""
        fields = (name,) if name in self._fields else _own_fields(self._features.get(name))
        if not fields:
            return self.encoded(name)
        field = fields[0]
        feature = next(filter(_is_multi_valued, self._features_of(name)), None) if split else None

        def read(data: RowData) -> Rows:
            cells = as_tensor(data.cells[field])
            return _split(as_strings(cells).text, feature) if feature else Rows(cells)

        return Source(f"the {'split ' if feature else ''}cells of {field}", read, (field,))

    def _features_of(self, name: str) -> list[Feature]:
        """The feature of that name, then those that are made from the field of that name."""
        named = [self._features[name]] if name in self._features else []
        return named + [feature for feature in self._schema.features if name in _own_fields(feature)]

    def _encoded_name(self, name: str) -> str:
        features = self._features_of(name)
        if not features and name not in self._slots:
            raise UsageError(f"No feature is made from the field {name!r}, so it has only cells.")
        return features[0].name if features else name


def _plain(name: str) -> str:
    return re.sub(r"\W", "_", name.casefold())


def _own_fields(feature: Feature | None) -> tuple[str, ...]:
    """Its one field, or a tag feature's fields of tags and of weights."""
    return feature.inputs if feature and (len(feature.inputs) == 1 or feature.type == FeatureType.TAG) else ()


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
    separator = feature.separator.encode(errors="surrogateescape")
    if feature.type == FeatureType.SEQUENCE:
        # An empty cell is no step here, since padding stands for it.
        pieces, splits = split_on(cells, separator)
        steps = np.where(cells.sizes > 0, np.diff(splits), 0)
        pieces, levels = pieces.take(np.repeat(cells.sizes > 0, np.diff(splits))), [offsets_of(steps)]
        if feature.step_separator:
            pieces, inner = split_any(pieces, feature.step_separator.encode(errors="surrogateescape"))
            levels.append(inner)
    else:
        pieces, splits = split_any(cells, separator)
        levels = [splits]
    if feature.kv_separator:
        parts, bounds = split_any(
            pieces, feature.kv_separator.encode(errors="surrogateescape"), skip_empty=False
        )
        pieces = parts.take(bounds[:-1])
    return Rows(Strings.from_text(pieces), tuple(levels))
