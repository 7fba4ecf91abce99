"""RTPInput, whose features share one outer column, and RTPInputV2, whose values come with their names."""

import re
from collections import Counter
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns import strings
from ctrprep.columns.block import Block, LineBuffer, ReadOptions
from ctrprep.columns.cells import Cells
from ctrprep.columns.faults import Effect, Rule
from ctrprep.columns.text import Text
from ctrprep.config.schema import Layout, Schema
from ctrprep.features.items import as_bytes
from ctrprep.features.rows import RowEncoder
from ctrprep.formats.delimited import Lines, field_count, split_cells
from ctrprep.formats.header import is_wordy, title_lines
from ctrprep.formats.reading.lines import Head, LineFormat

_BAD_PAIR = Rule(
    "bad_pair",
    Effect.REJECT,
    "An entry is not one name and one value with byte 0x03 between them.",
    "RTPInputV2 lines hold such entries, with byte 0x02 between them.",
)
_SAMPLED_LINES = 10


def reader(schema: Schema, options: ReadOptions) -> LineFormat:
    if schema.layout.traits.outer_columns:
        return LineFormat(_ColumnsParser(schema, options).parse, partial(_look, schema.layout))
    return LineFormat(_PairsParser(schema, options).parse)


def _look(layout: Layout, head: bytes) -> Head:
    titles = title_lines(head, lambda line: layout.rtp_separator not in line and is_wordy(line))
    return Head(titles, header=blank_row(layout, head.split(b"\n", titles)[-1]))


def blank_row(layout: Layout, head: bytes) -> bytes:
    """An empty row with as many outer columns as most of a file's first lines have. It serves as a header."""
    separator, least = as_bytes(layout.rtp_separator), max(layout.rtp_columns)
    if layout.has_quotes:
        head = re.sub(rb'"[^"\n]*"', b"", head)
    counts = [line.count(separator) for line in head.split(b"\n", _SAMPLED_LINES)[:_SAMPLED_LINES]]
    votes = Counter(count for count in counts if count >= least)
    return separator * min(votes, key=lambda count: (-votes[count], count), default=least)


class _ColumnsParser:
    def __init__(self, schema: Schema, options: ReadOptions) -> None:
        self._encoder = RowEncoder(schema, options)
        self._outer_separator = as_bytes(schema.layout.rtp_separator)[0]
        self._separator = as_bytes(schema.layout.separator)[0]
        self._selected = np.array(schema.layout.rtp_columns, np.int64)
        self._quoted = schema.layout.has_quotes
        names = [field.name for field in schema.fields]
        self._outer_fields = [names.index(name) for name in schema.outer_fields]
        is_feature = ~np.isin(names, schema.outer_fields)
        self._width = max(int(is_feature.sum()), 1)
        self._sources = np.maximum(np.cumsum(is_feature) - 1, 0)  # those of outer fields are overwritten

    def parse(self, chunk: LineBuffer) -> Block:
        lines = Lines(chunk)
        width = 1 + (int(self._selected.max()) if chunk.header is None else len(chunk.header))
        outer, counts = split_cells(
            lines.text, self._outer_separator, width, self._selected, quoted=self._quoted
        )
        lines.drop_miscounted(field_count(f"{width} outer"), counts, width)
        cells, counts = split_cells(
            outer.column(-1), self._separator, self._width, self._sources, quoted=False
        )
        whole = counts == self._width
        lines.drop_miscounted(field_count(f"{self._width} feature"), counts, self._width)
        for index, column in enumerate(self._outer_fields):
            text = outer.column(index).take(whole)
            cells.starts[column, : cells.rows], cells.ends[column, : cells.rows] = text.starts, text.ends
        return self._encoder.encode(lines.rows(cells))


class _PairsParser:
    def __init__(self, schema: Schema, options: ReadOptions) -> None:
        self._encoder = RowEncoder(schema, options)
        self._names = strings.Vocabulary(field.name for field in schema.fields)
        self._width = len(schema.fields)

    def parse(self, chunk: LineBuffer) -> Block:
        lines = Lines(chunk)
        halves, rows, broken = _split_pairs(lines.text)
        if broken.any():
            lines.drop(_BAD_PAIR, broken)
            halves, rows, _ = _split_pairs(lines.text)
        columns = self._names.lookup(halves.take(slice(0, None, 2)))
        known = np.flatnonzero(columns >= 0)
        places = columns[known] * len(lines.text) + rows[known]
        return self._encoder.encode(
            lines.rows(self._place(halves.take(2 * known + 1), places, len(lines.text)))
        )

    def _place(self, values: Text, places: NDArray[np.int64], rows: int) -> Cells:
        """Put values at their places in the flattened table. A repeated name's are joined by commas."""
        holders = np.empty(self._width * rows, np.int32)
        holders[places] = order = np.arange(len(places))
        if (holders[places] != order).any():
            order = np.argsort(places, kind="stable")
            places, firsts = np.unique(places[order], return_index=True)
            values = strings.join_pieces(values.take(order), np.append(firsts, len(order)), b",")
        starts, ends = np.zeros((2, self._width * rows), np.int32)
        starts[places], ends[places] = values.starts, values.ends
        return Cells(values.data, starts.reshape(self._width, rows), ends.reshape(self._width, rows), rows)


def _split_pairs(lines: Text) -> tuple[Text, NDArray[np.int64], NDArray[np.bool_]]:
    """Names and values in turn, the line of each entry, and the lines with an entry that is no pair."""
    entries, lod = strings.split_any(lines, b"\x02")
    halves, halves_lod = strings.split_on(entries, b"\x03")
    rows = np.repeat(np.arange(len(lines)), np.diff(lod))
    broken = np.zeros(len(lines), np.bool_)
    broken[rows[np.diff(halves_lod) != 2]] = True
    return halves, rows, broken
