"""How many rows of a Parquet row group can be read at once, within the limits on memory.

Arrow unpacks whatever rows it is asked for. The footer mostly shows that those are small. Where it leaves
room for doubt, the pages are looked at first: for long entries of a dictionary, and for long lists.
"""

import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa

from ctrprep.columns.kernels.vectors import Bytes, load_half_word, signed
from ctrprep.formats.reading.compression import BrokenStream
from ctrprep.formats.reading.expansion import (
    BLOCK_TOO_LARGE,
    MAX_BYTES_AT_ONCE,
    ROW_TOO_LARGE,
    USUAL_RATIO,
    VALUE_BYTES,
    most_at_once,
)
from ctrprep.formats.reading.varints import read_exactly, read_varint, unzigzag, varint_at, zigzag_at
from ctrprep.jit import inline, kernel

_BATCH_BYTES = 64 * 2**20
_SHORT_ROW = 2**20
_LARGE_PAGE = 4 * 2**20
_HEADER_BYTES = 16 * 1024
_DATA_PAGE, _DICTIONARY_PAGE, _DATA_PAGE_V2 = 0, 2, 3
_DELTA_BYTE_ARRAY = 7
_CODECS = {"SNAPPY": "snappy", "GZIP": "gzip", "BROTLI": "brotli", "ZSTD": "zstd", "LZ4": "lz4_raw"}
_TRUE, _FALSE, _INT32, _INT64, _BINARY, _STRUCT = 1, 2, 5, 6, 8, 12  # Thrift's types


def start_of(chunk: Any) -> int:
    """The offset of a column chunk's first page."""
    return int(min(chunk.dictionary_page_offset or chunk.data_page_offset, chunk.data_page_offset or 2**62))


def safe_rows(stored: IO[bytes], group: Any, leaves: Mapping[int, Any], wanted: int) -> int:
    """The number of rows, up to `wanted`, that are safe to read at once. Raises BrokenStream if none is.

    `leaves` has the schema of each column that is read, by its index.
    """
    chunks = [
        _ColumnChunk(stored, group.column(index), leaf, group.num_rows) for index, leaf in leaves.items()
    ]
    dense = {chunk: chunk.largest_page() for chunk in chunks if chunk.is_dense}
    large = {chunk: size for chunk, size in dense.items() if size > _LARGE_PAGE}
    if sum(large.values()) > most_at_once(sum(chunk.stored_size for chunk in large)):
        raise BrokenStream(BLOCK_TOO_LARGE)
    row_bytes, wanted = sum(chunk.row_bytes for chunk in chunks), min(wanted, group.num_rows)
    if row_bytes <= _SHORT_ROW and row_bytes * wanted <= MAX_BYTES_AT_ONCE:
        return int(wanted)  # measuring a small row group would take as long as reading it
    for chunk in sorted(chunks, key=lambda chunk: -chunk.row_bytes):
        if row_bytes * wanted <= _BATCH_BYTES:
            return int(wanted)
        row_bytes -= chunk.row_bytes
        chunk.measure()
        row_bytes += chunk.row_bytes
    if row_bytes > MAX_BYTES_AT_ONCE:
        raise BrokenStream(ROW_TOO_LARGE)
    return int(min(wanted, max(_BATCH_BYTES // max(row_bytes, 1), 1)))


class _Page(NamedTuple):
    kind: int
    size: int
    start: int
    stored_size: int
    details: dict[int, Any]  # the header of its kind, by Thrift's field numbers


class _ColumnChunk:
    """A column of a row group, with a bound on the bytes of one row. `measure` makes the bound tight."""

    def __init__(self, stored: IO[bytes], chunk: Any, leaf: Any, rows: int) -> None:
        self._stored, self._chunk, self._leaf = stored, chunk, leaf
        size, values, self.stored_size = (
            chunk.total_uncompressed_size,
            chunk.num_values,
            chunk.total_compressed_size,
        )
        self._is_list, self._is_text = leaf.max_repetition_level > 0, leaf.physical_type == "BYTE_ARRAY"
        unpacked = size + self._is_list * values * VALUE_BYTES
        self.is_dense = unpacked > max(_LARGE_PAGE, USUAL_RATIO * self.stored_size)
        self._items = values if self.is_dense and self._is_list else -(-values // rows)
        self._usual_items, self._usual_size = -(-values // rows), self._is_text * size // max(values, 1)
        self._size = size if self._is_text else leaf.length or 0

    @property
    def row_bytes(self) -> int:
        return int(self._items * (max(self._size, 0) + VALUE_BYTES))

    def largest_page(self) -> int:
        with suppress(ValueError, LookupError, RecursionError):  # Arrow finds the damage, and its row
            return max(page.size for page in self._pages())
        return 0

    def measure(self) -> None:
        has_prefixes = "DELTA_BYTE_ARRAY" in self._chunk.encodings and self._is_text
        self._items, self._size = self._usual_items, self._usual_size if self._is_text else self._size
        row_so_far, width = 0, self._leaf.max_repetition_level.bit_length()
        with suppress(ValueError, LookupError, RecursionError, pa.ArrowInvalid, OSError):
            for page in islice(self._pages(), None if self.is_dense or has_prefixes else int(self._is_text)):
                if page.kind == _DICTIONARY_PAGE and self._is_text:
                    self._size = max(self._size, _longest_entry(self._unpacked(page.start, page)))
                if page.kind not in (_DATA_PAGE, _DATA_PAGE_V2):
                    continue
                count, encoding = page.details[1], page.details[2 if page.kind == _DATA_PAGE else 4]
                if self._is_text:
                    self._size = max(self._size, page.size // max(count, 1))
                if self._is_text and encoding == _DELTA_BYTE_ARRAY:
                    self._size = max(self._size, min(_longest_prefix(self._parts(page)[1]), page.size))
                if self._is_list and self.is_dense:
                    longest, row_so_far = _longest_row(self._parts(page)[0], width, count, row_so_far)
                    self._items = max(self._items, longest)

    def _pages(self) -> Iterator[_Page]:
        start = start_of(self._chunk)
        end = start + self.stored_size
        while start < end:
            head = io.BytesIO(self._read(start, min(_HEADER_BYTES, end - start)))
            header = _thrift_struct(head)
            kind, size, stored_size = header[1], header[2], header[3]
            if not (0 <= stored_size <= end - start and 0 <= size <= self._chunk.total_uncompressed_size):
                raise ValueError("a page is damaged")
            yield _Page(kind, size, start + head.tell(), stored_size, header.get(5 + kind, {}))
            start += head.tell() + stored_size

    def _parts(self, page: _Page) -> tuple[Bytes, Bytes]:
        """A data page's repetition levels, and its values."""
        if page.kind == _DATA_PAGE_V2:
            repetitions = np.frombuffer(self._read(page.start, page.details[6]), np.uint8)
            return repetitions, self._unpacked(page.start + page.details[5] + page.details[6], page)
        rest, levels = self._unpacked(page.start, page), []
        for has_levels in (self._is_list, self._leaf.max_definition_level > 0):
            end = 4 + int.from_bytes(rest[:4].tobytes(), "little") if has_levels else 0
            levels.append(rest[4:end])
            rest = rest[end:]
        return levels[0], rest

    def _unpacked(self, start: int, page: _Page) -> Bytes:
        content, codec = self._read(start, page.start + page.stored_size - start), self._chunk.compression
        if content and codec != "UNCOMPRESSED" and page.details.get(7, True):
            content = pa.decompress(content, page.size - (start - page.start), _CODECS[codec], asbytes=True)
        return np.frombuffer(content, np.uint8)

    def _read(self, start: int, size: int) -> bytes:
        self._stored.seek(start)
        return read_exactly(self._stored, size)


def _thrift_struct(stream: IO[bytes]) -> dict[int, Any]:
    """A struct in Thrift's compact protocol, with the types that page headers have."""
    fields, number = dict[int, Any](), 0
    while byte := read_exactly(stream, 1)[0]:
        number, kind = number + (byte >> 4) if byte >> 4 else unzigzag(read_varint(stream)), byte & 15
        if kind in (_INT32, _INT64):
            fields[number] = unzigzag(read_varint(stream))
        elif kind in (_TRUE, _FALSE):
            fields[number] = kind == _TRUE
        elif kind == _STRUCT:
            fields[number] = _thrift_struct(stream)
        elif kind == _BINARY:
            stream.read(min(read_varint(stream), _HEADER_BYTES))
        else:
            raise ValueError("a page's header is damaged")
    return fields


@kernel
def _longest_entry(dictionary: Bytes) -> int:
    at = longest = 0
    while at + 4 <= len(dictionary):
        size = signed(load_half_word(dictionary, at))
        longest, at = max(longest, size), at + 4 + size
    return min(longest, len(dictionary))


@inline
def _bits(data: Bytes, start: int, index: int, width: int) -> int:
    """One of the numbers of `width` bits that are packed from `start` on."""
    first, value = 8 * start + index * width, 0
    for place in range(first >> 3, min((first + width + 7) >> 3, len(data))):
        value |= signed(data[place]) << 8 * (place - (first >> 3))
    return value >> (first & 7) & ((1 << width) - 1)


@kernel
def _longest_row(levels: Bytes, width: int, count: int, row: int) -> tuple[int, int]:
    """The most values in one row, and those of the last. `row` has those that earlier pages hold.

    The levels are runs of one value, or of packed ones. Level 0 starts a row.
    """
    at, longest = 0, row
    while count > 0:
        header, at = varint_at(levels, at, len(levels))
        if at >= len(levels) or header < 2:
            break
        run = min(header >> 1, count)
        if header & 1:
            for index in range(min(8 * run, count, 8 * (len(levels) - at))):
                row = row + 1 if _bits(levels, at, index, width) else 1
                longest = max(longest, row)
            at, count = at + run * width, count - 8 * run
        else:
            row = row + run if levels[at] else 1
            longest, at, count = max(longest, row), at + 1, count - run
    return longest, row


@kernel
def _longest_prefix(values: Bytes) -> int:
    """The most bytes that a string shares with the one before. The page starts with those, as differences."""
    end = len(values)
    block, at = varint_at(values, 0, end)
    runs, at = varint_at(values, at, end)
    left, at = varint_at(values, at, end)
    prefix, at = zigzag_at(values, at, end)
    longest, left = prefix, left - 1
    while left > 0 and 0 < runs <= min(block, end - at) and block <= 2**16:
        least, widths = zigzag_at(values, at, end)
        at = widths + runs
        for run in range(runs if at <= end else 0):
            width = min(signed(values[widths + run]), 32)
            for index in range(min(block // runs, left)):
                prefix += least + _bits(values, at, index, width)
                longest = max(longest, prefix)
            at, left = at + block // runs * width // 8, left - block // runs
    return longest
