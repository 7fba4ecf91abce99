"""The step from Arrow to blocks, for every format that a library reads."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa

from ctrprep.columns.block import Block, ReadOptions
from ctrprep.columns.faults import Effect, Rule
from ctrprep.config.schema import Schema
from ctrprep.features.inputs import InputRows
from ctrprep.features.rows import RowEncoder
from ctrprep.formats.arrow_values import is_usable, values_of
from ctrprep.formats.by_name import absent_column, empty_values, needed_fields
from ctrprep.formats.reading.chunks import Chunk, ChunkMaker
from ctrprep.formats.reading.files import open_unchanged
from ctrprep.formats.reading.holes import find_holes

READ_BYTES = 2 * 2**20
LEAST_HOLE = 8192  # a fast codec may pass over shorter runs

UNUSABLE_COLUMN = Rule(
    "column_unusable",
    Effect.BLOCK,
    "A column appears twice, or holds neither numbers, strings nor flat lists of them.",
    "Write structs, maps and nested lists as strings with the feature's separators.",
)


class ArrowFormat(ABC):
    def __init__(self, schema: Schema, options: ReadOptions) -> None:
        self._encoder = RowEncoder(schema, options)
        self._fields = [field.name for field in schema.fields]
        self._needed = set(needed_fields(schema, options))
        self._checked: tuple[Any, list[str], list[tuple[Rule, str]]] = (pa.schema([("", pa.null())]), [], [])

    @abstractmethod
    def batches(self, stored: IO[bytes], maker: ChunkMaker, holes: list[int]) -> Iterator[tuple[Any, int]]:
        """The range's record batches, each with about where it ends. Long runs of zeros start at `holes`."""

    def columns_in(self, schema: Any, maker: ChunkMaker) -> list[str] | None:
        """The columns to read from a file. None if it lacks one, which has then been reported."""
        if not schema.equals(self._checked[0]):  # most files have the same columns as the one before
            columns, faults = [], []
            for name in self._fields:
                found = schema.get_all_field_indices(name)
                if len(found) == 1 and is_usable(schema.field(name).type):
                    columns.append(name)
                elif name in self._needed:
                    faults.append((UNUSABLE_COLUMN if found else absent_column(name, schema.names), name))
            self._checked = schema, columns, faults
        for rule, column in self._checked[2] if maker.file_range.start == 0 else ():
            maker.fault_of_file(rule, column)
        return None if self._checked[2] else self._checked[1]

    def cut(self, maker: ChunkMaker, block_bytes: int) -> Generator[Chunk]:
        with open_unchanged(maker.file_range.file) as stored:
            holes = _digest_range(stored, maker) if maker.with_digest else []
            for batch, position in self.batches(stored, maker, holes) if maker.file_range.file.size else ():
                size = max(batch.get_total_buffer_size(), len(batch) * maker.least_line_bytes)
                step = max(-(-len(batch) // max(size // block_bytes, 1)), 1)
                for first in range(0, len(batch), step):
                    rows = batch.slice(first, step)
                    share = size * len(rows) // len(batch)
                    yield maker.chunk(rows, kind=batch.schema, size=share, lines=len(rows), position=position)

    def parse(self, payloads: Sequence[Any]) -> Block:
        table = pa.Table.from_batches(payloads, None if payloads else pa.schema([]))
        rows = table.num_rows
        found = dict(zip(table.column_names, map(values_of, table.columns), strict=True))
        values = {name: found.get(name) or empty_values(rows) for name in self._fields}
        return self._encoder.encode(InputRows(values, rows, np.arange(rows)))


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
