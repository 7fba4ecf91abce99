"""The checked columns of several blocks, joined: starting a query costs more than running it on one block."""

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns import strings
from ctrprep.columns.raw import GivenColumn, GivenColumns
from ctrprep.columns.text import Text


def excerpt_of(given: GivenColumns) -> GivenColumns:
    """The same columns, which no longer hold on to their block's buffers."""
    return {
        name: GivenColumn(values.compact() if isinstance(values, Text) else values.copy(), empty)
        for name, (values, empty) in given.items()
    }


class Gathering:
    def __init__(self) -> None:
        self.size = 0  # in bytes
        self._excerpts: list[GivenColumns] = []
        self._places: list[NDArray[np.int64]] = []

    def add(self, excerpt: GivenColumns, places: NDArray[np.int64]) -> None:
        self._excerpts.append(excerpt)
        self._places.append(places)
        self.size += places.nbytes
        for values, _ in excerpt.values():
            self.size += (
                values.data.nbytes + values.ends.nbytes if isinstance(values, Text) else values.nbytes
            )

    def places(self) -> NDArray[np.int64]:
        return np.concatenate(self._places)

    def columns(self) -> GivenColumns:
        return {name: self._column(name) for name in self._excerpts[0]}

    def _column(self, name: str) -> GivenColumn:
        parts, empties = zip(*(excerpt[name] for excerpt in self._excerpts), strict=True)
        values = strings.concatenate(parts) if isinstance(parts[0], Text) else np.concatenate(parts)
        return GivenColumn(values, np.concatenate(empties))
