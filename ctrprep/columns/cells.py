"""A table of text, whose columns are parsed and hashed many at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ctrprep.columns.kernels.splitting import BOUNDS_ROWS
from ctrprep.columns.kernels.tables import TILE, Integers, pack_cells, parse_floats, parse_integers
from ctrprep.columns.kernels.vectors import Bytes
from ctrprep.columns.text import PADDING, Positions, Text, binary_array, offsets_of, total_size


@dataclass(frozen=True)
class Cells:
    """Columns of text in one buffer. The tables are `[columns, at least rows]`."""

    data: Bytes
    starts: Positions
    ends: Positions
    rows: int
    empties: Integers | None = None  # in each column, where they have been counted
    is_by_column: bool = False  # whether each column's text lies together, and not each row's

    @classmethod
    def of(cls, text: Text) -> "Cells":
        return cls(text.data, text.starts.reshape(1, -1), text.ends.reshape(1, -1), len(text))

    def column(self, index: int) -> Text:
        return Text(self.data, self.starts[index, : self.rows], self.ends[index, : self.rows])

    def to_arrow(self, columns: Integers) -> list[Any]:
        """Copy the columns to Arrow arrays, as `Text.to_arrow` does, but in one pass over the buffer."""
        sizes = [total_size(text.starts, text.ends) for text in map(self.column, columns)]
        places = offsets_of(np.array(sizes, np.int64) + PADDING)
        data, offsets = np.empty(places[-1], np.uint8), np.empty((len(columns), self.rows + 1), np.int32)
        pack_cells(self.data, self.starts, self.ends, columns, places, data, offsets)
        return [binary_array(data[place:], own) for place, own in zip(places[:-1], offsets, strict=True)]

    def parse(
        self, columns: Integers, dtype: DTypeLike, defaults: NDArray[Any]
    ) -> tuple[NDArray[Any], Bytes]:
        """Numbers that fit a type (integers are held as int64), each with a status from `kernels.numbers`."""
        kind = np.dtype(dtype)
        values: NDArray[Any] = np.empty((len(columns), self.rows), kind if kind.kind == "f" else np.int64)
        statuses = np.empty(values.shape, np.uint8)
        source = self.data, self.starts, self.ends, columns
        target = defaults.astype(values.dtype), np.empty(TILE, np.uint64), values, statuses
        if kind.kind == "f":
            parse_floats(*source, *target)
        else:
            parse_integers(*source, 2 ** (8 * kind.itemsize - 1) - 1, *target)
        return values, statuses


def new_bounds(columns: int, rows: int) -> Positions:
    """Room for the starts and the ends of a table's cells.

    An odd number of cache lines apart, the columns do not compete for the same few places in the cache.
    """
    return np.empty((2, columns, (rows // BOUNDS_ROWS + 1 | 1) * BOUNDS_ROWS), np.int32)
