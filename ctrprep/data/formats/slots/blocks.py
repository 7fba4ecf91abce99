"""From a chunk of slot lines to a block."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ctrprep.data.batch import Batch, Column
from ctrprep.data.block import Block, LineChunk, RawColumn, ReadOptions
from ctrprep.data.faults import Fault
from ctrprep.data.formats.slots.cells import CELL, EDGES_PER_STEP
from ctrprep.data.formats.slots.names import name_table
from ctrprep.data.formats.slots.plan import LOGKEY_COLUMNS, Grammar, Kind, Part, part_records
from ctrprep.data.formats.slots.problems import FIRST_ERROR, FIRST_UNTIDY, Problem, rule_for
from ctrprep.data.formats.slots.rows import (
    FURTHER_ID,
    Marks,
    Scratch,
    Tables,
    find_line_ends,
    merge_further_ids,
    read_rows,
)
from ctrprep.data.kernels.vectors import Bytes
from ctrprep.data.text import Positions, Text, offsets_of
from ctrprep.errors import UsageError, suggest
from ctrprep.findings import MAX_EXAMPLES

_ROWS_PER_CACHE_LINE = 8


def raw_names(parts: Sequence[Part]) -> list[str]:
    """The columns that have one value a row, an id slot's being its first."""
    names = [part.name for part in parts if part.width == 1]
    if any(part.kind == Kind.LOGKEY for part in parts):
        names += ["ins_id", *LOGKEY_COLUMNS]
    return list(dict.fromkeys(names))


class SlotParser:
    """A `LineParser`. It keeps nothing from one chunk to the next, so threads can share it."""

    def __init__(self, parts: Sequence[Part], grammar: Grammar, options: ReadOptions) -> None:
        known = raw_names(parts)
        for name in options.raw_columns:
            if name not in known:
                raise UsageError(f"No slot named {name!r} has one value a row.", hint=suggest(name, known))
        self._parts = parts
        self._grammar = grammar
        self._raw_columns = options.raw_columns
        self._rejected_from = int(FIRST_UNTIDY if options.strict else FIRST_ERROR)
        self._records, self._integer_columns, self._real_columns = part_records(parts)
        self._columns: list[int] = self._records["column"].tolist()
        self._names = name_table({parts[index].name: index for index in range(grammar.leading, len(parts))})

    def __call__(self, chunk: LineChunk) -> Block:
        lines = _lines(chunk)
        tables, marks = self._new_tables(len(lines), chunk.size), self._new_marks(len(lines))
        rows, further = read_rows(
            chunk.data,
            lines.ends,
            self._grammar,
            self._records,
            *self._names,
            self._rejected_from,
            self._new_scratch(int(lines.sizes.max(initial=0))),
            tables,
            marks,
        )
        tables = tables._replace(
            integers=tables.integers[:, :rows], reals=tables.reals[:rows], further=tables.further[:further]
        )
        rejected = np.flatnonzero(marks.worst >= self._rejected_from)
        return Block(
            lines=len(lines),
            batch=Batch(self._batch_columns(tables), rows),
            rejected_lines=rejected,
            rejected_text=lines.take(rejected),
            faults=self._faults(chunk.data, marks),
            raw=self._raw(chunk.data, tables) if self._raw_columns else {},
            empty_cells={
                part.name: count for part, count in zip(self._parts, tables.empty_counts.tolist(), strict=True) if count
            },
        )

    def _new_tables(self, lines: int, size: int) -> Tables:
        # Columns an odd number of cache lines apart do not evict one another.
        stride = (lines // _ROWS_PER_CACHE_LINE + 1 | 1) * _ROWS_PER_CACHE_LINE
        return Tables(
            integers=np.zeros((self._integer_columns, stride), np.int64),
            reals=np.zeros((lines, self._real_columns), np.float32),
            further=np.empty(size // 2, FURTHER_ID),
            further_counts=np.zeros(len(self._parts), np.int32),
            empty_counts=np.zeros(len(self._parts), np.int32),
        )

    def _new_marks(self, lines: int) -> Marks:
        shape = lines, len(self._parts) + 1
        return Marks(np.zeros(lines, np.uint8), np.zeros(shape, np.uint8), np.empty((*shape, 2), np.int32))

    def _new_scratch(self, longest_line: int) -> Scratch:
        return Scratch(
            edges=np.empty(longest_line + 1 + EDGES_PER_STEP, np.int32),
            cells=np.empty(longest_line + 1, CELL),
            counts=np.zeros(len(self._parts), np.int32),
        )

    def _batch_columns(self, tables: Tables) -> dict[str, Column]:
        ragged = self._ragged_columns(tables)
        one_a_row = np.arange(len(tables.reals) + 1)
        columns = {}
        for index, (part, column) in enumerate(zip(self._parts, self._columns, strict=True)):
            if part.kind == Kind.IDS:
                columns[part.name] = ragged[index] if index in ragged else Column(tables.integers[column], one_a_row)
            elif part.is_real:
                columns[part.name] = Column(np.ascontiguousarray(tables.reals[:, column : column + part.width]))
            elif part.kind == Kind.LOGKEY:
                columns["cmatch"] = Column(tables.integers[column + 2].reshape(-1, 1))
                columns["rank"] = Column(tables.integers[column + 3].reshape(-1, 1))
            elif part.kind != Kind.TEXT:
                columns[part.name] = Column(tables.integers[column].reshape(-1, 1))
        return columns

    def _ragged_columns(self, tables: Tables) -> dict[int, Column]:
        """By part, the id slots that have more than one id in some row."""
        if not len(tables.further):
            return {}
        rows = len(tables.reals)
        is_ragged = (self._records["kind"] == Kind.IDS) & (tables.further_counts > 0)
        starts = offsets_of(tables.further_counts[is_ragged] + rows)
        lods = np.zeros((len(starts) - 1, rows + 1), np.int64)
        values = np.empty(starts[-1], np.int64)
        firsts = np.ascontiguousarray(tables.integers[self._records["column"][is_ragged]])
        merge_further_ids(firsts, tables.further, np.cumsum(is_ragged) - 1, starts, lods, values)
        bounds = starts.tolist()
        return {
            part: Column(values[bounds[place] : bounds[place + 1]], lods[place])
            for place, part in enumerate(np.flatnonzero(is_ragged).tolist())
        }

    def _raw(self, data: Bytes, tables: Tables) -> dict[str, RawColumn]:
        raw: dict[str, RawColumn] = {}
        for part, column in zip(self._parts, self._columns, strict=True):
            if part.kind in (Kind.TEXT, Kind.LOGKEY):
                raw[part.name] = Text(data, *tables.integers[column : column + 2].astype(np.int32))
            elif part.name in self._raw_columns:
                raw[part.name] = tables.reals[:, column].copy() if part.is_real else tables.integers[column]
            if part.kind == Kind.LOGKEY:
                raw["ins_id"] = raw[part.name]
                raw.update(zip(LOGKEY_COLUMNS, tables.integers[column + 2 :], strict=False))
        return {name: raw[name] for name in self._raw_columns}

    def _faults(self, data: Bytes, marks: Marks) -> tuple[Fault, ...]:
        marked = np.flatnonzero(marks.worst)
        if not len(marked):
            return ()
        problems = marks.problems[marked]
        # What is said of a kept row would be untrue of a rejected one.
        problems[(marks.worst[marked, None] >= self._rejected_from) & (problems < self._rejected_from)] = 0
        faults = []
        for index in np.flatnonzero(problems.any(axis=0)).tolist():
            part = self._parts[index] if index < len(self._parts) else None
            for problem in np.flatnonzero(np.bincount(problems[:, index])[1:]) + 1:
                lines = marked[problems[:, index] == problem]
                values = _excerpts(data, marks.spans[lines[:MAX_EXAMPLES], index])
                faults.append(Fault(rule_for(Problem(problem), part), part.name if part else None, lines, values))
        return tuple(faults)


def _lines(chunk: LineChunk) -> Text:
    ends = np.empty(chunk.size + 1, np.int32)
    ends[0] = -1
    ends = ends[: find_line_ends(chunk.data, chunk.size, ends[1:]) + 1].copy()
    return Text(chunk.data, ends[:-1] + 1, ends[1:])


def _excerpts(data: Bytes, spans: Positions) -> tuple[str, ...]:
    return tuple(data[start : min(end, start + 80)].tobytes().decode(errors="replace") for start, end in spans)
