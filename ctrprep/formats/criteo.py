"""CriteoInput: a part is three files of fixed-size rows, with the label, 13 floats and 26 integers."""

from collections.abc import Generator, Sequence
from contextlib import ExitStack
from itertools import accumulate
from typing import IO

import numpy as np

from ctrprep.columns.block import Block, ReadOptions
from ctrprep.columns.faults import Effect, Rule
from ctrprep.columns.kernels.vectors import Bytes
from ctrprep.config.schema import Schema
from ctrprep.features.inputs import InputRows, Values
from ctrprep.features.rows import RowEncoder
from ctrprep.formats.by_name import absent_column, empty_values, needed_fields
from ctrprep.formats.criteo_files import ROW_BYTES
from ctrprep.formats.reading.chunks import Chunk, ChunkMaker
from ctrprep.formats.reading.files import open_unchanged
from ctrprep.formats.reading.holes import ZEROED, find_holes

_TYPES = (np.int32, np.float32, np.int32)
_LEAST_HOLE = 4096  # some forty rows on end whose categories are all 0

SIZES_DISAGREE = Rule(
    "criteo_sizes_disagree",
    Effect.BLOCK,
    "The label, dense and category files of this part do not hold the same whole number of rows.",
    "A row takes 4, 52 and 104 bytes of them. One file is cut off or compressed, or belongs to another part.",
)


class CriteoFormat:
    def __init__(self, schema: Schema, options: ReadOptions) -> None:
        self._encoder = RowEncoder(schema, options)
        self._fields = [field.name for field in schema.fields]
        self._names = schema.layout.traits.fixed_columns
        self._absent = [name for name in needed_fields(schema, options) if name.lower() not in self._names]

    def cut(self, maker: ChunkMaker, block_bytes: int) -> Generator[Chunk]:
        file_range, label_bytes = maker.file_range, ROW_BYTES[0]
        files = (file_range.file, *file_range.file.companions)
        sizes = [file.size for file in files]
        if self._absent or sizes != [file_range.file.size // label_bytes * width for width in ROW_BYTES]:
            self._refuse(maker)
            return
        rows = range(-(-file_range.start // label_bytes), -(-file_range.end // label_bytes))
        step = max(block_bytes // sum(ROW_BYTES), 1)
        with ExitStack() as stack:
            opened = [stack.enter_context(open_unchanged(file)) for file in files]
            for first in rows[::step]:
                count = min(step, rows.stop - first)
                tables = []
                # The digest is that of the three files end to end.
                for stored, width, before in zip(opened, ROW_BYTES, accumulate([0, *sizes]), strict=False):
                    tables.append(_read(stored, first * width, count * width))
                    maker.add_to_digest(tables[-1], count * width, before + first * width)
                if len(holes := find_holes(tables[-1], len(tables[-1]), _LEAST_HOLE)):
                    maker.fault_ahead(ZEROED, (holes + 3) // ROW_BYTES[-1])  # small ids end in zeros
                position = (first + count) * label_bytes
                yield maker.chunk(tables, size=count * sum(ROW_BYTES), lines=count, position=position)

    def parse(self, payloads: Sequence[list[Bytes]]) -> Block:
        columns = []
        for index, (kind, width) in enumerate(zip(_TYPES, ROW_BYTES, strict=True)):
            content = np.concatenate([np.empty(0, np.uint8), *(tables[index] for tables in payloads)])
            columns += list(content.view(kind).reshape(-1, width // 4).T.copy())
        rows = len(columns[0])
        known = dict(zip(self._names, map(Values, columns), strict=True))
        values = {name: known.get(name.lower()) or empty_values(rows) for name in self._fields}
        return self._encoder.encode(InputRows(values, rows, np.arange(rows)))

    def _refuse(self, maker: ChunkMaker) -> None:
        if maker.file_range.start:
            return
        for name in self._absent:
            maker.fault_of_file(absent_column(name, self._names), name)
        if not self._absent:
            maker.fault_of_file(SIZES_DISAGREE)


def _read(stored: IO[bytes], start: int, size: int) -> Bytes:
    stored.seek(start)
    # A file that has shrunk is filled up here, and reported as changed when it is closed.
    return np.frombuffer(bytearray(stored.read(size).ljust(size, b"\0")), np.uint8)
