"""Input columns as SQL sees them: text or numbers, and NULL where a cell is empty."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ctrprep.columns import strings
from ctrprep.columns.arrow_arrays import to_arrow
from ctrprep.columns.kernels.numbers import LOOSE, NULL, OK
from ctrprep.columns.raw import GivenColumns, RawColumn
from ctrprep.columns.text import Text
from ctrprep.config.schema import FeatureType, FieldType, Schema
from ctrprep.errors import UsageError, suggest
from ctrprep.features.dense import is_scalar
from ctrprep.scan.kept import raw_column_names

TEXT, REAL = "", "float64"

Mask = NDArray[np.bool_]

_FIELD_TYPES = {FieldType.STRING: TEXT, FieldType.FLOAT: "float32", FieldType.DOUBLE: REAL}


class Reading(NamedTuple):
    values: RawColumn
    null: Mask
    unreadable: Mask | None = None  # null because the text is no number


class Operand(NamedTuple):
    """A column, read as one type."""

    column: str
    dtype: str  # NumPy's name, or TEXT

    @property
    def alias(self) -> str:
        """Its name in queries. SQL would confuse two names that differ only in case."""
        return f"{self.dtype}_{self.column.encode(errors='surrogateescape').hex()}"

    def read(self, given: GivenColumns) -> Reading:
        values, empty = given[self.column]
        if self.dtype == TEXT:
            return Reading(values, empty)
        if not isinstance(values, Text):
            return Reading(values.astype(self.dtype, copy=False), empty)
        numbers, statuses = strings.parse_numbers(values, self.dtype)
        null = empty | ((statuses != OK) & (statuses != LOOSE))
        return Reading(numbers, null, null & ~empty & (statuses > NULL))

    def no_rows(self) -> Any:
        return pa.nulls(0, pa.from_numpy_dtype(self.dtype) if self.dtype else pa.string())


class Columns:
    """The columns that a condition or a key may name."""

    def __init__(self, schema: Schema) -> None:
        labels = {label.name for label in schema.labels if label.dim == 1}
        reals = labels | {slot.name for slot in schema.slots if slot.dense}
        self._types = {field.name: _FIELD_TYPES.get(field.type, "int64") for field in schema.fields} or {
            name: TEXT
            if name in ("ins_id", "content", "logkey")
            else "float32"
            if name in reals
            else "uint64"
            for name in raw_column_names(schema)
        }
        scalars = (f.inputs[0] for f in schema.features if f.type == FeatureType.RAW and is_scalar(f))
        self._numeric = labels.union(scalars)

    def as_declared(self, name: str) -> Operand:
        """As in SQL, letter case matters only where two columns differ by it."""
        alike = [column for column in self._types if column.lower() == name.lower()]
        if name not in alike and len(alike) != 1:
            raise UsageError(f"There is no input column {name!r}.", hint=suggest(name, self._types))
        column = name if name in alike else alike[0]
        return Operand(column, self._types[column])

    def as_meant(self, name: str) -> Operand:
        """Text that the model reads as a number is a number."""
        column, dtype = self.as_declared(name)
        return Operand(column, dtype or (REAL if column in self._numeric else TEXT))


def as_arrow(reading: Reading) -> Any:
    validity = np.packbits(~reading.null, bitorder="little") if reading.null.any() else None
    if not isinstance(reading.values, Text):
        return to_arrow(reading.values, validity)
    text = reading.values.to_arrow().view(pa.string())
    is_ascii = np.frombuffer(text.buffers()[2], np.uint8).max(initial=0) < 128
    try:
        text.validate(full=not is_ascii)  # cell by cell, which takes as long as a query
    except pa.ArrowInvalid:  # DuckDB takes only UTF-8
        cells = (cell.decode(errors="backslashreplace") for cell in reading.values.to_list())
        text = Text.from_strings(cells).to_arrow()
    bitmap = None if validity is None else pa.py_buffer(validity)
    return pa.Array.from_buffers(pa.string(), len(text), [bitmap, *text.buffers()[1:]])
