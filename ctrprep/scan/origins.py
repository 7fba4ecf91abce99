"""Hands each line of a block, with its faults, back to the range that it came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns.block import Block
from ctrprep.columns.faults import BLANK_LINE, CONTINUED_LINE, NOT_LIVE, Fault
from ctrprep.columns.text import Text
from ctrprep.formats.reading.chunks import Chunk
from ctrprep.formats.reading.files import FileRange


@dataclass(frozen=True, slots=True)
class Origin:
    """One range's share of a block. Its lines count from 0 at the range's first line, a header included."""

    file_range: FileRange
    first_line: int
    lines: int
    rows: int  # good and rejected
    bytes_read: int  # stored bytes; they add up to the range's
    digest: int  # adds up, modulo 2**64, to that of the file's unpacked content
    header: bytes | None  # the file's first line, where the layout has a header
    is_unended: bool  # it holds the file's last line, which has no line end
    faults: tuple[Fault, ...]  # the parser's and the file's; one of the whole file may come in each origin
    rejected_lines: NDArray[np.int64]
    rejected_text: Text

    def good_lines(self) -> NDArray[np.int64]:
        left_out = np.concatenate([self.rejected_lines, *_blank_lines(self.faults)])
        return np.setdiff1d(self.first_line + np.arange(self.lines), left_out)


def origins_of(block: Block, chunks: Sequence[Chunk]) -> tuple[Origin, ...]:
    edges = [0, *accumulate(chunk.lines for chunk in chunks)]
    faults = [list(chunk.faults) for chunk in chunks]
    for fault in block.faults:
        for index, share in _shares(fault, chunks, edges):
            faults[index].append(share)
    cuts = np.searchsorted(block.rejected_lines, edges).tolist()
    rows = len(block.batch) + len(block.rejected_lines)
    no_text = block.rejected_text.take(slice(0))
    return tuple(
        Origin(
            chunk.file_range,
            chunk.first_line,
            chunk.lines,
            rows if chunk.lines == block.lines else chunk.lines - sum(map(len, _blank_lines(faults[index]))),
            chunk.bytes_read,
            chunk.digest,
            chunk.header,
            chunk.is_unended,
            tuple(faults[index]),
            block.rejected_lines[start:end] + (chunk.first_line - edges[index]),
            block.rejected_text.take(slice(start, end)) if start < end else no_text,
        )
        for index, (chunk, (start, end)) in enumerate(zip(chunks, pairwise(cuts), strict=True))
    )


def _blank_lines(faults: Sequence[Fault]) -> list[NDArray[np.int64]]:
    codes = BLANK_LINE.code, CONTINUED_LINE.code, NOT_LIVE.code
    return [fault.lines for fault in faults if fault.rule.code in codes]


def _shares(fault: Fault, chunks: Sequence[Chunk], edges: list[int]) -> list[tuple[int, Fault]]:
    """The fault as each chunk has it, with the chunk's position."""
    if not len(fault.lines):
        return [(index, fault) for index, chunk in enumerate(chunks) if chunk.payload is not None]
    cuts = np.searchsorted(fault.lines, edges).tolist()
    shares = []
    for index, chunk in enumerate(chunks):
        if (start := cuts[index]) < (end := cuts[index + 1]):
            lines = fault.lines[start:end] + (chunk.first_line - edges[index])
            shares.append((index, Fault(fault.rule, fault.column, lines, fault.values[start:end])))
    return shares
