"""What history keeps of a day's delivery, so that later days can be told from it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

KEPT_ROWS = 8192
MOST_TIMES = 255


class DeliveredFile(NamedTuple):
    path: str
    rows: int  # the good ones
    digest: str  # of its bytes, unpacked
    row_digest: str = ""  # of its good rows, in any order


@dataclass(frozen=True, eq=False)
class Receipt:
    files: tuple[DeliveredFile, ...]
    # A sample: the day's distinct rows whose hashes are under the limit, and how often it has each.
    hashes: NDArray[np.uint64] = field(default_factory=lambda: np.empty(0, np.uint64))
    counts: NDArray[np.uint8] = field(default_factory=lambda: np.empty(0, np.uint8))
    limit: int = 0

    @classmethod
    def of(
        cls,
        files: tuple[DeliveredFile, ...],
        hashes: NDArray[np.uint64],
        counts: NDArray[np.int64],
        limit: int,
    ) -> "Receipt":
        limit = int(hashes[KEPT_ROWS]) if len(hashes) > KEPT_ROWS else limit
        return cls(files, hashes[:KEPT_ROWS], counts[:KEPT_ROWS].clip(max=MOST_TIMES).astype(np.uint8), limit)

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Receipt":
        files = tuple(DeliveredFile(*file) for file in document["files"])
        return cls(files, document["hashes"], document["counts"], document["limit"])

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)
