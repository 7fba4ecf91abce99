"""The step from Arrow to blocks, for every format that a library reads."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from math import ceil
from typing import IO, Any

import numpy as np
import pyarrow as pa

from ctrprep.columns.arrow_cells import cells_from_arrow, holds_strings, is_coded
from ctrprep.columns.block import Block, ReadOptions
from ctrprep.columns.faults import NOT_LIVE, Fault
from ctrprep.columns.text import PADDING
from ctrprep.config.schema import FieldType, Schema
from ctrprep.errors import UsageError
from ctrprep.features.inputs import InputRows, MixedColumns
from ctrprep.features.rows import RowEncoder
from ctrprep.formats.arrow_columns import Found, find_columns, partitions_of
from ctrprep.formats.arrow_values import inner_separators, values_of
from ctrprep.formats.by_name import empty_values, needed_fields
from ctrprep.formats.reading.chunks import Chunk, ChunkMaker
from ctrprep.formats.reading.compression import TOO_LARGE, most_unpacked, require_spare_memory
from ctrprep.formats.reading.expansion import MAX_ROW_BYTES, ROW_TOO_LARGE
from ctrprep.formats.reading.fetched import Fetched
from ctrprep.formats.reading.files import FileRange, SourceFile, open_unchanged
from ctrprep.formats.reading.holes import find_holes
from ctrprep.formats.reading.table_view import Shape, TableView
from ctrprep.formats.table_rows import TableEncoder, table_columns
from ctrprep.formats.table_types import may_hold, typed_value, types_of
from ctrprep.fs import is_url

READ_BYTES = 2 * 2**20
LEAST_HOLE = 8192  # a fast codec may pass over shorter runs
QUICK_STEPS = 8  # that are read at once, until there is damage

_MOST_HELD_BYTES = 256 * 2**20  # as large as a split, by default
_IS_LIVE = "\0live"


class ArrowFormat(ABC):
    def __init__(self, schema: Schema, options: ReadOptions, shape: Shape | None = None) -> None:
        """Set up a parser. `shape` is that of a table's files."""
        self._inner, self._shape, self._types = inner_separators(schema), shape, types_of(shape)
        self._encoder = TableEncoder(schema, options, shape.format) if shape else RowEncoder(schema, options)
        self._fields = table_columns(schema) if shape else [field.name for field in schema.fields]
        self._places = {name: place for place, name in enumerate(self._fields)}
        self._strings = {field.name for field in schema.fields if field.type == FieldType.STRING}
        self._needed = set(self._fields if shape else needed_fields(schema, options))
        self._checked: tuple[Any, list[str]] = pa.schema([("", pa.null())]), []
        self._found = Found([], {}, {}, [])
        # Rows take about twice the room of their text. Blocks that no trainer will hold can be larger still.
        self._block_scale = 4 if options.faults_only else 2

    @staticmethod
    def schema_of(stored: IO[bytes]) -> Any:
        """A file's Arrow schema, which only `init` needs."""
        raise UsageError("No schema can be guessed for this format.", hint="Give one with --schema.")

    @abstractmethod
    def batches(self, stored: IO[bytes], maker: ChunkMaker, holes: list[int]) -> Iterator[tuple[Any, int]]:
        """The range's record batches, each with about where it ends. Long runs of zeros start at `holes`."""

    def columns_in(self, schema: Any, maker: ChunkMaker) -> list[str] | None:
        """The columns to read from a file. None if it lacks one, which has then been reported."""
        partitions = [*self._constants(maker.file_range.file)]
        is_alike = schema.equals(self._checked[0], check_metadata=bool(self._shape))
        if not (is_alike and partitions == self._checked[1]):
            wanted = [*dict.fromkeys([*self._fields, *(self._shape.columns if self._shape else ())])]
            self._found = find_columns(schema, wanted, self._needed, self._inner, partitions, self._shape)
            self._checked = schema, partitions
        for rule, column in self._found.faults if maker.file_range.start == 0 else ():
            maker.fault_of_file(rule, column)
        return None if self._found.faults else self._found.columns

    def _constants(self, file: SourceFile) -> dict[str, str | None]:
        """The values of the columns that the file itself may lack."""
        if not file.view:
            return partitions_of(file.path)
        columns = file.view.shape.columns
        defaults = {name: each.default for name, each in columns.items() if each.default is not None}
        return {**defaults, **dict(file.view.constants)}

    def cut(self, maker: ChunkMaker, block_bytes: int) -> Generator[Chunk]:
        file = maker.file_range.file
        with open_unchanged(file) as opened:
            stored = _read_only_once(opened, maker.file_range) if maker.with_digest else opened
            holes = _digest_range(stored, maker) if maker.with_digest else []
            constants, live = self._constants(file), _LiveRows.of(file.view, maker)
            unpacked = 0
            for whole, position in self.batches(stored, maker, holes) if file.size else ():
                if not len(whole):
                    continue
                unpacked += (size := _unpacked_size(whole))
                has_large_row = size > MAX_ROW_BYTES * len(whole)
                if has_large_row or unpacked > most_unpacked(position - maker.file_range.start):
                    maker.fault_here(ROW_TOO_LARGE if has_large_row else TOO_LARGE)
                    break
                batch = self._by_field(whole, constants)
                size += batch.get_total_buffer_size() - whole.get_total_buffer_size()
                batch = batch.append_column(_IS_LIVE, live.among(batch)) if live else batch
                size = max(size, len(batch) * maker.least_line_bytes)
                step = ceil(len(batch) / ceil(size / (self._block_scale * block_bytes)))
                for first in range(0, len(batch), step):
                    rows = batch.slice(first, step)
                    share = size * len(rows) // len(batch)
                    yield maker.chunk(rows, kind=batch.schema, size=share, lines=len(rows), position=position)

    def _by_field(self, batch: Any, partitions: Mapping[str, str | None]) -> Any:
        sources = self._found.sources
        if not sources and not self._found.constants:
            return batch
        if not {*sources.values()} <= {*self._found.columns}:
            batch = flattened(pa.Table.from_batches([batch])).to_batches()[0]
        batch = batch.select([*sources.values()]).rename_columns([*sources])
        for field, kind in self._types.items():
            if field in sources:
                batch = batch.set_column(batch.schema.get_field_index(field), field, batch[field].cast(kind))
        for field, name in self._found.constants.items():
            is_flag = not self._shape and partitions[name] in ("true", "false")  # a folder's name has no type
            kind = self._types.get(field, pa.bool_() if is_flag else pa.string())
            batch = batch.append_column(field, pa.repeat(typed_value(partitions[name], kind), len(batch)))
        return batch

    def parse(self, payloads: Sequence[Any]) -> Block:
        table = pa.Table.from_batches(payloads, None if payloads else pa.schema([]))
        lines, row_lines, faults = table.num_rows, np.arange(table.num_rows), []
        if _IS_LIVE in table.column_names and not (is_live := table[_IS_LIVE].to_numpy()).all():
            faults.append(Fault(NOT_LIVE, None, row_lines[~is_live]))
            table, row_lines = table.filter(table[_IS_LIVE]), row_lines[is_live]
        rows, found = table.num_rows, set(table.column_names)
        arrays = {name: table[name] for name in self._places if name in found}
        strings = {name for name in self._strings & found if holds_strings(arrays[name].type)}
        cells = cells_from_arrow(
            {self._places[n]: arrays[n] for n in arrays if n in strings}, len(self._places), rows
        )
        typed = {
            name: values_of(arrays[name], self._inner.get(name, "")) if name in found else empty_values(rows)
            for name in self._places
            if name not in strings
        }
        values = MixedColumns(cells, self._places, typed)
        return self._encoder.encode(InputRows(values, lines, row_lines, faults=tuple(faults)))


class _LiveRows:
    """Tells, batch after batch of a file, which rows are the day's and not deleted."""

    def __init__(self, view: TableView) -> None:
        self._wanted, self._deleted = view.wanted, view.deletions()

    @classmethod
    def of(cls, view: TableView | None, maker: ChunkMaker) -> "_LiveRows | None":
        if not (view and view.leaves_rows_out):
            return None
        if maker.file_range.start == 0:  # the same bytes hold other rows on another day
            choice = bytearray(repr((view.wanted, view.packed_deletions)).encode())
            maker.add_to_digest(np.frombuffer(choice + bytes(PADDING), np.uint8), len(choice), 0)
        return cls(view)

    def among(self, batch: Any) -> Any:
        import pyarrow.compute as pc

        is_live = np.ones(len(batch), np.bool_)
        deleted, self._deleted = self._deleted[: len(batch)], self._deleted[len(batch) :]
        is_live[: len(deleted)] = ~deleted
        for name, value in self._wanted:
            column = batch[name] if name in batch.column_names else pa.nulls(len(batch))
            is_time = pa.types.is_timestamp(column.type)
            matches = (
                may_hold(column, column, value) if is_time else pc.equal(column.cast(pa.string()), value)
            )
            is_live &= matches.fill_null(False).to_numpy(False)
        return pa.array(is_live)


def _unpacked_size(batch: Any) -> int:
    """About the batch's bytes if its coded strings were spelled out."""
    size = batch.get_total_buffer_size()
    for place, kind in enumerate(batch.schema.types):
        if is_coded(kind):
            entries = batch.column(place).dictionary
            size += (len(batch) - len(entries)) * entries.get_total_buffer_size() // len(entries)
    return int(size)


def flattened(table: Any) -> Any:
    """The table with a column `a.b` for each member of a struct."""
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def raise_unless_damage(error: Exception) -> None:
    """Raise the error again unless the file's content caused it.

    Arrow reports much damage as a plain OSError, but unlike failing storage without an error number.
    """
    is_plain = type(error) is OSError and error.errno is None
    is_content = is_plain or isinstance(error, pa.ArrowException | UnicodeDecodeError)
    if isinstance(error, MemoryError) or not is_content:
        raise error
    require_spare_memory()


def quick_until_damage(quick: Iterator[Any], careful: Iterable[Any]) -> Iterator[Any]:
    """The quick batches. After damage the careful ones go on, which are smaller and so come closer to it."""
    given = 0
    try:
        for batch in quick:
            given += len(batch)
            yield batch
    except Exception as error:
        raise_unless_damage(error)
        for batch in careful:
            yield batch.slice(max(given, 0))
            given -= len(batch)


def _read_only_once(stored: IO[bytes], file_range: FileRange) -> Any:
    """Hold a remote range in memory, or the digest and the format's reader would each download it."""
    size = file_range.end - file_range.start
    if not is_url(file_range.file.path) or size > _MOST_HELD_BYTES:
        return stored
    (held := Fetched(stored)).fetch([(file_range.start, size)])
    return held


def _digest_range(stored: Any, maker: ChunkMaker) -> list[int]:
    """Add the range's bytes to the digest. Returns the offsets at which long runs of zeros start."""
    file_range, holes = maker.file_range, []
    stored.seek(file_range.start)
    content = np.empty(READ_BYTES, np.uint8)
    for offset in range(file_range.start, file_range.end, READ_BYTES):
        size = stored.readinto(content[: file_range.end - offset].data)
        maker.add_to_digest(content, size, offset)
        holes += (find_holes(content, size, LEAST_HOLE) + offset).tolist()
    stored.seek(0)
    return holes
