"""A remote file of which some stretches are held in memory."""

import io
from bisect import bisect_right
from collections.abc import Iterable
from typing import IO


class Fetched(io.BufferedIOBase):
    """Answers reads from the stretches that `fetch` was last given, and passes on the rest."""

    def __init__(self, stored: IO[bytes]) -> None:
        self._stored = stored
        self._starts: list[int] = []
        self._contents: list[bytes] = []

    def fetch(self, stretches: Iterable[tuple[int, int]]) -> None:
        """Each stretch is an offset and a size."""
        self._starts, self._contents = [], []
        for start, size in sorted(stretches):
            self.seek(max(start, 0))
            self._contents.append(self._stored.read(size))
            self._starts.append(start)

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        if held := bisect_right(self._starts, position := self.tell()):
            offset = position - self._starts[held - 1]
            if size and len(content := self._contents[held - 1][offset : offset + size]) == size:
                self.seek(position + size)
                return content
        return self._stored.read(-1 if size is None else size)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stored.seek(offset, whence)

    def tell(self) -> int:
        return self._stored.tell()
