"""The kernel that reads a chunk's lines into tables, a line at a time so that its scratch stays in cache.

A slot's first id goes straight to its column. Further ids go to a list, and are merged in afterwards, so
that slots with one id a row, the usual kind, are written once and need no offsets.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctrprep.data.formats.slots.cells import LINE_FEED, counted_cells, field_cells, named_cells, split_tokens
from ctrprep.data.formats.slots.plan import Grammar, Kind, Records, Syntax
from ctrprep.data.formats.slots.problems import Problem
from ctrprep.data.formats.slots.values import (
    as_label_problem,
    is_logkey,
    read_class,
    read_dense,
    read_id,
    read_leading_integer,
    read_logkey,
)
from ctrprep.data.kernels.vectors import (
    VECTOR,
    Bytes,
    Word,
    clear_lowest_bit,
    low_bits,
    match_mask,
    signed,
    trailing_zeros,
)
from ctrprep.data.text import Positions
from ctrprep.jit import inline, kernel

FURTHER_ID = np.dtype([("value", np.int64), ("part", np.uint32), ("row", np.uint32), ("rank", np.uint32)])


class Tables(NamedTuple):
    """The good rows. All but `further` start as zeros."""

    integers: NDArray[np.int64]  # [column, row]
    reals: NDArray[np.float32]  # [row, column]
    further: Records  # of FURTHER_ID
    further_counts: Positions  # by part
    empty_counts: Positions  # by part


class Marks(NamedTuple):
    """The problems. All but `spans` start as zeros."""

    worst: Bytes  # by line
    problems: Bytes  # [line, part]
    spans: Positions  # [line, part, start or end]


class Scratch(NamedTuple):
    """Room for one line."""

    edges: Positions
    cells: Records
    counts: Positions  # by part; starts as zeros


@kernel
def find_line_ends(data: Bytes, size: int, ends: Positions) -> int:
    lines = 0
    for base in range(0, size, VECTOR):
        feeds = match_mask(data, base, LINE_FEED) & low_bits(size - base)
        while feeds:
            ends[lines] = base + trailing_zeros(feeds)
            lines += 1
            feeds = clear_lowest_bit(feeds)
    return lines


@kernel
def read_rows(
    data: Bytes,
    line_ends: Positions,
    grammar: Grammar,
    parts: Records,
    entries: Records,
    spellings: Bytes,
    rejected_from: int,
    scratch: Scratch,
    tables: Tables,
    marks: Marks,
) -> tuple[int, int]:
    """The numbers of good rows and of their further ids."""
    edges, cells, counts = scratch
    rows, further, start = 0, 0, 0
    for line in range(len(line_ends)):
        tokens = split_tokens(data, start, signed(line_ends[line]), edges)
        start = signed(line_ends[line]) + 1
        if tokens == 0:
            _mark(marks, line, grammar.whole_line, Problem.BLANK_LINE, start, start)
            continue
        if grammar.syntax == Syntax.COUNTED:
            found, problem = counted_cells(data, edges, tokens, parts, cells)
        elif grammar.syntax == Syntax.FIELDS:
            found, problem = field_cells(data, edges, tokens, grammar, parts, cells)
        else:
            found, problem = named_cells(data, edges, tokens, grammar, entries, spellings, cells)
        if problem != Problem.NONE:
            culprit = cells[found - 1]
            _mark(marks, line, culprit.part, problem, culprit.start, culprit.end)
            continue
        further_after = _store_cells(data, cells, found, grammar, parts, counts, tables, rows, further, marks, line)
        _check_counts(parts, counts, marks, line, edges[0], edges[2 * tokens - 1])
        if marks.worst[line] < rejected_from:
            _tally(counts, tables)
            rows, further = rows + 1, further_after
        else:
            _erase_row(tables, rows)
        for part in range(len(counts)):
            counts[part] = 0
    return rows, further


@inline
def _store_cells(
    data: Bytes,
    cells: Records,
    found: int,
    grammar: Grammar,
    parts: Records,
    counts: Positions,
    tables: Tables,
    row: int,
    further: int,
    marks: Marks,
    line: int,
) -> int:
    """Gives the number of further ids, with this row's."""
    for index in range(found):
        cell = cells[index]
        part, start, end = parts[cell.part], signed(cell.start), signed(cell.end)
        rank = counts[cell.part]
        if start == end and grammar.syntax == Syntax.COUNTED:
            problem = Problem.ZERO_COUNT
        elif part.kind == Kind.IDS:
            value, problem = read_id(data, start, end)
            if problem != Problem.NULL_MARKER:
                counts[cell.part] = rank + 1
                if rank == 0:
                    tables.integers[Word(part.column), Word(row)] = value
                else:
                    entry = tables.further[Word(further)]
                    entry.value, entry.part, entry.row, entry.rank = value, cell.part, row, rank
                    further += 1
        else:
            counts[cell.part] = rank + 1
            problem = _store_fixed(data, start, end, part, rank, tables, row)
        if problem != Problem.NONE:
            _mark(marks, line, cell.part, problem, start, end)
    return further


@inline
def _store_fixed(data: Bytes, start: int, end: int, part: Records, rank: int, tables: Tables, row: int) -> Problem:
    """Store a value of a part that has a fixed number of them."""
    if rank >= part.width:
        if part.kind == Kind.DENSE:
            return Problem.LONG_VECTOR
        return Problem.BAD_PREFIX if part.kind >= Kind.TEXT else Problem.REPEATED_LABEL
    integers, column = tables.integers, part.column
    problem = Problem.NONE
    if part.kind <= Kind.REAL_LABEL:
        tables.reals[row, column + rank], problem = read_dense(data, start, end)
        return problem if part.kind == Kind.DENSE else as_label_problem(problem)
    if part.kind == Kind.CLASS_LABEL:
        integers[column, row], problem = read_class(data, start, end, part.classes)
    elif part.kind == Kind.LEADING_INTEGER:
        integers[column, row], problem = read_leading_integer(data, start, end)
    else:
        integers[column, row], integers[column + 1, row] = start, end
    if part.kind == Kind.LOGKEY:
        if not is_logkey(data, start, end):
            return Problem.BAD_LOGKEY
        integers[column + 2, row], integers[column + 3, row], integers[column + 4, row] = read_logkey(data, start)
    return problem


@inline
def _check_counts(parts: Records, counts: Positions, marks: Marks, line: int, start: int, end: int) -> None:
    for index in range(len(parts)):
        part = parts[index]
        if part.kind == Kind.IDS or counts[index] >= part.width:
            continue
        if part.kind == Kind.DENSE:
            problem = Problem.SHORT_VECTOR if counts[index] else Problem.MISSING_DENSE
        else:
            problem = Problem.BAD_PREFIX if part.kind >= Kind.TEXT else Problem.MISSING_LABEL
        _mark(marks, line, index, problem, start, end)


@inline
def _tally(counts: Positions, tables: Tables) -> None:
    for part in range(len(counts)):
        tables.empty_counts[part] += counts[part] == 0
        tables.further_counts[part] += max(counts[part] - 1, 0)


@inline
def _erase_row(tables: Tables, row: int) -> None:
    for column in range(tables.integers.shape[0]):
        tables.integers[column, row] = 0
    for column in range(tables.reals.shape[1]):
        tables.reals[row, column] = 0


@inline
def _mark(marks: Marks, line: int, part: int, problem: Problem, start: int, end: int) -> None:
    if problem.value > marks.problems[line, part]:
        marks.problems[line, part] = problem.value
        marks.spans[line, part, 0], marks.spans[line, part, 1] = start, end
        marks.worst[line] = max(marks.worst[line], problem.value)


@kernel
def merge_further_ids(
    firsts: NDArray[np.int64],
    further: Records,
    places: NDArray[np.int64],
    starts: NDArray[np.int64],
    lods: NDArray[np.int64],
    values: NDArray[np.int64],
) -> None:
    """Make ragged columns. A part's is number `places[part]` in the others, and `lods` start as zeros."""
    for index in range(len(further)):
        lods[places[further[index].part], further[index].row + 1] = further[index].rank
    for place in range(len(lods)):
        for row in range(lods.shape[1] - 1):
            values[starts[place] + lods[place, row]] = firsts[place, row]
            lods[place, row + 1] += lods[place, row] + 1
    for index in range(len(further)):
        entry = further[index]
        place = places[entry.part]
        values[starts[place] + lods[place, entry.row] + entry.rank] = entry.value
