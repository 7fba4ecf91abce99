"""The seam between the reader and a file format.

A format cuts each range into chunks of whole rows, in order and on one thread. It then parses them on any
thread: a large chunk alone, and small ones together, so that a tiny file does not cost a block's overhead.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns.block import Block
from ctrprep.columns.faults import Fault, Rule, only_ours
from ctrprep.formats.reading.digest import MODULUS, digest_of
from ctrprep.formats.reading.files import FileRange, SourceFile


@dataclass(frozen=True, slots=True)
class Chunk:
    file_range: FileRange
    payload: Any  # the format's own; None where there is nothing to parse
    kind: object  # payloads of equal kind can be parsed together
    size: int  # about the payload's bytes in memory
    first_line: int
    lines: int
    bytes_read: int
    digest: int
    header: bytes | None
    is_unended: bool
    faults: tuple[Fault, ...]  # of the file itself, with lines counted from the range's first


class ChunkMaker:
    """Makes the chunks of one range, and keeps account of what lies between them."""

    def __init__(
        self, file_range: FileRange, *, with_digest: bool, least_line_bytes: int, strict: bool = False
    ) -> None:
        self._strict = strict
        self.file_range = file_range
        # What a line is taken to weigh at least: even an empty one becomes a value in every column.
        self.least_line_bytes = least_line_bytes
        self.with_digest = with_digest
        self.header: bytes | None = None
        self.is_unended = False  # the file's last line is in the latest chunk, and has no line end
        self._line = 0
        self._position = file_range.start
        self._digest = 0
        self._faults: list[Fault] = []
        self._has_chunk = False

    @classmethod
    def of_whole(cls, file: SourceFile) -> "ChunkMaker":
        return cls(FileRange(file, 0, file.size), with_digest=False, least_line_bytes=2)

    def add_to_digest(self, data: NDArray[np.uint8], size: int, offset: int) -> None:
        if self.with_digest:
            self._digest = (self._digest + digest_of(data, size, offset)) % MODULUS

    def skip_lines(self, count: int) -> None:
        self._line += count

    def fault_here(self, rule: Rule) -> None:
        """Note a fault on the next line."""
        self.fault_ahead(rule, np.zeros(1, np.int64))

    def fault_ahead(self, rule: Rule, lines: NDArray[np.int64]) -> None:
        """The same on lines that count from the next."""
        self._faults.append(Fault(rule, None, self._line + np.unique(lines)))

    def fault_of_file(self, rule: Rule, column: str | None = None) -> None:
        self._faults.append(Fault(rule, column, np.empty(0, np.int64)))

    def only_ours(self, subject: str) -> None:
        """The file is in good order, but EasyRec cannot read it."""
        if self._strict:
            self.fault_of_file(only_ours(subject))

    def chunk(self, payload: Any, *, kind: object = None, size: int, lines: int, position: int) -> Chunk:
        """The next `lines` lines, which end at about `position` in the stored file."""
        position = min(max(position, self._position), self.file_range.end)
        size = max(size, lines * self.least_line_bytes)
        accounts = position - self._position, self._digest, self.header, self.is_unended, tuple(self._faults)
        chunk = Chunk(self.file_range, payload, kind, size, self._line, lines, *accounts)
        self._line += lines
        self._position, self._digest, self._faults, self._has_chunk = position, 0, [], True
        return chunk

    def closing_chunks(self) -> list[Chunk]:
        """A chunk without rows, if one is needed to carry what no chunk has carried yet."""
        if self._has_chunk and self._position == self.file_range.end and not (self._faults or self._digest):
            return []
        return [self.chunk(None, size=0, lines=0, position=self.file_range.end)]


class Format(Protocol):
    def cut(self, maker: ChunkMaker, block_bytes: int) -> Generator[Chunk]:
        """The chunks of the maker's range."""

    def parse(self, payloads: Sequence[Any]) -> Block:
        """One block of all their lines. With no payloads, a block that has every column and no rows."""
