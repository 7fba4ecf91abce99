"""Avro container files of records: columns by name, as scalars or lists."""

from collections.abc import Iterator
from operator import itemgetter
from typing import IO, Any

import fastavro
import pyarrow as pa

from ctrprep.columns.faults import Effect, Rule
from ctrprep.errors import CtrprepError
from ctrprep.formats.arrow import READ_BYTES, ArrowFormat
from ctrprep.formats.arrow_columns import FIELD_ID
from ctrprep.formats.reading.chunks import ChunkMaker

_ROWS_PER_BATCH = 4096
_MOST_LEVELS = 8  # a record may hold itself
_AS_TEXT = pa.large_string()  # marks what is spelled out first: UUIDs, and unions of several types
_PLAIN = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "string": pa.string(),
    "enum": pa.string(),
    "bytes": pa.binary(),
    "fixed": pa.binary(),
}
_LOGICAL = {
    "uuid": _AS_TEXT,
    "date": pa.date32(),
    "time-millis": pa.time32("ms"),
    "time-micros": pa.time64("us"),
    "timestamp-millis": pa.timestamp("ms", "UTC"),
    "timestamp-micros": pa.timestamp("us", "UTC"),
    "local-timestamp-millis": pa.timestamp("ms"),
    "local-timestamp-micros": pa.timestamp("us"),
}

NOT_AVRO = Rule(
    "avro_unreadable",
    Effect.BLOCK,
    "The file is no Avro file of records, or is cut off or damaged from this row on.",
    "Check that input_type matches the data. If it does, have the file delivered again.",
)


class Avro(ArrowFormat):
    @staticmethod
    def schema_of(stored: IO[bytes]) -> Any:
        return _schema(fastavro.block_reader(stored))

    def batches(self, stored: IO[bytes], maker: ChunkMaker, holes: list[int]) -> Iterator[tuple[Any, int]]:
        try:
            blocks = fastavro.block_reader(stored)
            whole = _schema(blocks)
            if (columns := self.columns_in(whole, maker)) is None:
                return
            schema, records, size = pa.schema(map(whole.field, columns)), list[Any](), 0
            for block in blocks:
                records += block
                if len(records) >= _ROWS_PER_BATCH or (size := size + block.size) >= READ_BYTES:
                    yield _batch(records, schema), stored.tell()
                    records, size = [], 0
            yield _batch(records, schema), stored.tell()
        except Exception as error:  # each codec has errors of its own
            if isinstance(error, CtrprepError | ConnectionError | TimeoutError) or getattr(
                error, "errno", None
            ):
                raise
            maker.fault_here(NOT_AVRO)


def _schema(blocks: Any) -> Any:
    return pa.schema(_arrow_type(blocks.writer_schema, {}, 0).fields)


def _arrow_type(avro: Any, named: dict[str, Any], level: int) -> Any:
    if level > _MOST_LEVELS:
        return pa.null()
    if isinstance(avro, list):
        kinds = [_arrow_type(each, named, level) for each in avro if each != "null"]
        return kinds[0] if len(kinds) == 1 else _AS_TEXT
    if isinstance(avro, str):
        return _PLAIN[avro] if avro in _PLAIN else named.get(avro, pa.null())
    kind, logical = avro["type"], avro.get("logicalType")
    if logical == "decimal":
        found = pa.decimal256(avro["precision"], avro.get("scale", 0))
    elif logical in _LOGICAL:
        found = _LOGICAL[logical]
    elif kind == "array":
        found = pa.list_(_arrow_type(avro["items"], named, level + 1))
    elif kind == "map":
        found = pa.map_(pa.string(), _arrow_type(avro["values"], named, level + 1))
    elif kind == "record":
        found = pa.struct([_field(f, _arrow_type(f["type"], named, level + 1)) for f in avro["fields"]])
    else:
        found = _arrow_type(kind, named, level)
    named[avro.get("name", "")] = found
    return found


def _field(avro: Any, kind: Any) -> Any:
    """With the id that Iceberg gives it."""
    return pa.field(avro["name"], kind, metadata={FIELD_ID: str(avro.get("field-id", ""))})


def _batch(records: list[Any], schema: Any) -> Any:
    if not any(_needs_care(field.type) for field in schema):
        return pa.RecordBatch.from_struct_array(pa.array(records, pa.struct(schema)))
    columns = ([_fitted(value, f.type) for value in map(itemgetter(f.name), records)] for f in schema)
    return pa.record_batch(list(columns), schema)


def _needs_care(kind: Any) -> bool:
    inner = (kind.field(index).type for index in range(kind.num_fields))
    return kind in (_AS_TEXT, pa.null()) or any(map(_needs_care, inner))


def _fitted(value: Any, kind: Any) -> Any:
    if value is None or kind == pa.null() or pa.types.is_map(kind):
        return None
    if pa.types.is_list(kind):
        return [_fitted(item, kind.value_type) for item in value]
    if pa.types.is_struct(kind):
        return {field.name: _fitted(value[field.name], field.type) for field in kind}
    return str(value) if kind == _AS_TEXT else value
