"""Cuts text files into whole lines, for the parser of any line format."""

import codecs
import re
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns.block import Block, LineBuffer, LineParser
from ctrprep.columns.faults import Effect, Rule
from ctrprep.columns.kernels.vectors import VECTOR, count_bits, low_bits, match_mask
from ctrprep.columns.text import PADDING
from ctrprep.errors import DataError
from ctrprep.formats.reading.chunks import Chunk, ChunkMaker
from ctrprep.formats.reading.compression import compression_of
from ctrprep.formats.reading.content import ContentReader
from ctrprep.formats.reading.files import SourceFile, open_unchanged
from ctrprep.formats.reading.holes import ZEROED, find_holes
from ctrprep.formats.reading.signatures import foreign_file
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

    def cut(self, maker: ChunkMaker, block_bytes: int) -> Generator[Chunk]:
        return cut_lines(maker, block_bytes, lambda _: self.with_header, self.header_of)

    def parse(self, payloads: Sequence[LineBuffer]) -> Block:
        if len(payloads) == 1:
            return self.parser(payloads[0])
        data = np.concatenate(
            [*(chunk.data[: chunk.size] for chunk in payloads), np.zeros(PADDING, np.uint8)]
        )
        return self.parser(LineBuffer(data, len(data) - PADDING, payloads[0].header if payloads else None))


def cut_lines(
    maker: ChunkMaker,
    block_bytes: int,
    lines_above: Callable[[bytes], int],
    header_of: Callable[[bytes], bytes] | None = None,
) -> Generator[Chunk]:
    """`lines_above` tells from a file's head how many lines precede its rows. The last is the header."""
    file = maker.file_range.file
    with open_unchanged(file) as stored:
        reader = ContentReader(file, stored, compression_of(stored.read(4)))
        if not (reader.compressed and maker.file_range.start):
            yield from _Cutter(reader, maker).chunks(block_bytes, lines_above, header_of)


def first_lines(file: SourceFile, size: int) -> list[bytes]:
    """The lines, blank ones apart, in about `size` bytes of content. Raises only if there is none to read."""
    maker = ChunkMaker.of_whole(file)
    with closing(cut_lines(maker, size, lambda _: 0)) as chunks:
        for chunk in chunks:
            if lines := [*filter(bytes.strip, bytes(chunk.payload.data[: chunk.payload.size]).split(b"\n"))]:
                return lines
    for fault in (fault for chunk in maker.closing_chunks() for fault in chunk.faults):
        if fault.rule.effect == Effect.BLOCK:
            raise DataError(fault.rule.message, hint=fault.rule.hint, file=file.path)
    return []


class _Cutter:
    """Every range looks at the head of its file, and the first one reports what is wrong there."""

    def __init__(self, reader: ContentReader, maker: ChunkMaker) -> None:
        self.reader = reader
        self.maker = maker
        self.is_first = maker.file_range.start == 0
        self.end = sys.maxsize if reader.compressed else maker.file_range.end
        self.has_added_line_end = False

    def chunks(
        self,
        block_bytes: int,
        lines_above: Callable[[bytes], int],
        header_of: Callable[[bytes], bytes] | None,
    ) -> Iterator[Chunk]:
        reader = self.reader
        head = reader.head(_HEAD_BYTES)
        if rule := _unreadable(head):
            if self.is_first:
                self.maker.fault_of_file(rule)
            return
        if head.startswith(codecs.BOM_UTF8):
            self._take_preamble(len(codecs.BOM_UTF8))
            if self.is_first:
                self.maker.fault_here(BYTE_ORDER_MARK)
        header = header_of(head) if header_of else None
        for _ in range(lines_above(reader.head(_HEAD_BYTES)) if reader.size else 0):
            header = self.maker.header = self._take_header()
            if header is None:
                return
        if self.maker.file_range.start > reader.offset:
            reader.move_to(self.maker.file_range.start - 1)
            self._skip_line()
        if header is not None and self.is_first and (reader.at_end and not reader.size):
            yield self._chunk(0, 0, header)  # the header is checked even if no row follows
        yield from self._rows(header, min(block_bytes, MAX_LINE_BYTES))

    def _take_preamble(self, size: int) -> bytes:
        offset = self.reader.offset
        data = self.reader.take(size)
        if self.is_first:
            self.maker.add_to_digest(data, size, offset)
        return data[:size].tobytes()

    def _take_header(self) -> bytes | None:
        size = self._line_end(0)
        if size is None:
            if self.is_first:
                self.maker.fault_here(self._why_unended())
            return None
        if self.is_first:
            self.maker.skip_lines(1)
        return self._take_preamble(size).rstrip(b"\r\n")

    def _rows(self, header: bytes | None, block_bytes: int) -> Iterator[Chunk]:
        reader = self.reader
        while reader.offset < self.end:
            wanted = min(block_bytes, self.end - reader.offset)
            reader.fill(wanted + _SLACK)
            if not reader.size:
                break
            last_start, lines = self._last_line(min(wanted, reader.size), block_bytes)
            if end := self._line_end(last_start):
                yield self._chunk(end, lines + 1, header)
            elif lines:
                yield self._chunk(last_start, lines, header)
            else:
                self.maker.fault_here(self._why_unended())
                if reader.compressed:
                    return  # an endless line may be all that it holds, and it could take hours to unpack
                self.maker.skip_lines(1)
                self._skip_line()
        if reader.trouble:
            self.maker.fault_here(reader.trouble)

    def _last_line(self, size: int, block_bytes: int) -> tuple[int, int]:
        """Where the last line of a chunk of about `size` bytes starts, and how many lines precede it."""
        data = self.reader.data
        while (lines := _count_lines(data, size - 1)) * self.maker.least_line_bytes > block_bytes:
            size //= 2
        earlier = _WHOLE_LINES.match(data.data, 0, size - 1)
        return earlier.end() if earlier else 0, lines

    def _chunk(self, size: int, lines: int, header: bytes | None) -> Chunk:
        offset = self.reader.offset
        data = self.reader.take(size)
        self.maker.add_to_digest(data, size, offset)
        self.maker.is_unended = self.has_added_line_end
        if len(holes := find_holes(data, size)):
            self.maker.fault_ahead(ZEROED, np.flatnonzero(data[:size] == _LINE_FEED).searchsorted(holes))
        return self.maker.chunk(
            LineBuffer(data, size, header),
            kind=header,
            size=size,
            lines=lines,
            position=self.reader.stored_position,
        )

    def _line_end(self, start: int) -> int | None:
        """Where the line after this one would start. None if this one is too long, or cut off."""
        reader, limit = self.reader, start + MAX_LINE_BYTES
        while not (found := _NEXT_LINE_FEED.search(reader.data.data, start, min(reader.size, limit))):
            if reader.size >= limit or reader.trouble:
                return None
            if reader.at_end:
                reader.data[reader.size] = _LINE_FEED
                reader.size += 1
                self.has_added_line_end = True
            reader.fill(min(2 * reader.size + _SLACK, limit))
        return found.end()

    def _why_unended(self) -> Rule:
        reader = self.reader
        if reader.trouble and reader.size < MAX_LINE_BYTES:
            return reader.trouble
        return ZEROED if len(find_holes(reader.data, MAX_LINE_BYTES)) else LINE_TOO_LONG

    def _skip_line(self) -> None:
        reader = self.reader
        while not (found := _NEXT_LINE_FEED.search(reader.data.data, 0, reader.size)):
            reader.take(reader.size)
            if reader.at_end or reader.offset >= self.end:
                return
            reader.fill(_HEAD_BYTES)
        reader.take(found.end())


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
