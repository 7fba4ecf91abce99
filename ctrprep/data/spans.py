"""Hands each line of a block, with its faults, back to the piece that it came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from ctrprep.data.block import Block
from ctrprep.data.faults import BLANK_LINE, Fault
from ctrprep.data.parts import Part
from ctrprep.data.splits import Piece
from ctrprep.data.text import Text


@dataclass(frozen=True, slots=True)
class Span:
    """One piece's share of a block. Its lines count from 0 at the piece's first line, a header included."""

    piece: Piece
    first_line: int
    lines: int
    rows: int  # good and rejected
    bytes_read: int  # stored bytes; they add up to the piece's
    digest: int  # adds up, modulo 2**64, to that of the file's unpacked content
    header: bytes | None  # the file's first line, where the layout has a header
    is_unended: bool  # it holds the file's last line, which has no line end
    faults: tuple[Fault, ...]  # the parser's and the file's; one of the whole file may come in each span
    rejected_lines: NDArray[np.int64]
    rejected_text: Text

    def good_lines(self) -> NDArray[np.int64]:
        left_out = np.concatenate([self.rejected_lines, *_blank_lines(self.faults)])
        return np.setdiff1d(self.first_line + np.arange(self.lines), left_out)


def spans_of(block: Block, parts: Sequence[Part]) -> tuple[Span, ...]:
    edges = [0, *accumulate(part.lines for part in parts)]
    faults = [list(part.faults) for part in parts]
    for fault in block.faults:
        for index, share in _shares(fault, parts, edges):
            faults[index].append(share)
    cuts = np.searchsorted(block.rejected_lines, edges).tolist()
    rows = len(block.batch) + len(block.rejected_lines)
    none_rejected = _rejected(block, 0, 0, 0)
    return tuple(
        Span(
            part.piece,
            part.first_line,
            part.lines,
            rows if part.lines == block.lines else part.lines - sum(map(len, _blank_lines(faults[index]))),
            part.bytes_read,
            part.digest,
            part.header,
            part.is_unended,
            tuple(faults[index]),
            *(
                _rejected(block, cuts[index], cuts[index + 1], part.first_line - edges[index])
                if cuts[index] < cuts[index + 1]
                else none_rejected
            ),
        )
        for index, part in enumerate(parts)
    )


def _blank_lines(faults: Sequence[Fault]) -> list[NDArray[np.int64]]:
    return [fault.lines for fault in faults if fault.rule.code == BLANK_LINE.code]


def _shares(fault: Fault, parts: Sequence[Part], edges: list[int]) -> list[tuple[int, Fault]]:
    """The fault as each part has it, with the part's position."""
    if not len(fault.lines):
        return [(index, fault) for index, part in enumerate(parts) if part.payload is not None]
    cuts = np.searchsorted(fault.lines, edges).tolist()
    shares = []
    for index, part in enumerate(parts):
        if (start := cuts[index]) < (end := cuts[index + 1]):
            lines = fault.lines[start:end] + (part.first_line - edges[index])
            shares.append((index, Fault(fault.rule, fault.column, lines, fault.values[start:end])))
    return shares


def _rejected(block: Block, start: int, end: int, shift: int) -> tuple[NDArray[np.int64], Text]:
    return block.rejected_lines[start:end] + shift, block.rejected_text.take(slice(start, end))
