"""Between NumPy and Arrow arrays without copying. pyarrow's own conversions would import pandas."""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_arrow_type = cache(pa.from_numpy_dtype)


def to_arrow(values: NDArray[Any], validity: NDArray[np.uint8] | None = None) -> Any:
    """A flat array of numbers or booleans. `validity` is Arrow's bitmap."""
    is_boolean = values.dtype == bool
    content = np.packbits(values, bitorder="little") if is_boolean else np.ascontiguousarray(values)
    buffers = [None if validity is None else pa.py_buffer(validity), pa.py_buffer(content)]
    return pa.Array.from_buffers(_arrow_type(values.dtype), values.size, buffers)


def empty_record_batch(schema: Any) -> Any:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def numbers_of(array: Any) -> NDArray[Any]:
    """The values of a numeric or boolean array, perhaps read-only. What lies under a null is arbitrary."""
    content = array.buffers()[1] or b""
    if pa.types.is_boolean(array.type):
        return _bits(content, array)
    kind = "f" if pa.types.is_floating(array.type) else "i" if pa.types.is_signed_integer(array.type) else "u"
    return np.frombuffer(content, f"{kind}{array.type.byte_width}", array.offset + len(array))[array.offset :]


def nulls_of(array: Any) -> NDArray[np.bool_] | None:
    return ~_bits(array.buffers()[0], array) if array.null_count else None


def items_of(lists: Any) -> tuple[Any, NDArray[np.int64]]:
    """The items of an array of lists, and offsets into them that start at 0."""
    if pa.types.is_fixed_size_list(lists.type):
        offsets = (lists.offset + np.arange(len(lists) + 1)) * lists.type.list_size
    else:
        offsets = numbers_of(lists.offsets).astype(np.int64) if len(lists) else np.zeros(1, np.int64)
    return lists.values[offsets[0] : offsets[-1]], offsets - offsets[0]


def _bits(bitmap: Any, array: Any) -> NDArray[np.bool_]:
    bits = np.unpackbits(np.frombuffer(bitmap, np.uint8), count=array.offset + len(array), bitorder="little")
    return bits[array.offset :].view(bool)
