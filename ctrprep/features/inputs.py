"""What a format hands to the encoder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns.cells import Cells
from ctrprep.columns.faults import Fault
from ctrprep.columns.text import Text


@dataclass(frozen=True)
class Values:
    """One field, as text or as numbers of any type."""

    values: Text | NDArray[Any]
    lod: NDArray[np.int64] | None = None  # if set, each row holds a list
    missing: NDArray[np.bool_] | None = None  # what lies under a missing row is ignored


@dataclass(frozen=True)
class InputRows:
    columns: Mapping[str, Values] | Cells  # every field; cells are in the schema's order
    lines: int  # in the chunk, those that gave no row included
    row_lines: NDArray[np.int64]  # the line of each row, ascending
    text_of: Callable[[NDArray[np.int64]], Text] | None = None  # of rejected lines; by default their values
    faults: tuple[Fault, ...] = ()  # the format's own
