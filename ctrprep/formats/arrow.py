"""The step from Arrow to blocks, for every format that a library reads."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from ctrprep.columns.block import Block, ReadOptions
from ctrprep.columns.faults import Effect, Rule
from ctrprep.config.schema import Schema
from ctrprep.errors import UsageError
from ctrprep.features.inputs import InputRows
from ctrprep.features.rows import RowEncoder
from ctrprep.formats.arrow_values import inner_separators, list_depth, values_of
from ctrprep.formats.by_name import absent_column, empty_values, needed_fields
from ctrprep.formats.header import places_of
from ctrprep.formats.reading.chunks import Chunk, ChunkMaker
from ctrprep.formats.reading.files import open_unchanged
from ctrprep.formats.reading.holes import find_holes

READ_BYTES = 2 * 2**20
LEAST_HOLE = 8192  # a fast codec may pass over shorter runs

_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"

UNUSABLE_COLUMN = Rule(
    "column_unusable",
    Effect.BLOCK,
    "A column appears twice, or holds neither numbers, strings nor lists that its feature takes.",
    "Name a value inside a struct with a dot, as in `user.id`. Lists of lists need a feature with a "
    "`seq_multi_sep`. Write maps as strings with the feature's separators.",
)


class _Found(NamedTuple):
    """Where the fields are in files with one schema and one set of partition columns."""

    columns: list[str]  # to read
    sources: dict[str, str]  # each field's column, with dots into structs
    faults: list[tuple[Rule, str]]


class ArrowFormat(ABC):
    def __init__(self, schema: Schema, options: ReadOptions) -> None:
        self._encoder, self._inner = RowEncoder(schema, options), inner_separators(schema)
        self._fields = [field.name for field in schema.fields]
        self._needed = set(needed_fields(schema, options))
        self._checked: tuple[Any, list[str]] = pa.schema([("", pa.null())]), []
        self._found = _Found([], {}, [])

    @staticmethod
    def schema_of(stored: IO[bytes]) -> Any:
        """Only `init` needs it."""
        raise UsageError("No schema can be guessed for this format.", hint="Give one with --schema.")

    @abstractmethod
    def batches(self, stored: IO[bytes], maker: ChunkMaker, holes: list[int]) -> Iterator[tuple[Any, int]]:
        """The range's record batches, each with about where it ends. Long runs of zeros start at `holes`."""

    def columns_in(self, schema: Any, maker: ChunkMaker) -> list[str] | None:
        """The columns to read from a file. None if it lacks one, which has then been reported."""
        partitions = [*partitions_of(maker.file_range.file.path)]
        if not (schema.equals(self._checked[0]) and partitions == self._checked[1]):  # most files are alike
            self._checked, self._found = (schema, partitions), self._find(schema, partitions)
        for rule, column in self._found.faults if maker.file_range.start == 0 else ():
            maker.fault_of_file(rule, column)
        return None if self._found.faults else self._found.columns

    def _find(self, schema: Any, partitions: list[str]) -> _Found:
        stored = [(top.name, *each) for top in schema for each in _with_members(top.name, top.type)]
        names = [name for _, name, _ in stored]
        found, in_path = _Found([], {}, []), places_of(self._fields, partitions)
        for field, places in places_of(self._fields, names).items():
            top, name, kind = stored[places[0]] if places else ("", "", None)
            if len(places) == 1 and list_depth(kind) <= 1 + (field in self._inner):
                found.sources[field] = name
                found.columns.append(top)
            elif in_path[field] and not places:
                found.sources[field] = partitions[in_path[field][0]]
            elif field in self._needed:
                found.faults.append((UNUSABLE_COLUMN if places else absent_column(field, names), field))
        # Without any column, a library cannot tell how many rows there are.
        return found._replace(columns=[*dict.fromkeys(found.columns)] or schema.names[:1])

    def cut(self, maker: ChunkMaker, block_bytes: int) -> Generator[Chunk]:
        file = maker.file_range.file
        with open_unchanged(file) as stored:
            holes = _digest_range(stored, maker) if maker.with_digest else []
            for whole, position in self.batches(stored, maker, holes) if file.size else ():
                if not len(whole):
                    continue
                batch = self._by_field(whole, partitions_of(file.path))
                size = max(batch.get_total_buffer_size(), len(batch) * maker.least_line_bytes)
                step = max(-(-len(batch) // max(size // block_bytes, 1)), 1)
                for first in range(0, len(batch), step):
                    rows = batch.slice(first, step)
                    share = size * len(rows) // len(batch)
                    yield maker.chunk(rows, kind=batch.schema, size=share, lines=len(rows), position=position)

    def _by_field(self, batch: Any, partitions: Mapping[str, str | None]) -> Any:
        table = flattened(pa.Table.from_batches([batch]))
        arrays = dict(zip(table.column_names, (column.chunk(0) for column in table.columns), strict=True))
        columns = {
            field: arrays[name]
            if name in arrays
            else pa.repeat(pa.scalar(partitions[name], pa.string()), len(batch))
            for field, name in self._found.sources.items()
        }
        return pa.record_batch(columns) if columns else batch

    def parse(self, payloads: Sequence[Any]) -> Block:
        table = pa.Table.from_batches(payloads, None if payloads else pa.schema([]))
        rows, found = table.num_rows, set(table.column_names)
        values = {
            name: values_of(table[name], self._inner.get(name, "")) if name in found else empty_values(rows)
            for name in self._fields
        }
        return self._encoder.encode(InputRows(values, rows, np.arange(rows)))


def partitions_of(path: str) -> dict[str, str | None]:
    """The columns that Hive, Spark and pandas write into folder names, as in `platform=ios`."""
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {
        unquote(name): None if value == _NO_PARTITION else unquote(value)
        for name, sign, value in pairs
        if sign
    }


def flattened(table: Any) -> Any:
    """With a column `a.b` for each member of a struct."""
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def raise_unless_damage(error: Exception) -> None:
    """Arrow reports much damage as a plain OSError, but unlike failing storage without an error number."""
    is_plain = type(error) is OSError and error.errno is None
    if not (is_plain or isinstance(error, pa.ArrowException | UnicodeDecodeError)):
        raise error


def _with_members(name: str, kind: Any) -> Iterator[tuple[str, Any]]:
    yield name, kind
    for member in kind if pa.types.is_struct(kind) else ():
        yield from _with_members(f"{name}.{member.name}", member.type)


def _digest_range(stored: IO[bytes], maker: ChunkMaker) -> list[int]:
    """Gives the offsets at which long runs of zeros start."""
    file_range, holes = maker.file_range, []
    stored.seek(file_range.start)
    for offset in range(file_range.start, file_range.end, READ_BYTES):
        content = np.frombuffer(bytearray(stored.read(min(READ_BYTES, file_range.end - offset))), np.uint8)
        maker.add_to_digest(content, len(content), offset)
        holes += (find_holes(content, len(content), LEAST_HOLE) + offset).tolist()
    stored.seek(0)
    return holes
