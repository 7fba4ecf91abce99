"""How each kind of column lies in a prepared file. docs/prepared-data.md describes the format."""

from collections.abc import Collection, Container, Iterable, Iterator
from enum import StrEnum
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ctrprep.columns.arrow_arrays import items_of, nulls_of, numbers_of, to_arrow
from ctrprep.columns.batch import Batch, Column, Offsets
from ctrprep.columns.block import Block
from ctrprep.columns.cells import Cells
from ctrprep.columns.kernels.hashed_ids import NO_ID
from ctrprep.columns.raw import RawColumn
from ctrprep.columns.text import Text, offsets_of
from ctrprep.config.schema import Feature, FeatureType, LabelKind, Schema
from ctrprep.scan.kept import RowData, kept_name

FORMAT_VERSION = 1
VERSION_KEY = b"ctrprep.format_version"
ROW_COUNTS_KEY = b"ctrprep.row_counts"
_KIND_KEY = b"ctrprep.kind"
_IDS_KEY = b"ctrprep.ids"


class StoredKind(StrEnum):
    LABEL = "label"
    DENSE = "dense"
    ID = "id"  # at most one a row, so stored without offsets; null means none
    PROJECTED = "projected"  # weights of the ids 0 to dim - 1, which are left out
    RAGGED = "ragged"
    RAW = "raw"


class UnforeseenLists(Exception):
    """Some fields came as lists, but their features are being stored as single ids."""

    def __init__(self, fields: Collection[str]) -> None:
        self.fields = fields


class RecordBatchMaker:
    """Makes Arrow record batches of blocks, all with one schema. `empty` shows which columns they have."""

    def __init__(self, schema: Schema, empty: Block) -> None:
        self._labels = {label.name: label for label in schema.labels}
        self._single_ids = {feature.name for feature in schema.features if _has_single_id(feature, schema)}
        single = [feature for feature in schema.features if feature.name in self._single_ids]
        self._single_fields = {name for each in single if schema.layout.traits.lists for name in each.inputs}
        self._id_fields = {f.name: f.inputs[0] for f in schema.features if f.type == FeatureType.ID}
        self._raw_dims = {f.name: f.dim for f in schema.features if f.type == FeatureType.RAW}
        fields = [
            pa.field(name, array.type, metadata={_KIND_KEY: kind.value})
            for name, kind, array in self._arrays(empty)
        ]
        origin = "slots" if schema.slots else "features"
        self.schema = pa.schema(fields, metadata={VERSION_KEY: str(FORMAT_VERSION), _IDS_KEY: origin})

    def make(self, block: Block) -> Any:
        if not self._single_fields.isdisjoint(block.list_fields):
            raise UnforeseenLists(block.list_fields)
        return pa.RecordBatch.from_arrays([array for _, _, array in self._arrays(block)], schema=self.schema)

    def _arrays(self, block: Block) -> Iterator[tuple[str, StoredKind, Any]]:
        offsets: dict[int, Any] = {}
        for name, column in block.batch.columns.items():
            if column.lod is None and name in self._labels:
                is_binary = self._labels[name].kind == LabelKind.BINARY and column.values.dtype.kind == "i"
                yield (
                    name,
                    StoredKind.LABEL,
                    _dense(column.values.astype(np.int8) if is_binary else column.values),
                )
            elif column.lod is None and name in self._id_fields:
                has_gaps = block.empty_cells[self._id_fields[name]]
                validity = np.packbits(column.values != NO_ID, bitorder="little") if has_gaps else None
                ids = to_arrow(column.values, validity)
                yield (
                    (name, StoredKind.ID, ids)
                    if name in self._single_ids
                    else (name, StoredKind.RAGGED, as_lists(ids))
                )
            elif column.lod is None:
                yield name, StoredKind.DENSE, _dense(column.values)
            elif name in self._raw_dims and column.weights is not None:
                yield name, StoredKind.PROJECTED, _dense(column.weights.reshape(-1, self._raw_dims[name]))
            elif name in self._single_ids:
                yield name, StoredKind.ID, _single_ids(column.values, column.lod)
            else:
                yield name, StoredKind.RAGGED, _ragged(column, offsets)
        for name, array in _raw_arrays(block):
            yield kept_name(name, block.batch), StoredKind.RAW, array


def _raw_arrays(block: Block) -> Iterator[tuple[str, Any]]:
    packed: dict[str, Any] = {}
    for table in block.raw_tables:
        if isinstance(table.values, Cells):
            arrays = table.values.to_arrow(np.fromiter(table.columns.values(), np.int64))
            packed.update(zip(table.columns, arrays, strict=True))
    for name in block.raw:
        if name in packed:
            yield name, packed[name]
        else:
            yield name, raw.to_arrow() if isinstance(raw := block.raw[name], Text) else to_arrow(raw)


def describe_columns(layout: Any) -> tuple[dict[str, str], ...]:
    return tuple(
        {"name": field.name, "kind": field.metadata[_KIND_KEY].decode(), "type": str(field.type)}
        for field in layout
    )


def with_dense_column(layout: Any, name: str) -> Any:
    """The kept columns stay last."""
    if name in layout.names:
        return layout
    field = pa.field(name, pa.float32(), metadata={_KIND_KEY: StoredKind.DENSE.value})
    return layout.insert(sum(not is_kept(each) for each in layout), field)


def empty_column(field: Any, rows: int) -> Any:
    """A feature's column for rows that lack it: no ids, or numbers of 0."""
    if field.metadata[_KIND_KEY].decode() in (StoredKind.ID, StoredKind.RAGGED):
        return pa.nulls(rows, field.type)
    dim = field.type.list_size if pa.types.is_fixed_size_list(field.type) else 1
    return _dense(np.zeros((rows, dim), np.float32)).cast(field.type)


def as_lists(ids: Any) -> Any:
    """A column of single ids, as it would be stored if it could hold several."""
    return _ragged(_column_of(ids, StoredKind.ID, in_place=False), {})


def batch_of(record_batch: Any, in_place: Container[str] = ()) -> Batch:
    """A stored batch, with its narrow integers. Single ids `in_place` are dense, with NO_ID for none."""
    columns = {
        field.name: _column_of(array, StoredKind(field.metadata[_KIND_KEY].decode()), field.name in in_place)
        for field, array in zip(record_batch.schema, record_batch.columns, strict=True)
    }
    return Batch(columns, record_batch.num_rows)


def is_kept(field: Any) -> bool:
    return bool(field.metadata[_KIND_KEY] == StoredKind.RAW.encode())


def rows_of(record_batch: Any, fields: Iterable[str], in_place: Container[str] = ()) -> RowData:
    encoded = record_batch.select(_encoded_names(record_batch))
    return RowData(batch_of(encoded, in_place), cells_of(record_batch, fields))


def cells_of(record_batch: Any, fields: Iterable[str]) -> dict[str, RawColumn]:
    """The raw columns of kept fields, without a Python object for each cell."""
    names = list(fields)
    encoded = _encoded_names(record_batch) if names else []
    arrays = {name: record_batch[kept_name(name, encoded)] for name in names}
    return {
        name: Text.from_arrow(array) if pa.types.is_binary(array.type) else numbers_of(array).copy()
        for name, array in arrays.items()
    }


def narrowed(record_batch: Any, columns: Container[str], fields: Iterable[str]) -> Any:
    """The same rows, as if only these encoded columns had been stored, and only these fields kept."""
    encoded = _encoded_names(record_batch)
    wanted = [name for name in encoded if name in columns] or encoded[:1]  # to keep count of the rows
    kept = {kept_name(name, encoded): kept_name(name, wanted) for name in fields}
    return record_batch.select([*wanted, *kept]).rename_columns([*wanted, *kept.values()])


def _encoded_names(record_batch: Any) -> list[str]:
    return [field.name for field in record_batch.schema if not is_kept(field)]


def _has_single_id(feature: Feature, schema: Schema) -> bool:
    if any(map(schema.layout.may_hold_lists, feature.inputs)):
        return False
    if feature.type == FeatureType.COMBO:
        return not any(feature.input_separators)
    return feature.type == FeatureType.ID or (feature.type == FeatureType.RAW and feature.dim == 1)


def _dense(values: NDArray[Any]) -> Any:
    flat, dim = to_arrow(values), values.shape[1]
    return flat if dim == 1 else pa.FixedSizeListArray.from_arrays(flat, dim)


def _single_ids(ids: NDArray[Any], lod: Offsets) -> Any:
    if len(ids) == len(lod) - 1:
        return to_arrow(ids)
    # A row without an id gets a neighbour's, which its null hides.
    spread = ids.take(lod[:-1], mode="clip") if len(ids) else np.zeros(len(lod) - 1, ids.dtype)
    return to_arrow(spread, np.packbits(lod[1:] != lod[:-1], bitorder="little"))


def _ragged(column: Column, offsets: dict[int, Any]) -> Any:
    """A ragged column in Arrow. `offsets` remembers converted lods, for the columns that share them."""
    items = to_arrow(column.values)
    if column.weights is not None:
        items = pa.StructArray.from_arrays([items, to_arrow(column.weights)], ["id", "weight"])
    for lod in (column.inner_lod, column.lod):
        if lod is not None:
            if id(lod) not in offsets:
                offsets[id(lod)] = to_arrow(lod.astype(np.int32))
            items = pa.ListArray.from_arrays(offsets[id(lod)], items)
    return items


def _column_of(array: Any, kind: StoredKind, in_place: bool) -> Column:
    if kind == StoredKind.ID:
        nulls = nulls_of(array)
        if in_place:  # NO_ID has every bit set
            ids = numbers_of(array) if nulls is None else numbers_of(array) | -nulls.view(np.int8)
            return Column(ids[:, np.newaxis])
        if nulls is None:
            return Column(numbers_of(array), np.arange(len(array) + 1))
        return Column(numbers_of(array)[~nulls], offsets_of(~nulls))
    if kind == StoredKind.RAGGED:
        return _ragged_column(array)
    values = _values_of(array)
    table = values if values.ndim == 2 else values[:, np.newaxis]
    if kind != StoredKind.PROJECTED:
        return Column(table)
    rows, dim = table.shape
    return Column(np.tile(np.arange(dim), rows), np.arange(rows + 1) * dim, table.reshape(-1))


def _ragged_column(array: Any) -> Column:
    items, lod = items_of(array)
    inner_lod = weights = None
    if pa.types.is_list(items.type):
        items, inner_lod = items_of(items)
    if pa.types.is_struct(items.type):
        items, weights = items.field("id"), _values_of(items.field("weight"))
    return Column(_values_of(items), lod, weights, inner_lod)


def _values_of(array: Any) -> NDArray[Any]:
    if pa.types.is_fixed_size_list(array.type):
        return numbers_of(items_of(array)[0]).reshape(len(array), array.type.list_size)
    if pa.types.is_binary(array.type):
        return np.asarray(array.to_numpy(zero_copy_only=False))
    return numbers_of(array)
