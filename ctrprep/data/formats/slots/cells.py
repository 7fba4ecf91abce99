"""Kernels that find the cells of each line: a value's bytes, and the part that it belongs to.

The commonest cell, a slot's first id in plain digits, goes straight to its column. All others are listed,
to be read in a second pass. That keeps these loops small enough for the processor's registers.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctrprep.data.formats.slots.names import UNKNOWN, find_part
from ctrprep.data.formats.slots.plan import Grammar, Kind, Records, Syntax
from ctrprep.data.formats.slots.problems import Problem
from ctrprep.data.formats.slots.tokens import find_byte, plain_count, plain_id, split_tokens, token_at
from ctrprep.data.kernels.vectors import Bytes, Word, signed
from ctrprep.data.text import Positions
from ctrprep.jit import inline, kernel

# `rank` counts the part's values in the row, from 0.
CELL = np.dtype(
    [
        ("start", np.uint32),
        ("end", np.uint32),
        ("rank", np.uint32),
        ("part", np.uint16),
        ("problem", np.uint16),
    ],
    align=True,
)
NO_ROW = -1

_COLON, _COMMA = b":,"


class Found(NamedTuple):
    """What the first pass finds. A line has a row if its structure is sound."""

    cells: Records
    cell_ends: Positions  # by line
    rows: Positions  # by line
    counts: Positions  # [row, part]; starts as zeros
    integers: NDArray[np.int64]  # [part, row]; starts as zeros


class Line(NamedTuple):
    """The line at hand, and its row's share of `Found`."""

    data: Bytes
    edges: Positions
    tokens: int
    counts: Positions
    integers: NDArray[np.int64]
    cells: Records


@kernel
def find_cells(
    data: Bytes,
    line_ends: Positions,
    grammar: Grammar,
    parts: Records,
    fixed_parts: Positions,
    entries: Records,
    spellings: Bytes,
    edges: Positions,
    found: Found,
) -> tuple[int, int]:
    """The numbers of rows and of listed cells."""
    row, listed, start = 0, 0, 0
    for number in range(len(line_ends)):
        end = signed(line_ends[number])
        tokens = split_tokens(data, start, end, edges)
        line = Line(data, edges, tokens, found.counts[row], found.integers[:, row], found.cells[listed:])
        if tokens == 0:
            cells = _unsound(line, grammar.whole_line, Problem.BLANK_LINE, start, start)
        elif grammar.syntax == Syntax.COUNTED:
            cells = _counted_cells(line, parts)
        elif grammar.syntax == Syntax.FIELDS:
            cells = _field_cells(line, grammar, parts)
        else:
            cells = _named_cells(line, grammar, parts, entries, spellings)
        if cells == NO_ROW:
            found.rows[number] = NO_ROW
            listed += 1
        else:
            found.rows[number] = row
            listed += _list_shortfalls(line, cells, parts, fixed_parts)
            row += 1
        found.cell_ends[number] = listed
        start = end + 1
    return row, listed


@kernel
def _counted_cells(line: Line, parts: Records) -> int:
    """MultiSlot: for each part, a count and so many values."""
    listed, token = 0, 0
    for part in range(len(parts)):
        if token == line.tokens:
            return _cut_short(line, part, 0)
        start, end = token_at(line.edges, token)
        count = plain_count(line.data, start, end)
        token += 1
        if count == 1 and token < line.tokens:
            start, end = token_at(line.edges, token)
            listed = _take(line, listed, parts, part, 0, start, end)
        elif count < 0:
            return _unsound(line, part, Problem.BAD_COUNT, start, end)
        elif count > line.tokens - token:
            return _cut_short(line, part, token - 1)
        elif count == 0:
            listed = _list(line, listed, part, 0, start, end, Problem.ZERO_COUNT)
        else:
            for rank in range(count):
                start, end = token_at(line.edges, token + rank)
                listed = _list(line, listed, part, rank, start, end, Problem.NONE)
        line.counts[part] = count
        token += count
    return listed if token == line.tokens else _surplus(line, token)


@kernel
def _named_cells(line: Line, grammar: Grammar, parts: Records, entries: Records, spellings: Bytes) -> int:
    """`name:value` or `value:name`, after the leading parts. Names that are not wanted are skipped."""
    if line.tokens < grammar.leading:
        return _cut_short(line, line.tokens, 0)
    for part in range(grammar.leading):
        start, end = token_at(line.edges, part)
        _list(line, part, part, 0, start, end, Problem.NONE)
        line.counts[part] = 1
    listed = grammar.leading
    name_first = grammar.syntax == Syntax.NAME_FIRST
    for token in range(grammar.leading, line.tokens):
        start, end = token_at(line.edges, token)
        colon, has_more = find_byte(line.data, start, end, _COLON)
        name_start, name_end = (start, colon) if name_first else (colon + 1, end)
        if colon == end or name_start == name_end or (has_more and not name_first):
            if grammar.skips_stray_tokens:
                continue
            return _unsound(line, grammar.whole_line, Problem.STRAY_TOKEN, start, end)
        part = find_part(entries, spellings, line.data, name_start, name_end)
        if part != UNKNOWN:
            rank = signed(line.counts[Word(part)])
            line.counts[Word(part)] = rank + 1
            start, end = (colon + 1, end) if name_first else (start, colon)
            listed = _take(line, listed, parts, part, rank, start, end)
    return listed


@kernel
def _field_cells(line: Line, grammar: Grammar, parts: Records) -> int:
    """Each part has a token, with commas between its values. Only among ids may a piece be empty."""
    if line.tokens > grammar.most_fields:
        return _surplus(line, grammar.most_fields)
    listed = 0
    for part in range(len(parts)):
        if parts[part].position >= line.tokens:
            return _cut_short(line, part, 0)
        field_start, end = token_at(line.edges, parts[part].position)
        start, rank = field_start, 0
        while start < end:
            comma, _ = find_byte(line.data, start, end, _COMMA)
            if comma > start or parts[part].kind != Kind.IDS:
                listed = _take(line, listed, parts, part, rank, start, comma)
                rank += 1
            start = comma + 1
        if rank == 0:
            return _unsound(line, part, Problem.BAD_ID, field_start, end)
        line.counts[part] = rank
    return listed


@inline
def _take(line: Line, listed: int, parts: Records, part: int, rank: int, start: int, end: int) -> int:
    """Store a cell, or list it. Gives the number of those listed."""
    if rank == 0 and parts[Word(part)].kind == Kind.IDS:
        value, is_plain = plain_id(line.data, start, end)
        if is_plain:
            line.integers[Word(part)] = value
            return listed
    return _list(line, listed, part, rank, start, end, Problem.NONE)


@inline
def _list(line: Line, listed: int, part: int, rank: int, start: int, end: int, problem: Problem) -> int:
    cell = line.cells[Word(listed)]
    cell.start, cell.end, cell.rank, cell.part, cell.problem = start, end, rank, part, problem.value
    return listed + 1


@inline
def _list_shortfalls(line: Line, listed: int, parts: Records, fixed_parts: Positions) -> int:
    """List a problem for each part that has fewer values than it should."""
    for part in fixed_parts:
        if line.counts[part] < parts[part].width:
            if parts[part].kind == Kind.DENSE:
                problem = Problem.SHORT_VECTOR if line.counts[part] else Problem.MISSING_DENSE
            else:
                problem = Problem.BAD_PREFIX if parts[part].kind >= Kind.TEXT else Problem.MISSING_LABEL
            listed = _list(line, listed, part, 0, line.edges[0], line.edges[2 * line.tokens - 1], problem)
    return listed


@inline
def _cut_short(line: Line, part: int, token: int) -> int:
    return _unsound(line, part, Problem.CUT_SHORT, line.edges[2 * token], line.edges[2 * line.tokens - 1])


@inline
def _surplus(line: Line, token: int) -> int:
    whole_line = len(line.counts)
    return _unsound(line, whole_line, Problem.SURPLUS, line.edges[2 * token], line.edges[2 * line.tokens - 1])


@inline
def _unsound(line: Line, part: int, problem: Problem, start: int, end: int) -> int:
    """Leave the row as it was found, and list the line's problem as its only cell."""
    for index in range(len(line.counts) if line.tokens else 0):
        line.counts[index], line.integers[index] = 0, 0
    _list(line, 0, part, 0, start, end, problem)
    return NO_ROW
