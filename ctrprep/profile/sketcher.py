"""Fills the sketches of several columns of one kind, with one kernel call a block."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns.batch import Column
from ctrprep.columns.cells import Cells
from ctrprep.columns.kernels.tables import TILE, Integers
from ctrprep.columns.row_hashes import RowHasher, hand_over
from ctrprep.columns.strings import Lod
from ctrprep.profile.counting import (
    BINS,
    BUCKETS,
    NAME_WORDS,
    STRETCH,
    Tables,
    add_amounts,
    count_numbers,
    count_text,
)
from ctrprep.profile.sketch import Sketch
from ctrprep.profile.summary import ColumnKind
from ctrprep.profile.task_amounts import NO_AMOUNTS, TaskAmounts

# Votes only put names to buckets that one value dominates, so once many are cast a sample is enough.
_FULL_VOTE = 1024
_MAX_VOTE_STEP = 509

ColumnStack = Cells | NDArray[Any]  # [columns, rows]


class Sketcher:
    def __init__(self, names: Sequence[str], kind: ColumnKind, series: int = 0) -> None:
        """Start empty tables. `series` is the number of those in the `TaskAmounts` to come."""
        self._names = names
        self._are_ids = kind == ColumnKind.IDS
        count, bins = len(names), 0 if self._are_ids else BINS
        self._tables = Tables(
            counts=np.zeros((count, BUCKETS), np.uint64),
            marks=np.zeros((count, BUCKETS), np.uint64),
            mark_counts=np.zeros((count, BUCKETS * self._are_ids), np.uint64),
            ballots=np.zeros((count, BUCKETS, NAME_WORDS + 1), np.uint64),
            bins=np.zeros((count, bins), np.uint64),
            extremes=np.zeros((count, bins, 2), np.uint32),
            sums=np.zeros((count, series, (bins or BUCKETS) + 1), np.int64),
        )
        self._tallies = np.zeros_like(self._tables.mark_counts)  # the kernels leave them empty
        self._dtype = ""
        self._values, self._squared_lengths, self._max_lengths = np.zeros((3, len(names)), np.int64)

    def add(
        self,
        table: ColumnStack,
        lod: Lod | None = None,
        columns: Sequence[int] | None = None,
        hasher: RowHasher | None = None,
        amounts: TaskAmounts = NO_AMOUNTS,
    ) -> None:
        """Count values. `lod` gives their lists, and `columns` each name's place in the table.

        `hasher` is that of the block whose own cells these are.
        """
        places = np.arange(len(self._names)) if columns is None else np.array(columns, np.int64)
        if isinstance(table, Cells):
            self._count_text(table, places, hasher, amounts if lod is None else amounts.of_items(lod))
        else:
            rows = table.shape[1]
            numbers = self._count_numbers(table.reshape(-1), places * rows, np.full(len(places), rows))
            if len(amounts.rows):
                lists = _writable(() if lod is None else lod)
                add_amounts(numbers, places * rows, lists, *amounts, self._tables.sums)
        if lod is not None:
            self._add_lengths(*_length_figures(lod))

    def add_slots(self, columns: Sequence[Column], amounts: TaskAmounts) -> None:
        """A column of ids for each name."""
        ids = np.concatenate([column.values for column in columns]).view(np.uint64)
        sizes = np.array([len(column.values) for column in columns])
        starts = sizes.cumsum() - sizes
        numbers, first = self._count_numbers(ids, starts, sizes), 0
        for _, (column, *others) in groupby(columns, lambda column: id(column.lod)):
            run = slice(first, first := first + 1 + len(others))
            add_amounts(numbers, starts[run], _writable(column.lod), *amounts, self._tables.sums[run])
        lods = {id(column.lod): column.lod for column in columns}  # most share one
        figures = {key: _length_figures(np.asarray(lod)) for key, lod in lods.items()}
        self._add_lengths(*np.array([figures[id(column.lod)] for column in columns]).T)

    def sketches(self) -> dict[str, Sketch]:
        totals = (each.tolist() for each in (self._values, self._squared_lengths, self._max_lengths))
        return {
            name: Sketch(values, self._dtype, squared, longest, *(table[place] for table in self._tables))
            for place, (name, values, squared, longest) in enumerate(zip(self._names, *totals, strict=True))
        }

    def _count_text(
        self, table: Cells, places: Integers, hasher: RowHasher | None, amounts: TaskAmounts
    ) -> None:
        """Columns are counted together only where their text lies together, and so shares the cache."""
        source, votes = (table.data, table.starts, table.ends, table.rows), self._vote_steps(table.rows)
        salts, row_sums = hand_over(hasher, self._names)
        items, sizes, offsets = amounts
        tops = np.arange(0, table.rows + STRETCH, STRETCH)
        cuts = [start + items[start:end].searchsorted(tops) for start, end in pairwise(offsets)]
        summing = items, sizes, np.array(cuts, np.int64).reshape(-1, len(tops))
        hashes = np.empty((1 if table.is_by_column else len(places), min(table.rows, STRETCH)), np.uint64)
        for first in range(0, len(places), len(hashes)):
            own = slice(first, first + len(hashes))
            into = self._tallies[own], Tables._make(each[own] for each in self._tables)
            count_text(*source, places[own], votes[own], hashes, *into, salts[own], row_sums, *summing)
        self._values += table.rows

    def _count_numbers(self, numbers: NDArray[Any], starts: Integers, sizes: Integers) -> NDArray[Any]:
        """Count numbers, and return them in the form that the kernels take."""
        self._dtype = ("uint64" if numbers.dtype.kind == "u" else "int64") if self._are_ids else "float64"
        if numbers.dtype == np.uint64:
            numbers = numbers.view(np.int64)
        numbers = np.require(numbers, None if numbers.dtype.kind == "f" else np.int64, ["C", "W"])
        room = np.empty(4 * TILE, np.uint64)
        count_numbers(numbers, starts, sizes, self._vote_steps(sizes), room, self._tallies, self._tables)
        self._values += sizes
        return numbers

    def _vote_steps(self, coming: int | Integers) -> Integers:
        steps: Integers = np.minimum((self._values + coming // 2) // _FULL_VOTE | 1, _MAX_VOTE_STEP)
        return steps

    def _add_lengths(self, squared: int | Integers, longest: int | Integers) -> None:
        self._squared_lengths += squared
        self._max_lengths = np.maximum(self._max_lengths, longest)


def _writable(lod: Any) -> Integers:
    return np.require(lod, np.int64, ["C", "W"])


def _length_figures(lod: Lod) -> tuple[int, int]:
    lengths = lod[1:] - lod[:-1]
    return int(lengths @ lengths), int(lengths.max(initial=0))
