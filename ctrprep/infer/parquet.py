"""Samples a Parquet file."""

from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from ctrprep.config.schema import FieldType
from ctrprep.errors import UsageError
from ctrprep.formats.arrow_values import holds_lists, is_usable, stored_type
from ctrprep.infer.roles import LIST_SEPARATOR, MAX_SAMPLE_ROWS, Column, Sample


def sample_parquet(stored: IO[bytes]) -> Sample:
    try:
        batch = next(pq.ParquetFile(stored).iter_batches(MAX_SAMPLE_ROWS), None)
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None):  # Arrow's errors about content have none
            raise
        raise UsageError(f"The Parquet file cannot be read: {error}") from error
    if batch is None:
        raise UsageError("The Parquet file has no rows.")
    columns, unreadable = [], []
    for name, array in zip(batch.schema.names, batch.columns, strict=True):
        is_list = holds_lists(array.type)
        if not is_usable(array.type):
            unreadable.append(name)
        elif name and not name.startswith("__index_level_"):
            field_type = _field_type(stored_type(array.type.value_type if is_list else array.type))
            columns.append(Column(name, [_cell(value) for value in array.to_pylist()], field_type, is_list))
    return Sample("Parquet", {"input_type": "ParquetInputV2"}, columns, unreadable=unreadable)


def _field_type(kind: Any) -> FieldType:
    if pa.types.is_boolean(kind):
        return FieldType.BOOL
    if pa.types.is_integer(kind) and not pa.types.is_uint64(kind):
        return FieldType.INT64
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return FieldType.FLOAT
    return FieldType.STRING


def _cell(value: object) -> str:
    if isinstance(value, list):
        return LIST_SEPARATOR.join(map(_cell, value))
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    return "" if value is None else str(value)
