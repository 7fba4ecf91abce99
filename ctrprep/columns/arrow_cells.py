"""From Arrow's columns of strings to one table of cells, which then takes the path that text takes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ctrprep.columns.arrow_arrays import nulls_of
from ctrprep.columns.cells import Cells, new_bounds
from ctrprep.columns.kernels.vectors import Bytes, Word
from ctrprep.columns.text import Positions, new_bytes
from ctrprep.jit import kernel

_STRINGS = pa.string(), pa.binary()
_WIDE_STRINGS = pa.large_string(), pa.large_binary(), pa.string_view(), pa.binary_view()
_CODED_STRINGS = tuple(pa.dictionary(pa.int32(), kind) for kind in _STRINGS)
_MOST_CHUNKS = 4  # more are quicker to join first
_NO_CODES, _NO_NULLS = np.frombuffer(b"", np.int32), np.zeros(0, np.bool_)


def is_coded(kind: Any) -> bool:
    """Whether the type is a dictionary of strings, whose cells can point at its entries."""
    return isinstance(kind, pa.DictionaryType) and kind in _CODED_STRINGS


def holds_strings(kind: Any) -> bool:
    return kind in _STRINGS or kind in _WIDE_STRINGS or is_coded(kind)


def has_short_entries(coded: Any, longest: int) -> bool:
    """Whether all entries of coded strings are short, and all codes have one. Arrow does not check that."""
    return bool(0 < _longest_entry(_offsets_in(coded.dictionary), _codes_in(coded)) <= longest)


def _codes_in(coded: Any) -> Positions:
    return _read_only(coded.buffers()[1], np.int32)[coded.offset : coded.offset + len(coded)]


def _offsets_in(strings: Any) -> Positions:
    """The read-only offsets of an array of type `string` or `binary`."""
    return _read_only(strings.buffers()[1], np.int32)[strings.offset : strings.offset + len(strings) + 1]


def cells_from_arrow(columns: Mapping[int, Any], width: int, rows: int) -> Cells:
    """A table of `width` columns, of which only these are filled in, from chunked arrays. Nulls are empty."""
    pieces, size = [], 0
    for place, column in columns.items():
        coded, first = is_coded(column.type), 0
        column = column if coded or column.type in _STRINGS else column.cast(pa.binary())
        is_scattered = not coded and column.num_chunks > _MOST_CHUNKS
        for chunk in filter(len, [column.combine_chunks()] if is_scattered else column.chunks):
            strings = chunk.dictionary if coded else chunk
            offsets = _offsets_in(strings)
            content = _read_only(strings.buffers()[2], np.uint8)[offsets[0] : offsets[-1]]
            pieces.append((place, slice(first, first := first + len(chunk)), chunk, offsets, content, size))
            size += len(content)
    data, empties = new_bytes(size), np.zeros(width, np.int64)
    starts, ends = new_bounds(width, rows)
    for place, own, chunk, offsets, content, at in pieces:
        data[at : at + len(content)] = content
        codes, nulls = (
            _codes_in(chunk) if isinstance(chunk, pa.DictionaryArray) else _NO_CODES,
            nulls_of(chunk),
        )
        nulls = _NO_NULLS if nulls is None else nulls
        target = starts[place, own], ends[place, own]
        empties[place] += _place_cells(offsets, codes, nulls.view(np.uint8), at - int(offsets[0]), *target)
    return Cells(data, starts, ends, rows, empties, is_by_column=True)


def _read_only(buffer: Any, dtype: Any) -> NDArray[Any]:
    """View a buffer. Numba would compile anew for one that is writable."""
    content = memoryview(buffer or b"").toreadonly()
    return np.frombuffer(content, dtype, len(content) // np.dtype(dtype).itemsize)


@kernel
def _longest_entry(offsets: Positions, codes: Positions) -> int:
    """The size of the longest entry, or 0 if a code has none."""
    highest, longest = np.uint32(0), np.int32(0)
    for row in range(Word(len(codes))):
        highest = max(highest, np.uint32(codes[row]))
    for entry in range(Word(len(offsets) - 1)):
        longest = max(longest, np.int32(offsets[entry + Word(1)] - offsets[entry]))
    return int(longest) if highest < len(offsets) - 1 else 0


@kernel
def _place_cells(
    offsets: Positions,
    codes: Positions,
    nulls: Bytes,
    shift: int,
    starts: Positions,
    ends: Positions,
) -> int:
    """Fill in the bounds of cells, and count the empty ones. `codes` and `nulls` may be empty."""
    rows, last = Word(len(starts)), np.uint32(len(offsets) - 2)
    if len(codes):
        for row in range(rows):
            code = Word(min(np.uint32(codes[row]), last))  # under a null it may be anything
            starts[row], ends[row] = offsets[code] + shift, offsets[code + Word(1)] + shift
    else:
        for row in range(rows):
            starts[row], ends[row] = offsets[row] + shift, offsets[row + Word(1)] + shift
    for row in range(Word(len(nulls))):
        ends[row] -= (ends[row] - starts[row]) & -np.int32(nulls[row])
    empties = np.int32(0)
    for row in range(rows):
        empties = np.int32(empties + (starts[row] == ends[row]))
    return int(empties)
