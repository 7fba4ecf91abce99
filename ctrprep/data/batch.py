"""Encoded rows, as trainers get them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Column:
    """Dense `[rows, dim]` values, or ragged ones of which row `i` owns `values[lod[i]:lod[i + 1]]`."""

    values: NDArray[Any]
    lod: NDArray[np.int64] | None = None
    weights: NDArray[np.float32] | None = None  # one per id
    inner_lod: NDArray[np.int64] | None = None  # if set, `lod` counts steps and this gives each step's ids

    @property
    def rows(self) -> int:
        return len(self.values) if self.lod is None else len(self.lod) - 1


@dataclass(frozen=True)
class Batch:
    """Columns by feature, label or weight name. Its length is its number of rows."""

    columns: Mapping[str, Column]
    rows: int

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __contains__(self, name: object) -> bool:
        return name in self.columns
