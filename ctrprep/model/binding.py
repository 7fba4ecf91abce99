"""Binds the columns of a schema to the inputs of a model: by name, or as the overrides say.

A reference is a column's name, alone or followed by one of the forms below, as in `tags/weights`.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ctrprep.config.schema import Schema
from ctrprep.data.block import Block
from ctrprep.data.strings import join, split_on
from ctrprep.errors import DataError, ModelError, UsageError, suggest
from ctrprep.model.columns import Columns, Source
from ctrprep.model.examples import serialize_examples
from ctrprep.model.feed import conform
from ctrprep.model.host import run_op
from ctrprep.model.host.ragged import sparse_layout
from ctrprep.model.manifest import ModelInput
from ctrprep.model.rows import Rows, as_strings
from ctrprep.model.values import Strings, Tensor, as_tensor, reshaped

Overrides = Mapping[str, str | Sequence[str]]

# The parts of a ragged column, for inputs that take it apart.
_PARTS: dict[str, Callable[[Rows], Tensor]] = {
    "values": lambda rows: rows.flat()[0],
    "ids": lambda rows: rows.flat()[0],
    "lens": lambda rows: rows.lengths(),
    "row_splits": lambda rows: rows.flat()[1],
    "indices": lambda rows: sparse_layout(rows.flat()[1])[0],
    "dense_shape": lambda rows: sparse_layout(rows.flat()[1])[1],
}
FORMS = ("cells", "encoded", "weights", *_PARTS)
_SPELLINGS = {"len": "lens", "length": "lens", "lengths": "lens", "weight": "weights", "w": "weights"}
_WITH_FORM = re.compile(rf"(.+?)[/_]({'|'.join([*FORMS, *_SPELLINGS])})")
_LENGTH = re.compile(r"(.*_)?len(gth)?s?", re.IGNORECASE)


@dataclass(frozen=True)
class Binding:
    inputs: tuple[ModelInput, ...]
    sources: Mapping[str, Source]  # by input name

    @property
    def raw_columns(self) -> tuple[str, ...]:
        """The fields that blocks must hold unencoded."""
        return _raw_columns(list(self.sources.values()))

    def describe(self) -> dict[str, str]:
        return {name: source.description for name, source in self.sources.items()}

    def feed(self, block: Block) -> dict[str, Tensor]:
        return {spec.name: conform(spec, _read(self.sources[spec.name], spec, block)) for spec in self.inputs}


def bind(inputs: Sequence[ModelInput], schema: Schema, overrides: Overrides | None = None) -> Binding:
    """`overrides` maps inputs, or the features of serialised Examples, to one reference or to several."""
    return Binding(tuple(inputs), _Binder(schema, inputs, overrides or {}).bind_all())


def _read(source: Source, spec: ModelInput, block: Block) -> Tensor:
    try:
        rows = source.read(block).converted(spec)
        return rows.values if source.finished else rows.padded(spec)
    except DataError:
        raise
    except ValueError as error:
        raise DataError(
            f"The input {spec.name!r} ({spec}) cannot take {source.description}: {error}.",
            hint="Bind it to another column, or to another form of this one.",
            column=spec.name,
        ) from error


def _raw_columns(sources: Sequence[Source]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for source in sources for name in source.raw_columns))


class _Binder:
    def __init__(self, schema: Schema, inputs: Sequence[ModelInput], overrides: Overrides) -> None:
        self._schema = schema
        self._columns = Columns(schema)
        self._inputs = inputs
        self._overrides = overrides
        self._leaves = [leaf for spec in inputs for leaf in spec.example_features or [spec]]

    def bind_all(self) -> dict[str, Source]:
        names = [spec.name for spec in self._leaves]
        for name in self._overrides:
            if name not in names:
                raise UsageError(f"The model has no input {name!r} to bind.", hint=suggest(name, names))
        leaves = {spec.name: source for spec in self._leaves if (source := self._bind(spec))}
        if unfed := [spec for spec in self._leaves if spec.name not in leaves]:
            raise ModelError(
                f"No column feeds the model's input {', '.join(f'{spec.name!r} ({spec})' for spec in unfed)}.",
                hint=f"Bind it with `--bind INPUT=COLUMN`, or in the job. The columns are: {', '.join(self._columns.names)}.",
            )
        return {
            spec.name: _examples(spec, leaves) if spec.example_features else leaves[spec.name]
            for spec in self._inputs
        }

    def _bind(self, spec: ModelInput) -> Source | None:
        if spec.name not in self._overrides:
            return self._resolve(spec.name, spec) or self._whole_row(spec) or self._shared_length(spec)
        references = self._references(spec)
        if len(references) == 1:
            return self._require(references[0], spec)
        part = replace(spec, shape=(None,) if spec.joined_cells else (None, None), joined_cells=0)
        parts = [self._require(reference, part) for reference in references]
        return _joined(spec, parts) if spec.joined_cells else _side_by_side(part, parts)

    def _references(self, spec: ModelInput) -> list[str]:
        override = self._overrides.get(spec.name, spec.name)
        if not isinstance(override, str):
            return list(override)
        return (
            [override] if override in self._columns.names else [part.strip() for part in override.split(",")]
        )

    def _require(self, reference: str, spec: ModelInput) -> Source:
        if source := self._resolve(reference, spec):
            return source
        raise UsageError(
            f"The input {spec.name!r} is bound to {reference!r}, which is neither a column nor a form of one.",
            hint=f"{suggest(reference, self._columns.names)} The forms are: {', '.join(FORMS)}.",
        )

    def _resolve(self, reference: str, spec: ModelInput) -> Source | None:
        split = spec.shape is None or any(size != 1 for size in spec.shape[1:])
        if column := self._columns.find(reference):
            return self._columns.source(column, spec, split=split)
        match = _WITH_FORM.fullmatch(reference)
        if not match or not (column := self._columns.find(match[1])):
            return None
        form = _SPELLINGS.get(match[2], match[2])
        if form == "cells":
            return self._columns.cells(column, split=split)
        if form in ("encoded", "weights"):
            return self._columns.encoded(column) if form == "encoded" else self._columns.weights(column)
        return self._part(column, form, spec)

    def _part(self, column: str, form: str, spec: ModelInput) -> Source:
        """Lengths and indices describe the values as the model's other input gets them."""
        owner = spec if form in ("values", "ids") else self._taker_of(column) or replace(spec, raw=False)
        whole = self._columns.source(column, owner, split=True)
        limit = owner.shape[1] if form == "lens" and owner.shape and len(owner.shape) > 1 else None

        def read(block: Block) -> Rows:
            part = _PARTS[form](whole.read(block))
            return Rows(np.minimum(part, limit) if limit and owner is not spec else part)

        return Source(f"the {form} of {whole.description}", read, whole.raw_columns, finished=True)

    def _taker_of(self, column: str) -> ModelInput | None:
        """The input that gets the column's values."""
        for spec in self._leaves:
            reference = self._references(spec)[0]
            stem = re.sub(r"[/_](values|ids|cells|encoded)$", "", reference)
            if column in (self._columns.find(reference), self._columns.find(stem)):
                return spec
        return None

    def _shared_length(self, spec: ModelInput) -> Source | None:
        """An input such as `seq_length` gets the length that the model's sequences have in common."""
        if not _LENGTH.fullmatch(spec.name):
            return None
        takers = {column: self._taker_of(column) for column in self._columns.names}
        padded = [
            name
            for name, taker in takers.items()
            if taker and taker.shape and taker.shape[1:2] not in ((), (1,))
        ]
        sequences = [name for name in padded if self._columns.is_sequence(name)]
        names = sequences or [name for name in padded if not takers[name].dtype.startswith("float")]
        lengths = [self._part(name, "lens", spec) for name in names]

        def read(block: Block) -> Rows:
            first, *others = (source.read(block) for source in lengths)
            if any((other.values != first.values).any() for other in others):
                raise ValueError("they differ in length")
            return first

        description = f"the lengths of {' and '.join(names)}"
        return Source(description, read, _raw_columns(lengths), finished=True) if names else None

    def _whole_row(self, spec: ModelInput) -> Source | None:
        """EasyRec joins the fields that its features use or, if told not to filter, all but the labels."""
        schema = self._schema
        fields = [field.name for field in schema.fields]
        targets = {label.name for label in schema.labels}
        used = {name for feature in schema.features for name in feature.inputs}
        for left_out in (set(fields) - used, {*targets, schema.sample_weight}, targets, set()):
            names = [name for name in fields if name not in left_out]
            if 0 < spec.joined_cells == len(names):
                return _joined(spec, [self._columns.cells(name, split=False) for name in names])
        return None


def _joined(spec: ModelInput, parts: list[Source]) -> Source:
    separator = spec.joined_by.encode(errors="surrogateescape")

    def read(block: Block) -> Rows:
        lines = join([as_strings(part.read(block).values).text for part in parts], separator)
        if (np.diff(split_on(lines, separator)[1]) != spec.joined_cells).any():
            raise ValueError(f"it takes {spec.joined_cells} cells, none of which may hold {spec.joined_by!r}")
        return Rows(Strings.from_text(lines))

    return Source(f"{len(parts)} cells joined by {spec.joined_by!r}", read, _raw_columns(parts))


def _side_by_side(spec: ModelInput, parts: list[Source]) -> Source:
    def read(block: Block) -> Rows:
        matrices = [reshaped(_read(part, spec, block), (block.batch.rows, -1)) for part in parts]
        return Rows(as_tensor(run_op("ConcatV2", [*matrices, np.array(1)], {})[0]))

    return Source(", ".join(part.description for part in parts), read, _raw_columns(parts))


def _examples(spec: ModelInput, leaves: Mapping[str, Source]) -> Source:
    def read_feature(feature: ModelInput, block: Block) -> Rows:
        source = leaves[feature.name]
        if feature.shape is not None and None not in feature.shape[1:]:
            return Rows(conform(feature, _read(source, feature, block)))
        rows = source.read(block)
        rows = (rows if rows.levels else rows.without_empty_strings()).converted(feature)
        values, splits = rows.flat()
        return Rows(conform(replace(feature, shape=None), values), (splits,))

    def read(block: Block) -> Rows:
        return Rows(
            serialize_examples({each.name: read_feature(each, block) for each in spec.example_features})
        )

    sources = [leaves[feature.name] for feature in spec.example_features]
    description = f"Examples of {', '.join(source.description for source in sources)}"
    return Source(description, read, _raw_columns(sources))
