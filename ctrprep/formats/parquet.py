"""EasyRec's Parquet inputs: columns by name, as scalars or lists. A large file splits between row groups."""

from bisect import bisect_left, bisect_right
from collections.abc import Generator, Iterator, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ctrprep.columns import strings
from ctrprep.columns.arrow_arrays import items_of, nulls_of, numbers_of
from ctrprep.columns.block import Block, ReadOptions
from ctrprep.columns.faults import Effect, Rule
from ctrprep.columns.text import Text
from ctrprep.config.schema import Schema
from ctrprep.features.inputs import InputRows, Values
from ctrprep.features.rows import RowEncoder
from ctrprep.formats.by_name import absent_column, empty_values, needed_fields
from ctrprep.formats.reading.chunks import Chunk, ChunkMaker
from ctrprep.formats.reading.files import open_unchanged
from ctrprep.formats.reading.holes import ZEROED, find_holes
from ctrprep.storage import is_url

_READ_BYTES = 2 * 2**20
_MOST_ROWS_PER_READ = 8192  # a dictionary can make rows far larger than their stored size
_MOST_ROWS_PER_GROUP = 2**32  # a damaged footer may claim any number
_COLUMN_BUFFER_BYTES = 256 * 1024
_LEAST_HOLE = 8192  # a fast codec may pass over shorter runs
_SMALL_DICTIONARY = 512 * 1024
_HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)

NOT_PARQUET = Rule(
    "not_parquet",
    Effect.BLOCK,
    "The file does not start like a Parquet file.",
    "Check that input_type matches the data. If the file was compressed as a whole, unpack it.",
)
BAD_FOOTER = Rule(
    "parquet_cut_off",
    Effect.BLOCK,
    "The Parquet file has no readable footer, so it is cut off or damaged.",
    "It is still being written, or its writer or a copy was interrupted. Have it delivered again.",
)
BAD_ROW_GROUP = Rule(
    "parquet_corrupt",
    Effect.BLOCK,
    "A row group of the Parquet file cannot be read from this row on.",
    "Have the file delivered again.",
)
UNUSABLE_COLUMN = Rule(
    "column_unusable",
    Effect.BLOCK,
    "A column appears twice, or holds neither numbers, strings nor flat lists of them.",
    "Write structs, maps and nested lists as strings with the feature's separators.",
)


class ParquetFormat:
    def __init__(self, schema: Schema, options: ReadOptions) -> None:
        self._encoder = RowEncoder(schema, options)
        self._fields = [field.name for field in schema.fields]
        self._needed = set(needed_fields(schema, options))
        self._checked: tuple[Any, list[str], list[tuple[Rule, str]]] = (pa.schema([("", pa.null())]), [], [])

    def cut(self, maker: ChunkMaker, block_bytes: int) -> Generator[Chunk]:
        with open_unchanged(maker.file_range.file) as stored:
            holes = _digest_range(stored, maker) if maker.with_digest else []
            if maker.file_range.file.size:
                yield from self._cut_stored(stored, maker, block_bytes, holes)

    def parse(self, payloads: Sequence[Any]) -> Block:
        table = pa.Table.from_batches(payloads, None if payloads else pa.schema([]))
        rows = table.num_rows
        found = dict(zip(table.column_names, map(_values, table.columns), strict=True))
        values = {name: found.get(name) or empty_values(rows) for name in self._fields}
        return self._encoder.encode(InputRows(values, rows, np.arange(rows)))

    def _cut_stored(
        self, stored: IO[bytes], maker: ChunkMaker, block_bytes: int, holes: list[int]
    ) -> Iterator[Chunk]:
        faults: Sequence[tuple[Rule, str | None]]
        try:
            # A remote row group is fetched at once, since reading by columns would jump about in it.
            file = pq.ParquetFile(
                stored,
                buffer_size=_COLUMN_BUFFER_BYTES,
                pre_buffer=is_url(maker.file_range.file.path),
                page_checksum_verification=True,
            )
            schema, columns, faults = self._check_columns(file.schema_arrow)
            if holes and _are_in_packed_pages(holes, file.metadata):
                maker.fault_of_file(ZEROED)
        except Exception as error:
            _raise_unless_damage(error)
            stored.seek(0)
            faults = [(BAD_FOOTER if stored.read(4) == b"PAR1" else NOT_PARQUET, None)]
        if faults:
            for rule, column in faults if maker.file_range.start == 0 else ():
                maker.fault_of_file(rule, column)
            return
        for index, position in _own_row_groups(file.metadata, maker):
            for batch in _read_row_group(file, index, columns, maker):
                size = max(batch.get_total_buffer_size(), len(batch) * maker.least_line_bytes)
                step = max(-(-len(batch) // max(size // block_bytes, 1)), 1)
                for first in range(0, len(batch), step):
                    rows = batch.slice(first, step)
                    share = size * len(rows) // len(batch)
                    yield maker.chunk(rows, kind=schema, size=share, lines=len(rows), position=position)

    def _check_columns(self, schema: Any) -> tuple[Any, list[str], list[tuple[Rule, str]]]:
        """The columns to read, and what is wrong. Most files have the same columns as the one before."""
        if not schema.equals(self._checked[0]):
            columns, faults = [], []
            for name in self._fields:
                found = schema.get_all_field_indices(name)
                if len(found) == 1 and _is_usable(schema.field(name).type):
                    columns.append(name)
                elif name in self._needed:
                    faults.append((UNUSABLE_COLUMN if found else absent_column(name, schema.names), name))
            self._checked = schema, columns, faults
        return self._checked


def _digest_range(stored: IO[bytes], maker: ChunkMaker) -> list[int]:
    """Gives the offsets at which long runs of zeros start."""
    file_range, holes = maker.file_range, []
    stored.seek(file_range.start)
    for offset in range(file_range.start, file_range.end, _READ_BYTES):
        content = np.frombuffer(bytearray(stored.read(min(_READ_BYTES, file_range.end - offset))), np.uint8)
        maker.add_to_digest(content, len(content), offset)
        holes += (find_holes(content, len(content), _LEAST_HOLE) + offset).tolist()
    return holes


def _are_in_packed_pages(holes: list[int], metadata: Any) -> bool:
    """Without checksums, zeros may pass for values. But a codec or a dictionary would have packed them."""
    for index in range(metadata.num_row_groups):
        for chunk in map(metadata.row_group(index).column, range(metadata.num_columns)):
            start = chunk.dictionary_page_offset or chunk.data_page_offset
            # A writer whose dictionary grows large goes on without it.
            is_packed = (
                chunk.compression != "UNCOMPRESSED" or 0 < chunk.data_page_offset - start < _SMALL_DICTIONARY
            )
            if is_packed and bisect_left(holes, start) < bisect_right(
                holes, start + chunk.total_compressed_size - _LEAST_HOLE
            ):
                return True
    return False


def _own_row_groups(metadata: Any, maker: ChunkMaker) -> Iterator[tuple[int, int]]:
    """The range's row groups, and where each ends. Rows are taken to be spread evenly over the file."""
    file_range = maker.file_range
    counts = [max(metadata.row_group(index).num_rows, 0) for index in range(metadata.num_row_groups)]
    total, before = sum(counts), 0
    for index, rows in enumerate(counts):
        if rows and file_range.start <= file_range.file.size * before // total < file_range.end:
            yield index, file_range.file.size * (before + rows) // total
        before += rows


def _read_row_group(file: Any, index: int, columns: list[str], maker: ChunkMaker) -> Iterator[Any]:
    group = file.metadata.row_group(index)
    unread = group.num_rows
    step = min(max(unread * _READ_BYTES // max(group.total_byte_size, 1), 1), _MOST_ROWS_PER_READ)
    try:
        for batch in file.iter_batches(step, [index], columns, use_threads=False):
            unread -= len(batch)
            yield batch
    except Exception as error:
        _raise_unless_damage(error)
        unread = unread or 1
    if unread:
        maker.fault_here(BAD_ROW_GROUP)
        maker.skip_lines(min(max(unread, 0), _MOST_ROWS_PER_GROUP))


def _raise_unless_damage(error: Exception) -> None:
    """Arrow reports much damage as a plain OSError, but unlike failing storage without an error number."""
    is_plain = type(error) is OSError and error.errno is None
    if not (is_plain or isinstance(error, pa.ArrowException | UnicodeDecodeError)):
        raise error


def _is_list(kind: Any) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def _stored_type(kind: Any) -> Any:
    """A logical type such as JSON is read as what it is stored as."""
    return kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind


def _is_usable(kind: Any) -> bool:
    kind = _stored_type(kind)
    return not pa.types.is_nested(_stored_type(kind.value_type) if _is_list(kind) else kind)


def _unwrapped(array: Any) -> Any:
    if array.type == pa.uuid():
        return _uuid_text(array.storage)
    return array.storage if isinstance(array.type, pa.BaseExtensionType) else array


def _values(column: Any) -> Values:
    array = _unwrapped(column.chunk(0) if column.num_chunks == 1 else column.combine_chunks())
    if pa.types.is_null(array.type):
        return empty_values(len(array))
    if not _is_list(array.type):
        return Values(_scalars(array), missing=nulls_of(array))
    items, lod = items_of(array)
    items = _unwrapped(items)
    # As text, a null in a list is an empty range, and so means what it would in a CSV cell.
    return Values(_as_text(items) if items.null_count else _scalars(items), lod, nulls_of(array))


def _scalars(array: Any) -> Any:
    kind = array.type
    if pa.types.is_float16(kind):
        return numbers_of(array).astype(np.float32)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return numbers_of(array).copy()
    return _as_text(array)


def _as_text(array: Any) -> Text:
    """Strings as they are; numbers, decimals and times as a CSV export would spell them."""
    kind = array.type
    if pa.types.is_decimal(kind) and kind.scale > 0:
        return _decimal_text(array)
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind):
        array = array.cast(pa.string())
    return Text.from_arrow(array)


def _decimal_text(array: Any) -> Text:
    """With every digit of the scale. Arrow would write a small number with an exponent, and 0 as 0E-18."""
    import pyarrow.compute as pc

    kind = array.type
    digits = array.view(getattr(pa, f"decimal{kind.bit_width}")(kind.precision, 0)).cast(pa.string())
    padded = pc.ascii_lpad(pc.ascii_ltrim(digits, "-"), kind.scale + 1, "0")
    number = pc.binary_replace_slice(padded, -kind.scale, -kind.scale, ".")
    return strings.join([Text.from_arrow(pc.ascii_rtrim(digits, "0123456789")), Text.from_arrow(number)], b"")


def _uuid_text(stored: Any) -> Any:
    """As in 123e4567-e89b-12d3-a456-426614174000."""
    rows = stored.offset + len(stored)
    octets = np.frombuffer(stored.buffers()[1] or b"", np.uint8, rows * 16).reshape(rows, 16)[stored.offset :]
    digits = _HEX_DIGITS[np.stack([octets >> 4, octets & 15], axis=2).reshape(-1, 32)]
    text = np.ascontiguousarray(np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1))
    nulls = nulls_of(stored)
    validity = None if nulls is None else pa.py_buffer(np.packbits(~nulls, bitorder="little"))
    return pa.Array.from_buffers(pa.binary(36), len(stored), [validity, pa.py_buffer(text)])
