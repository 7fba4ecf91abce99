"""Cuts text files into whole lines, for the parser of any line format."""

import codecs
import re
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ctrprep.data.block import Block, LineChunk, LineParser
from ctrprep.data.compression import compression_of
from ctrprep.data.faults import Effect, Rule
from ctrprep.data.holes import ZEROED, find_holes
from ctrprep.data.kernels.vectors import VECTOR, count_bits, low_bits, match_mask
from ctrprep.data.parts import Ledger, Part
from ctrprep.data.signatures import foreign_file
from ctrprep.data.text import PADDING
from ctrprep.data.walk import open_unchanged
from ctrprep.data.window import Window
from ctrprep.jit import kernel

MAX_LINE_BYTES = 16 * 2**20  # with its line feed
_HEAD_BYTES = 64 * 1024  # what a file is judged by
_SLACK = 32 * 1024  # read past a chunk's planned end, where its last line most likely ends
_LINE_FEED = 10
_NEXT_LINE_FEED = re.compile(rb"\n")
_WHOLE_LINES = re.compile(rb".*\n", re.DOTALL)  # it matches backwards from the end, so it is quick
_UTF16_WITHOUT_BOM = re.compile(rb"([^\0]\0){4}|(\0[^\0]){4}")

BYTE_ORDER_MARK = Rule(
    "byte_order_mark",
    Effect.UNTIDY,
    "The file starts with a byte-order mark, which EasyRec's and Paddle's readers take for data.",
    "Save it as UTF-8 without a BOM.",
)
NOT_UTF8 = Rule(
    "utf16_file",
    Effect.BLOCK,
    "The file is UTF-16 or UTF-32 text, not UTF-8.",
    "Save it as UTF-8, or convert it: iconv -f UTF-16 -t UTF-8.",
)
CR_LINE_ENDS = Rule(
    "cr_line_ends",
    Effect.BLOCK,
    "The file's line ends are carriage returns (CR) alone, so to a trainer it is one long line.",
    "Save it with LF or CRLF line ends, or convert it: tr '\\r' '\\n'.",
)
LINE_TOO_LONG = Rule(
    "line_too_long",
    Effect.BLOCK,
    f"A line is longer than the limit of {MAX_LINE_BYTES // 2**20} MiB.",
    "Check that the file is text with one row a line.",
)


@dataclass(frozen=True)
class LineFormat:
    parser: LineParser
    with_header: bool = False
    header_of: Callable[[bytes], bytes] | None = None  # makes up a header from the start of a file

    def cut(self, ledger: Ledger, block_bytes: int) -> Generator[Part]:
        file = ledger.piece.file
        with open_unchanged(file) as stored:
            window = Window(file, stored, compression_of(stored.read(4)))
            if not (window.compressed and ledger.piece.start):
                yield from _Cutter(window, ledger).parts(self, block_bytes)

    def parse(self, payloads: Sequence[LineChunk]) -> Block:
        if len(payloads) == 1:
            return self.parser(payloads[0])
        data = np.concatenate(
            [*(chunk.data[: chunk.size] for chunk in payloads), np.zeros(PADDING, np.uint8)]
        )
        return self.parser(LineChunk(data, len(data) - PADDING, payloads[0].header if payloads else None))


class _Cutter:
    """Every piece looks at the head of its file, and the first one reports what is wrong there."""

    def __init__(self, window: Window, ledger: Ledger) -> None:
        self.window = window
        self.ledger = ledger
        self.is_first = ledger.piece.start == 0
        self.end = sys.maxsize if window.compressed else ledger.piece.end
        self.has_added_line_end = False

    def parts(self, layout: LineFormat, block_bytes: int) -> Iterator[Part]:
        window = self.window
        head = window.head(_HEAD_BYTES)
        if rule := _unreadable(head):
            if self.is_first:
                self.ledger.fault_of_file(rule)
            return
        if head.startswith(codecs.BOM_UTF8):
            self._take_preamble(len(codecs.BOM_UTF8))
            if self.is_first:
                self.ledger.fault_here(BYTE_ORDER_MARK)
        header = layout.header_of(head) if layout.header_of else None
        if layout.with_header and window.size:
            header = self.ledger.header = self._take_header()
            if header is None:
                return
        if self.ledger.piece.start > window.offset:
            window.move_to(self.ledger.piece.start - 1)
            self._skip_line()
        if header is not None and self.is_first and (window.at_end and not window.size):
            yield self._part(0, 0, header)  # the header is checked even if no row follows
        yield from self._rows(header, min(block_bytes, MAX_LINE_BYTES))

    def _take_preamble(self, size: int) -> bytes:
        offset = self.window.offset
        data = self.window.take(size)
        if self.is_first:
            self.ledger.add_to_digest(data, size, offset)
        return data[:size].tobytes()

    def _take_header(self) -> bytes | None:
        size = self._line_end(0)
        if size is None:
            if self.is_first:
                self.ledger.fault_here(self._why_unended())
            return None
        if self.is_first:
            self.ledger.skip_lines(1)
        return self._take_preamble(size).rstrip(b"\r\n")

    def _rows(self, header: bytes | None, block_bytes: int) -> Iterator[Part]:
        window = self.window
        while window.offset < self.end:
            wanted = min(block_bytes, self.end - window.offset)
            window.fill(wanted + _SLACK)
            if not window.size:
                break
            last_start, lines = self._last_line(min(wanted, window.size), block_bytes)
            if end := self._line_end(last_start):
                yield self._part(end, lines + 1, header)
            elif lines:
                yield self._part(last_start, lines, header)
            else:
                self.ledger.fault_here(self._why_unended())
                if window.compressed:
                    return  # an endless line may be all that it holds, and it could take hours to unpack
                self.ledger.skip_lines(1)
                self._skip_line()
        if window.trouble:
            self.ledger.fault_here(window.trouble)

    def _last_line(self, size: int, block_bytes: int) -> tuple[int, int]:
        """Where the last line of a chunk of about `size` bytes starts, and how many lines precede it."""
        data = self.window.data
        while (lines := _count_lines(data, size - 1)) * self.ledger.least_line_bytes > block_bytes:
            size //= 2
        earlier = _WHOLE_LINES.match(data.data, 0, size - 1)
        return earlier.end() if earlier else 0, lines

    def _part(self, size: int, lines: int, header: bytes | None) -> Part:
        offset = self.window.offset
        data = self.window.take(size)
        self.ledger.add_to_digest(data, size, offset)
        self.ledger.is_unended = self.has_added_line_end
        if len(holes := find_holes(data, size)):
            self.ledger.fault_ahead(ZEROED, np.flatnonzero(data[:size] == _LINE_FEED).searchsorted(holes))
        return self.ledger.part(
            LineChunk(data, size, header),
            kind=header,
            size=size,
            lines=lines,
            position=self.window.stored_position,
        )

    def _line_end(self, start: int) -> int | None:
        """Where the line after this one would start. None if this one is too long, or cut off."""
        window, limit = self.window, start + MAX_LINE_BYTES
        while not (found := _NEXT_LINE_FEED.search(window.data.data, start, min(window.size, limit))):
            if window.size >= limit or window.trouble:
                return None
            if window.at_end:
                window.data[window.size] = _LINE_FEED
                window.size += 1
                self.has_added_line_end = True
            window.fill(min(2 * window.size + _SLACK, limit))
        return found.end()

    def _why_unended(self) -> Rule:
        window = self.window
        if window.trouble and window.size < MAX_LINE_BYTES:
            return window.trouble
        return ZEROED if len(find_holes(window.data, MAX_LINE_BYTES)) else LINE_TOO_LONG

    def _skip_line(self) -> None:
        window = self.window
        while not (found := _NEXT_LINE_FEED.search(window.data.data, 0, window.size)):
            window.take(window.size)
            if window.at_end or window.offset >= self.end:
                return
            window.fill(_HEAD_BYTES)
        window.take(found.end())


def _unreadable(head: bytes) -> Rule | None:
    if rule := foreign_file(head):
        return rule
    marks = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
    if head.startswith(marks) or _UTF16_WITHOUT_BOM.match(head):
        return NOT_UTF8
    if b"\n" not in head and b"\r" in head.rstrip(b"\r"):
        return CR_LINE_ENDS
    return None


@kernel
def _count_lines(data: NDArray[np.uint8], size: int) -> int:
    count = 0
    for position in range(0, size, VECTOR):
        count += count_bits(match_mask(data, position, _LINE_FEED) & low_bits(size - position))
    return count
