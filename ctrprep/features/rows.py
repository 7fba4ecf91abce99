"""From a block's input fields to its checked and encoded rows, the same for all of EasyRec's formats."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns import strings
from ctrprep.columns.batch import Batch, Column
from ctrprep.columns.block import Block, ReadOptions
from ctrprep.columns.raw import GivenColumn
from ctrprep.columns.row_hashes import RowHasher
from ctrprep.columns.text import Text
from ctrprep.config.schema import Feature, FeatureType, FieldType, Schema
from ctrprep.errors import UsageError, suggest
from ctrprep.features import combined, dense, ids, nulls, sequences, targets
from ctrprep.features.fault_log import FaultLog
from ctrprep.features.field_plan import FieldPlan
from ctrprep.features.fields import Fields
from ctrprep.features.id_screen import IdScreen
from ctrprep.features.inputs import InputRows
from ctrprep.features.scales import Scale

Encoder = Callable[[Fields], Column]

_ID_ENCODERS = {
    FeatureType.ID: ids.encode_id,
    FeatureType.TAG: ids.encode_tags,
    FeatureType.COMBO: combined.encode_combo,
    FeatureType.LOOKUP: combined.encode_lookup,
    FeatureType.SEQUENCE: sequences.encode_id_sequence,
}
_NO_TEXT = Text.from_strings([])


class RowEncoder:
    """Encodes rows' input fields as features. It keeps no state between blocks, so threads share one."""

    def __init__(self, schema: Schema, options: ReadOptions) -> None:
        self._schema, self._options = schema, options
        self._plan = FieldPlan(schema)
        for name in options.raw_columns:
            if name not in self._plan.fields:
                raise UsageError(f"There is no input field {name!r}.", hint=suggest(name, self._plan.fields))
        self._encoders = dict(_encoders(schema))
        spared = (f for f in schema.features if options.faults_only and _is_faultless(f, schema))
        for name in {feature.name for feature in spared} - options.needed_features:
            del self._encoders[name]
        encoded = [feature for feature in schema.features if feature.name in self._encoders]
        self._groups = lru_cache(maxsize=8)(partial(_groups, encoded, self._plan))
        by_name = {f.name: f for f in schema.features if f.type == FeatureType.SEQUENCE}
        groups = ([by_name[name] for name in group if name in by_name] for group in schema.aligned_sequences)
        self._aligned = [group for group in groups if len(group) > 1]
        self._optional = targets.OptionalLabels(schema)
        self._screen = IdScreen(schema) if options.hash_rows else None  # that is, in a pass that judges

    def encode(self, rows: InputRows) -> Block:
        log = FaultLog(rows.row_lines, self._options, self._optional.held_faults)
        fields = Fields(self._plan, nulls.without_stand_ins(self._schema, rows), log)
        hasher = _row_hasher(fields, rows.row_lines) if self._options.hash_rows else None
        batch = Batch(self._columns(fields, hasher), fields.rows)
        for group in self._aligned:
            sequences.check_alignment(group, fields)
        spellings = self._screen.check(fields) if self._screen else {}
        raw = fields.raw_columns(self._options.raw_columns)
        given = {
            name: GivenColumn(fields.raw(name), fields.blank(name)) for name in self._options.given_columns
        }

        rejected, text = log.reject_lines(rows.faults, rows.lines), _NO_TEXT
        if len(rejected):
            text = rows.text_of(rejected) if rows.text_of else _rendered(fields, rows.row_lines, rejected)
            if len(kept := np.flatnonzero(log.kept)) < fields.rows:
                batch, raw = batch.take(kept), raw.take(kept)
                given = {name: column.take(kept) for name, column in given.items()}
                if hasher:
                    hasher.keep(log.kept)
        faults = (*rows.faults, *log.drain())
        block = Block(rows.lines, batch, rejected, text, faults, raw, fields.empty_counts(), hasher, given)
        if hasher:
            return replace(block, peek=fields.peek, id_spellings=spellings, list_fields=fields.lists)
        return replace(block, list_fields=fields.lists)

    def _columns(self, fields: Fields, hasher: RowHasher | None) -> dict[str, Column]:
        """The commonest features are encoded a group at a time, which leaves little to do under the GIL."""
        grouped: dict[str, Column] = {}
        hashed, scalars = self._groups(frozenset(fields.typed), fields.lists)
        for cells in hashed:
            assert fields.cells
            grouped |= cells.encode(
                fields.cells, fields.unit_lod, hasher, in_place=self._options.ids_in_place
            )
        for numbers in scalars:
            grouped |= numbers.encode(fields)
        columns = {name: grouped.get(name) or encode(fields) for name, encode in self._encoders.items()}
        columns |= self._optional.settled(targets.encode_labels(self._schema, fields), fields)
        if weight := self._schema.sample_weight:
            columns[weight] = targets.encode_weight(weight, fields)
        return columns


def _encoders(schema: Schema) -> Iterator[tuple[str, Encoder]]:
    for feature in schema.features:
        if feature.type == FeatureType.PASS_THROUGH:
            for index, name in enumerate(feature.inputs):
                yield (
                    f"{feature.name}_{index}" if index else feature.name,
                    partial(dense.encode_pass_through, name),
                )
        else:
            yield feature.name, _feature_encoder(feature, schema)


def _feature_encoder(feature: Feature, schema: Schema) -> Encoder:
    if feature.type == FeatureType.EXPR:
        return partial(dense.encode_expression, feature)
    if feature.type == FeatureType.RAW:
        return partial(dense.encode_raw, feature, Scale(feature))
    if feature.type == FeatureType.SEQUENCE and not sequences.holds_ids(feature):
        return partial(sequences.encode_raw_sequence, feature, Scale(feature))
    return partial(_ID_ENCODERS[feature.type], feature, ids.IdRule(feature, schema.layout))


def _is_faultless(feature: Feature, schema: Schema) -> bool:
    """Whether no cell can be wrong for the feature, since it only hashes them."""
    is_plain_tag = (
        feature.type == FeatureType.TAG and len(feature.inputs) == 1 and feature.kv_separator is None
    )
    has_single_inputs = schema.layout.traits.delimited and not any(feature.input_separators)
    is_plain_combo = feature.type == FeatureType.COMBO and has_single_inputs
    is_history = feature.type == FeatureType.SEQUENCE and sequences.holds_ids(feature)
    is_plain = feature.type == FeatureType.ID or is_plain_tag or is_plain_combo or is_history
    return feature.hash_buckets > 0 and is_plain


def _groups(
    features: list[Feature], plan: FieldPlan, typed: frozenset[str], lists: frozenset[str]
) -> tuple[list[ids.HashedCells], list[dense.RawScalars]]:
    hashed, scalars = defaultdict(list), defaultdict(list)
    for feature in features:
        kind = plan.fields[feature.inputs[0]].type
        if feature.inputs[0] in (typed if kind == FieldType.STRING else lists):
            continue
        if feature.type == FeatureType.ID and feature.hash_buckets and kind == FieldType.STRING:
            hashed[ids.id_dtype(feature.hash_buckets)].append(feature)
        elif feature.type == FeatureType.RAW and dense.is_scalar(feature) and kind != FieldType.STRING:
            scalars[kind].append(feature)
    return (
        [ids.HashedCells(features, plan) for features in hashed.values()],
        [dense.RawScalars(features, plan) for features in scalars.values()],
    )


def _row_hasher(fields: Fields, lines: NDArray[np.int64]) -> RowHasher:
    hasher, plan = RowHasher(lines), fields.plan
    for group in plan.groups:
        hasher.add_numbers(group.names, fields.tables[group.type])
    others = tuple(name for name in plan.fields if name not in plan.table_rows or fields.is_list(name))
    if fields.cells is not None:
        cells = {name: plan.columns[name] for name in others if name not in fields.typed}
        hasher.add_cells(fields.cells, cells)
    for name in others:
        if given := fields.typed.get(name):
            hasher.add_field(name, given.values, given.lod, given.missing)
    return hasher


def _rendered(fields: Fields, row_lines: NDArray[np.int64], lines: NDArray[np.int64]) -> Text:
    """Each line's values with tabs between them; nothing for a line that gave no row."""
    is_row = np.isin(lines, row_lines)
    rows = row_lines.searchsorted(lines[is_row])
    text = strings.join([fields.given_text(name, rows) for name in fields.plan.fields], b"\t")
    starts, ends = np.zeros((2, len(lines)), np.int32)
    starts[is_row], ends[is_row] = text.starts, text.ends
    return Text(text.data, starts, ends)
