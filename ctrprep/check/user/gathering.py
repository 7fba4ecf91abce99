"""The checked columns of several blocks, joined: starting a query costs more than running it on one block."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ctrprep.columns.raw import GivenColumn, GivenColumns
from ctrprep.columns.text import Text


class Excerpt(NamedTuple):
    """Copies of a block's columns, which let go of its buffers. Text is in Arrow."""

    values: dict[str, Any]
    empty: dict[str, NDArray[np.bool_]]

    @classmethod
    def of(cls, given: GivenColumns) -> "Excerpt":
        values = {name: x.to_arrow() if isinstance(x, Text) else x.copy() for name, (x, _) in given.items()}
        return cls(values, {name: column.empty for name, column in given.items()})


class Gathering:
    def __init__(self) -> None:
        self.size = 0  # in bytes
        self._excerpts: list[Excerpt] = []
        self._places: list[NDArray[np.int64]] = []

    def add(self, excerpt: Excerpt, places: NDArray[np.int64]) -> None:
        self._excerpts.append(excerpt)
        self._places.append(places)
        self.size += places.nbytes + sum(column.nbytes for column in excerpt.values.values())

    def places(self) -> NDArray[np.int64]:
        return np.concatenate(self._places)

    def columns(self) -> GivenColumns:
        return {name: self._column(name) for name in self._excerpts[0].values}

    def _column(self, name: str) -> GivenColumn:
        parts = [excerpt.values[name] for excerpt in self._excerpts]
        is_text = isinstance(parts[0], pa.Array)
        return GivenColumn(
            Text.from_arrow(pa.concat_arrays(parts)) if is_text else np.concatenate(parts),
            np.concatenate([excerpt.empty[name] for excerpt in self._excerpts]),
        )
