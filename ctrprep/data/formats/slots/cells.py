"""Kernels that find the cells of one line: each value's bytes, and the part that it belongs to.

Token `i` of the line is `data[edges[2 * i]:edges[2 * i + 1]]`. Each syntax fills `cells` and gives their
number. Where a line makes no sense, it gives a problem too, and the last cell says where.
"""

import numpy as np

from ctrprep.data.formats.slots.names import UNKNOWN, find_part
from ctrprep.data.formats.slots.plan import Grammar, Kind, Records, Syntax
from ctrprep.data.formats.slots.problems import Problem
from ctrprep.data.kernels.digits import NINE, ZERO
from ctrprep.data.kernels.vectors import (
    VECTOR,
    Bytes,
    Word,
    clear_lowest_bit,
    count_bits,
    low_bits,
    match_mask,
    signed,
    trailing_zeros,
)
from ctrprep.data.text import Positions
from ctrprep.jit import inline

CELL = np.dtype([("part", np.uint32), ("start", np.uint32), ("end", np.uint32)], align=True)
LINE_FEED, _SPACE, _TAB, _RETURN, _COLON, _COMMA = b"\n \t\r:,"
EDGES_PER_STEP = 8

_LARGEST_COUNT = 2**31


@inline
def split_tokens(data: Bytes, start: int, end: int, edges: Positions) -> int:
    """Fill `edges` and give the number of tokens. Up to EDGES_PER_STEP more edges are overwritten."""
    found = Word(0)
    blank_before = Word(1)
    for base in range(start, end + 1, VECTOR):
        blanks = match_mask(data, base, _SPACE) | match_mask(data, base, _TAB) | match_mask(data, base, _RETURN)
        blanks |= ~low_bits(end - base)
        changes = blanks ^ (blanks << Word(1) | blank_before)
        blank_before = blanks >> Word(VECTOR - 1)
        at = found
        found += Word(count_bits(changes))
        while at < found:
            for _ in range(EDGES_PER_STEP):
                edges[at] = base + trailing_zeros(changes)
                changes = clear_lowest_bit(changes)
                at += Word(1)
    return signed(found) >> 1


@inline
def counted_cells(data: Bytes, edges: Positions, tokens: int, parts: Records, cells: Records) -> tuple[int, Problem]:
    """MultiSlot: for each part, a count and so many values. A count of 0 gives one cell without bytes."""
    found, token = 0, 0
    for part in range(len(parts)):
        if token == tokens:
            return _add(cells, found, part, edges[0], edges[2 * tokens - 1]), Problem.CUT_SHORT
        start, end = _token(edges, token)
        token += 1
        count = _count(data, start, end)
        if count < 0:
            return _add(cells, found, part, start, end), Problem.BAD_COUNT
        if count > tokens - token:
            return _add(cells, found, part, start, edges[2 * tokens - 1]), Problem.CUT_SHORT
        if count == 0:
            found = _add(cells, found, part, start, start)
        while count > 0:
            start, end = _token(edges, token)
            found = _add(cells, found, part, start, end)
            token += 1
            count -= 1
    if token < tokens:
        return _add(cells, found, len(parts), edges[2 * token], edges[2 * tokens - 1]), Problem.SURPLUS
    return found, Problem.NONE


@inline
def named_cells(
    data: Bytes,
    edges: Positions,
    tokens: int,
    grammar: Grammar,
    entries: Records,
    spellings: Bytes,
    cells: Records,
) -> tuple[int, Problem]:
    """`name:value` or `value:name`, after the leading parts. Names that are not wanted are skipped."""
    found = 0
    if tokens < grammar.leading:
        return _add(cells, found, tokens, edges[0], edges[2 * tokens - 1]), Problem.CUT_SHORT
    for token in range(grammar.leading):
        start, end = _token(edges, token)
        found = _add(cells, found, token, start, end)
    name_first = grammar.syntax == Syntax.NAME_FIRST
    for token in range(grammar.leading, tokens):
        start, end = _token(edges, token)
        colon, has_more = _find(data, start, end, _COLON)
        name_start, name_end = (start, colon) if name_first else (colon + 1, end)
        if colon == end or name_start == name_end or (has_more and not name_first):
            if grammar.skips_stray_tokens:
                continue
            return _add(cells, found, grammar.whole_line, start, end), Problem.STRAY_TOKEN
        part = find_part(entries, spellings, data, name_start, name_end)
        if part != UNKNOWN:
            found = _add(cells, found, part, colon + 1 if name_first else start, end if name_first else colon)
    return found, Problem.NONE


@inline
def field_cells(
    data: Bytes, edges: Positions, tokens: int, grammar: Grammar, parts: Records, cells: Records
) -> tuple[int, Problem]:
    """Each part has a token, with commas between its values. Only among ids may a piece be empty."""
    found = 0
    if tokens > grammar.most_fields:
        surplus = edges[2 * grammar.most_fields]
        return _add(cells, found, grammar.whole_line, surplus, edges[2 * tokens - 1]), Problem.SURPLUS
    for part in range(len(parts)):
        if parts[part].position >= tokens:
            return _add(cells, found, part, edges[0], edges[2 * tokens - 1]), Problem.CUT_SHORT
        field_start, end = _token(edges, parts[part].position)
        start, first = field_start, found
        while start < end:
            comma, _ = _find(data, start, end, _COMMA)
            if comma > start or parts[part].kind != Kind.IDS:
                found = _add(cells, found, part, start, comma)
            start = comma + 1
        if found == first:
            return _add(cells, found, part, field_start, end), Problem.BAD_ID
    return found, Problem.NONE


@inline
def _token(edges: Positions, token: int) -> tuple[int, int]:
    return signed(edges[Word(2 * token)]), signed(edges[Word(2 * token + 1)])


@inline
def _add(cells: Records, found: int, part: int, start: int, end: int) -> int:
    cell = cells[Word(found)]
    cell.part, cell.start, cell.end = part, start, end
    return found + 1


@inline
def _count(data: Bytes, start: int, end: int) -> int:
    """-1 unless the token is all digits. Nearly every count is 1."""
    if end - start == 1 and data[Word(start)] == ZERO + 1:
        return 1
    count = 0
    for at in range(start, end):
        if not ZERO <= data[at] <= NINE:
            return -1
        count = min(10 * count + data[at] - ZERO, _LARGEST_COUNT)
    return count


@inline
def _find(data: Bytes, start: int, end: int, byte: int) -> tuple[int, bool]:
    """Where a byte first occurs in a range, else its end; and whether it occurs again within a vector."""
    while True:
        matches = match_mask(data, start, byte) & low_bits(end - start)
        if matches or end - start <= VECTOR:
            return min(start + trailing_zeros(matches), end), bool(clear_lowest_bit(matches))
        start += VECTOR
