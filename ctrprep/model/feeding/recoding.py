"""Gives a model the encoding that it was trained on, where a day has another."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ctrprep.columns.batch import Batch, Column
from ctrprep.columns.block import ReadOptions
from ctrprep.columns.faults import Effect
from ctrprep.columns.text import Text
from ctrprep.config.outline import is_whole
from ctrprep.config.schema import Feature, FeatureType, Field, FieldType, Label, Schema
from ctrprep.errors import DataError, ModelError
from ctrprep.features.field_plan import DTYPES
from ctrprep.features.inputs import InputRows, Values
from ctrprep.features.items import Items, convert, emptied
from ctrprep.features.nulls import takes_null_as_empty
from ctrprep.features.rows import RowEncoder
from ctrprep.formats.by_name import empty_values
from ctrprep.model.encoding import Encoding, with_meaning
from ctrprep.model.feeding.offered import find_column
from ctrprep.model.prelude.values import Strings, as_tensor
from ctrprep.scan.kept import RowData, kept_name


class FieldEncoder:
    """Makes some features and cells of a schema from raw fields. A row that it cannot encode is an error."""

    def __init__(self, schema: Schema, features: Collection[str], cells: Collection[str]) -> None:
        chosen = tuple(each for each in schema.features if each.name in features)
        for feature in chosen:
            if not is_whole(feature):
                raise ModelError(
                    f"The model does not hold the function or vocabulary that made {feature.name!r} for it.",
                    hint="Bind it to the schema that it was trained with, or call `model.adapt(day)`.",
                    column=feature.name,
                )
        needed = {*cells, *(name for feature in chosen for name in feature.inputs)}
        fields = tuple(each for each in schema.fields if each.name in needed)
        self.fields = tuple(each.name for each in fields)
        # The other features stay, since they say how lists are joined into cells.
        readers = tuple(
            each for each in schema.features if each.name not in features and each.inputs[0] in cells
        )
        spared = tuple(
            replace(each, type=FeatureType.ID, hash_buckets=1, inputs=each.inputs[:1]) for each in readers
        )
        options = ReadOptions(
            tuple(cells), warns=False, faults_only=True, needed_features=frozenset(features)
        )
        self._encoder = RowEncoder(Schema(schema.layout, (), fields, (*chosen, *spared)), options)
        is_plain = not (chosen or takes_null_as_empty(schema)) and not any(
            each.spelling or each.ignored or each.type == FieldType.BOOL for each in fields
        )
        self._plain_fields = fields if is_plain else ()

    def encode(self, values: Mapping[str, Values], rows: int) -> RowData:
        cells = {each.name: _clean_cells(each, values[each.name]) for each in self._plain_fields}
        if cells and not any(each is None for each in cells.values()):
            return RowData(Batch({}, rows), cells)
        block = self._encoder.encode(InputRows(values, rows, np.arange(rows)))
        if faults := [each for each in block.faults if each.rule.effect == Effect.REJECT]:
            first = min(faults, key=lambda each: each.lines[0])
            message = f"The model cannot take {first.values[0]!r} in {first.column!r}. {first.rule.message}"
            error = DataError(message, hint=first.rule.hint, column=first.column)
            error.row = int(first.lines[0])
            raise error
        return RowData(block.batch, block.raw)


def _clean_cells(field: Field, given: Values) -> Any:
    """The field's cells if there is nothing to fill in, parse or report, else None.

    On a request's few rows, the encoder would take longer than the model.
    """
    values = given.values
    if given.lod is not None or isinstance(values, Text) != (field.type == FieldType.STRING):
        return None
    if isinstance(values, Text):
        text = values if given.missing is None else emptied(values, given.missing)
        return None if field.default and not text.sizes.all() else text
    numbers, statuses = convert(values, DTYPES[field.type])
    return numbers if given.missing is None and not np.count_nonzero(statuses) else None


class Comparison:
    """A day's columns as a model knows them. `schema` is what the model's inputs are bound to."""

    def __init__(self, trained: Encoding | None, day: Encoding, named: str) -> None:
        """Compare two encodings. A column that is new to the model counts only if it occurs in `named`."""
        self.day = self.schema = day.schema
        self.differing, self.dropped = set[str](), set[str]()
        if trained is None or not (trained.schema.features and day.schema.features):
            return
        trained = renamed_like(trained, day.schema)
        theirs, known = day.features, trained.features
        self.dropped = set(trained.dropped)
        self.differing = known.keys() - trained.alike_in(day) | self.dropped
        features = [self._as_written(each, theirs.get(name)) for name, each in known.items()]
        fields = {each.name: each for each in trained.schema.fields}
        logged = {each.name: each for each in day.schema.fields}
        new_fields = [name for name in logged if name not in fields and name in named]
        for name, each in theirs.items():
            if name not in known and (name in named or any(field in new_fields for field in each.inputs)):
                features.append(each)
        read = [name for each in features for name in each.inputs]
        names = dict.fromkeys(
            [*(name for name in fields if name in logged or name in read), *new_fields, *read]
        )
        self.schema = replace(
            trained.schema,
            layout=day.schema.layout,
            fields=tuple(logged.get(name) or fields[name] for name in names),
            features=tuple(features),
        )

    def _as_written(self, known: Feature, today: Feature | None) -> Feature:
        """The model's feature, with today's fields and separators where the day still has it."""
        if today and (
            known.name not in self.differing or (today.type, today.inputs) == (known.type, known.inputs)
        ):
            return with_meaning(today, known)
        return known


class Recoder:
    """Completes a day's rows with the `features` and `cells` that a model reads and the day has otherwise."""

    def __init__(self, compared: Comparison, features: Collection[str], cells: Collection[str]) -> None:
        self._day, self._schema = compared.day, compared.schema
        every = self._schema.features
        in_use = {name for each in every if each.name not in compared.dropped for name in each.inputs}
        unused = {name for each in every if each.name in compared.dropped for name in each.inputs} - in_use
        self._empty_cells = [name for name in cells if name in unused]
        self._empty_features = compared.dropped.intersection(features)
        self._recoded = [
            each
            for each in every
            if each.name in compared.differing - compared.dropped and each.name in features
        ]
        self._inputs = tuple(dict.fromkeys(name for each in self._recoded for name in each.inputs))
        self._stored = {self._day.sample_weight or "", *_names(self._day.features), *_names(self._day.labels)}
        self.recoded = tuple(each.name for each in self._recoded)
        self.features = frozenset(features) - compared.differing  # that are taken as the day has them
        logged = {each.name for each in self._day.fields}
        for name in self.fields_for(cells) if compared.schema is not compared.day else ():
            if name not in logged:
                raise ModelError(
                    f"The model was trained on the field {name!r}, which the schema no longer has.",
                    hint="After `model.adapt(day)`, it is read as empty. A renamed one needs `bind`.",
                    column=name,
                )
        plain = tuple(replace(each, spelling=None) for each in self._schema.fields)  # as kept cells are spelt
        self._encoder = FieldEncoder(replace(self._schema, fields=plain), self.recoded, ())

    def fields_for(self, cells: Collection[str]) -> tuple[str, ...]:
        """The fields that a day must hold unencoded, for a model that takes these `cells`."""
        return tuple(name for name in dict.fromkeys([*cells, *self._inputs]) if name not in self._empty_cells)

    def kept_in(self, batch: Batch, fields: Collection[str]) -> RowData:
        names = {field: kept_name(field, self._stored) for field in fields}
        return RowData(
            batch, {field: batch[name].values[:, 0] for field, name in names.items() if name in batch}
        )

    def complete(self, data: RowData) -> RowData:
        rows, parts = len(data.batch), [data]
        if self._recoded:
            parts.append(self._recode(data))
        if self._empty_cells or self._empty_features:
            parts.append(self._empty.encode(dict.fromkeys(self._empty.fields, empty_values(rows)), rows))
        if len(parts) == 1:
            return data
        columns = {name: column for part in parts for name, column in part.batch.columns.items()}
        return RowData(Batch(columns, rows), {name: x for part in parts for name, x in part.cells.items()})

    @cached_property
    def _empty(self) -> FieldEncoder:
        return FieldEncoder(self._schema, self._empty_features, self._empty_cells)

    def _recode(self, data: RowData) -> RowData:
        values = {}
        for name in self._inputs:
            cells = as_tensor(data.cells[name])
            values[name] = (
                self._unjoined(name, cells.text, data.batch) if isinstance(cells, Strings) else Values(cells)
            )
        return self._encoder.encode(values, len(data.batch))

    def _unjoined(self, name: str, cells: Text, batch: Batch) -> Values:
        """A day keeps a list as one cell, joined by its feature's separator."""
        if not self._day.layout.may_hold_lists(name):
            return Values(cells)
        [field] = [each for each in self._day.fields if each.name == name]
        feature = next((each for each in self._day.features if name in each.inputs), None)
        known = next(each for each in self._recoded if name in each.inputs)
        separator = feature.separator if feature else "|"
        items = Items(name, cells).split(separator, whole=True)
        items = items.keep(np.repeat(cells.sizes > 0, np.diff(items.lod)))
        column = batch.columns.get(feature.name) if feature else None
        is_list = field.type != FieldType.STRING or _was_list(known, column, items, separator)
        return Values(items.values, items.lod) if is_list else Values(cells)


def _was_list(feature: Feature, column: Column | None, items: Items, separator: str) -> bool:
    """Whether the cells of a STRING field were lists. The day's own ids show it where it matters."""
    if column is not None and column.lod is not None:
        counts = np.diff(column.lod)
        if feature.type == FeatureType.ID:
            return bool((counts > 1).any())
        return feature.type == FeatureType.SEQUENCE and bool((counts == 0).any())
    is_multiple = feature.type in (FeatureType.TAG, FeatureType.SEQUENCE)
    return is_multiple and (separator == feature.separator or bool((np.diff(items.lod) > 1).any()))


def _names(columns: Iterable[Field | Feature | Label]) -> list[str]:
    return [each.name for each in columns]


def renamed_like(trained: Encoding, day: Schema) -> Encoding:
    """The encoding with the day's names for columns that differ from them only in case or punctuation."""
    names = dict.fromkeys([*_names(day.fields), *_names(day.features)])
    own = {*_names(trained.schema.fields), *trained.features}
    others = [name for name in names if name not in own]
    alike = {name: name if name in names else find_column(name, others) or name for name in own}
    fields = tuple(replace(each, name=alike[each.name]) for each in trained.schema.fields)
    features = tuple(
        replace(each, name=alike[each.name], inputs=tuple(alike[name] for name in each.inputs))
        for each in trained.schema.features
    )
    digests = {alike.get(name, name): digest for name, digest in trained.digests.items()}
    dropped, joined = (frozenset(alike[name] for name in each) for each in (trained.dropped, trained.joined))
    return Encoding(replace(trained.schema, fields=fields, features=features), digests, dropped, joined)
