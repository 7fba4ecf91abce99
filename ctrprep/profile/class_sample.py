"""A sample of the rows of each class, with their values: the distinct rows whose hashes are smallest.

It shows how the columns go with the label, and it is the same however the day was split.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns.block import Block
from ctrprep.columns.cells import Cells
from ctrprep.columns.kernels.keys import key_of_text, scramble
from ctrprep.columns.kernels.tables import Integers, Words
from ctrprep.columns.kernels.vectors import Bytes, Word, load_word, low_bits, signed
from ctrprep.columns.strings import parse_numbers
from ctrprep.columns.text import PADDING, Positions, Text
from ctrprep.config.schema import LabelKind, Schema
from ctrprep.features.items import exact_text
from ctrprep.jit import inline, kernel
from ctrprep.profile.hours import hours_of, time_fields
from ctrprep.profile.probes import Probe, plan_probes
from ctrprep.profile.summary import ColumnKind

WIDTH = 16  # bytes of a value; a longer text ends in a zero and two bytes of its hash
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 2048, 256, 40_000  # of each class
_NO_LIMIT = 2**64 - 1


@dataclass(frozen=True)
class ClassSample:
    hashes: Words = field(default_factory=lambda: np.empty(0, np.uint64))  # ascending
    is_positive: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, np.bool_))
    counts: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    cells: Bytes = field(default_factory=lambda: np.empty((0, 0, WIDTH), np.uint8))  # [columns, rows, WIDTH]
    limits: Words = field(default_factory=lambda: np.full(2, _NO_LIMIT, np.uint64))  # it has all lower hashes

    def __add__(self, other: "ClassSample") -> "ClassSample":
        return _joined([self, other])

    @property
    def is_whole(self) -> bool:
        return bool((self.limits == _NO_LIMIT).all())

    @property
    def weights(self) -> Integers:
        """A row that repeats a million times would swamp a partial sample, so there each counts once."""
        return self.counts if self.is_whole else np.ones_like(self.counts)


class SampledColumns:
    """The columns of a class sample: those that the model reads, and then the hours of the time fields."""

    def __init__(self, schema: Schema) -> None:
        main = schema.labels[0] if schema.labels else None
        self.label = main.name if main and main.kind == LabelKind.BINARY and main.dim == 1 else None
        self.probes = [probe for probe in plan_probes(schema) if probe.kind != ColumnKind.LABEL]
        self.times = time_fields(schema)
        self._places = {probe.column: place for place, probe in enumerate(self.probes)}
        self._is_amount = {probe.column: _is_amount(probe) for probe in self.probes}

    def values(self, sample: ClassSample) -> dict[str, Text | NDArray[Any]]:
        """Text, integer ids, or amounts as floats."""
        found: dict[str, Text | NDArray[Any]] = {}
        for probe, cells in zip(self.probes, sample.cells, strict=False):
            if _is_amount(probe):
                found[probe.column] = cells.view(np.float64)[:, 0]
            elif probe.field is None:
                found[probe.column] = cells.view(np.int64)[:, 0]
            else:
                starts = np.arange(len(cells), dtype=np.int32) * WIDTH
                sizes = np.strings.str_len(cells.view(f"S{WIDTH}")[:, 0]).astype(np.int32)
                found[probe.column] = Text(np.pad(cells.ravel(), (0, PADDING)), starts, starts + sizes)
        return found

    def hours(self, sample: ClassSample) -> dict[str, Integers]:
        """-1 where a cell tells no hour."""
        stored = sample.cells[len(self.probes) :].view(np.int64)[:, :, 0]
        return dict(zip(self.times, stored, strict=False))

    def read(self, block: Block, rows: Integers) -> Bytes:
        cells = np.zeros((len(self.probes) + len(self.times), len(rows), WIDTH), np.uint8)
        done = self._read_tables(block, rows, cells)
        for probe, target in zip(self.probes, cells, strict=False):
            if probe.column in done:
                continue
            values: Any = block.peek(probe.column, rows) if probe.field else _first_values(block, probe, rows)
            if _is_amount(probe):
                numbers = parse_numbers(values, np.float64)[0] if isinstance(values, Text) else values
                target.view(np.float64)[:, 0] = numbers
            elif probe.field is None:
                target.view(np.int64)[:, 0] = values
            else:
                text = exact_text(values)
                _abridge(text.data, text.starts, text.ends, target.view(np.uint64))
        for name, target in zip(self.times, cells[len(self.probes) :], strict=True):
            target.view(np.int64)[:, 0] = hours_of(name, block.peek(name, rows))
        return cells

    def _read_tables(self, block: Block, rows: Integers, cells: Bytes) -> set[str]:
        """The columns that lie side by side take one call for all. Gives their names."""
        done: set[str] = set()
        for table in block.raw_tables:
            values, is_text = table.values, isinstance(table.values, Cells)
            names = [name for name in table.columns if self._is_amount.get(name) == (not is_text)]
            places = np.array([self._places[name] for name in names], np.int64)
            sources = np.array([table.columns[name] for name in names], np.int64)
            if isinstance(values, Cells):
                _abridge_columns(
                    values.data, values.starts, values.ends, sources, rows, places, cells.view(np.uint64)
                )
            else:
                cells.view(np.float64)[places, :, 0] = values[sources[:, np.newaxis], rows]
            done.update(names)
        return done


class ClassSampler:
    def __init__(self, schema: Schema) -> None:
        self._columns = SampledColumns(schema)
        self._size = _rows_for(len(self._columns.probes) + len(self._columns.times))
        self._parts = [ClassSample()]

    def add(self, block: Block, hashes: Words) -> None:
        label, limits = self._columns.label, self._parts[0].limits
        is_positive = block.batch[label].values[:, 0] != 0 if label else np.zeros(len(hashes), np.bool_)
        rows = np.flatnonzero(hashes < np.where(is_positive, limits[1], limits[0]))
        if not len(rows):
            return
        distinct, firsts, counts = np.unique(hashes[rows], return_index=True, return_counts=True)
        kept, limits = _smallest(distinct, is_positive[rows[firsts]], limits, self._size)
        rows = rows[firsts[kept]]
        cells = self._columns.read(block, rows)
        self._parts.append(ClassSample(distinct[kept], is_positive[rows], counts[kept], cells, limits))
        if sum(len(part.hashes) for part in self._parts[1:]) >= self._size:
            self._parts = [self.sample()]

    def sample(self) -> ClassSample:
        return _joined(self._parts)


def _rows_for(columns: int) -> int:
    return min(max(_MOST_CELLS // max(columns, 1), _FEWEST_ROWS), _MOST_ROWS)


def _joined(parts: list[ClassSample]) -> ClassSample:
    if len(filled := [part for part in parts if len(part.hashes)]) < 2:
        return next(iter(filled), parts[0])
    hashes, is_positive, counts = (
        np.concatenate([getattr(part, name) for part in filled])
        for name in ("hashes", "is_positive", "counts")
    )
    distinct, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
    limits = np.min([part.limits for part in filled], axis=0)
    kept, limits = _smallest(distinct, is_positive[firsts], limits, _rows_for(len(filled[0].cells)))
    cells = np.concatenate([part.cells for part in filled], axis=1).take(firsts[kept], axis=1)
    totals = np.bincount(places, counts).astype(np.int64)
    return ClassSample(distinct[kept], is_positive[firsts[kept]], totals[kept], cells, limits)


def _smallest(hashes: Words, is_positive: NDArray[np.bool_], limits: Words, size: int) -> tuple[Any, Words]:
    """Which of the ascending hashes stay, and the limits that follow."""
    limits = limits.copy()
    for kind, own in enumerate((hashes[~is_positive], hashes[is_positive])):
        limits[kind] = own[size : size + 1].min(initial=limits[kind])
    return hashes < limits[is_positive.view(np.uint8)], limits


def _is_amount(probe: Probe) -> bool:
    return probe.kind == ColumnKind.NUMBERS and (
        probe.field is None or not (probe.delimiters or probe.is_list)
    )


def _first_values(block: Block, probe: Probe, rows: Integers) -> Any:
    column = block.batch[probe.column]
    return column.values[rows, 0] if column.lod is None else column.values[column.lod[rows]]


@kernel
def _abridge(data: Bytes, starts: Positions, ends: Positions, target: Words) -> None:
    for row in range(len(starts)):
        _abridge_cell(data, signed(starts[row]), signed(ends[row] - starts[row]), target[row])


@kernel
def _abridge_columns(
    data: Bytes,
    starts: Positions,
    ends: Positions,
    sources: Integers,
    rows: Integers,
    places: Integers,
    cells: Words,
) -> None:
    for index in range(len(sources)):
        for at in range(len(rows)):
            start, end = signed(starts[sources[index], rows[at]]), signed(ends[sources[index], rows[at]])
            _abridge_cell(data, start, end - start, cells[places[index], at])


@inline
def _abridge_cell(data: Bytes, start: int, size: int, target: Words) -> None:
    """Two words, with no branch on a short cell's size, so that the fetches of many cells overlap."""
    target[0] = load_word(data, start) & low_bits(8 * min(size, 8))
    target[1] = load_word(data, start + 8) & low_bits(8 * max(min(size, WIDTH) - 8, 0))
    if size > WIDTH:
        hashed = scramble(key_of_text(data, start, size)) >> Word(48)
        target[1] = target[1] & low_bits(40) | (hashed | Word(0x100)) << Word(48)
