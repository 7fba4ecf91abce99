"""What a format hands to the encoder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctrprep.data.faults import Fault
from ctrprep.data.kernels.vectors import Bytes
from ctrprep.data.text import Positions, Text


@dataclass(frozen=True)
class Values:
    """One field, as text or as numbers of any type."""

    values: Text | NDArray[Any]
    lod: NDArray[np.int64] | None = None  # if set, each row holds a list
    missing: NDArray[np.bool_] | None = None  # what lies under a missing row is ignored


@dataclass(frozen=True)
class Cells:
    """Columns of text in one buffer. The tables are `[columns, at least rows]`."""

    data: Bytes
    starts: Positions
    ends: Positions
    rows: int

    @classmethod
    def of(cls, text: Text) -> "Cells":
        return cls(text.data, text.starts.reshape(1, -1), text.ends.reshape(1, -1), len(text))

    def column(self, index: int) -> Text:
        return Text(self.data, self.starts[index, : self.rows], self.ends[index, : self.rows])


@dataclass(frozen=True)
class InputRows:
    columns: Mapping[str, Values] | Cells  # every field; cells are in the schema's order
    lines: int  # in the chunk, those that gave no row included
    row_lines: NDArray[np.int64]  # the line of each row, ascending
    text_of: Callable[[NDArray[np.int64]], Text] | None = None  # of rejected lines; by default their values
    faults: tuple[Fault, ...] = ()  # the format's own
