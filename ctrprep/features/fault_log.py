"""Collects the rules that a block's rows break, and says which rows are left."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns.block import ReadOptions
from ctrprep.columns.faults import Effect, Fault, Rule
from ctrprep.findings import MAX_EXAMPLES

Rows = NDArray[np.int64]


@dataclass(frozen=True)
class _Entry:
    rows: Rows  # ascending, perhaps with repeats
    show: Callable[[int], str]  # the offending text, by position in `rows`

    def without(self, excused: NDArray[np.bool_]) -> "_Entry":
        positions = np.flatnonzero(~excused[self.rows])
        return _Entry(self.rows[positions], lambda at: self.show(positions[at]))


class FaultLog:
    def __init__(self, row_lines: Rows, options: ReadOptions, held: Collection[tuple[str, str]] = ()) -> None:
        """Start a log. Faults of the codes and columns in `held` do not count until `release`."""
        self.kept = np.ones(len(row_lines), np.bool_)
        self._row_lines = row_lines
        self._rejecting = (Effect.REJECT, Effect.UNTIDY) if options.strict else (Effect.REJECT,)
        self.warns = options.warns
        self._entries: dict[tuple[Rule, str], list[_Entry]] = defaultdict(list)
        self._held: dict[tuple[str, str], list[tuple[Rule, _Entry]]] = {key: [] for key in held}

    def add(self, rule: Rule, column: str, rows: Rows, show: Callable[[int], str]) -> None:
        if (rule.code, column) in self._held:
            self._held[rule.code, column].append((rule, _Entry(rows, show)))
            return
        if rule.effect in self._rejecting:
            self.kept[rows] = False
        elif not self.warns:
            return
        self._entries[rule, column].append(_Entry(rows, show))

    def held_rows(self, code: str, column: str) -> NDArray[np.bool_]:
        """A mask of the rows whose fault is being held."""
        found = np.zeros_like(self.kept)
        for _, entry in self._held.get((code, column), ()):
            found[entry.rows] = True
        return found

    def release(self, code: str, column: str, excused: NDArray[np.bool_]) -> None:
        """Let the held faults count, except in the excused rows."""
        for rule, entry in self._held.pop((code, column)):
            if (part := entry.without(excused)).rows.size:
                self.add(rule, column, part.rows, part.show)

    def reject_lines(self, faults: tuple[Fault, ...], lines: int) -> Rows:
        """Take the format's own faults into account, and give all rejected lines."""
        if not faults and self.kept.all():
            return np.empty(0, np.int64)
        rejected = np.zeros(lines, np.bool_)
        for fault in faults:
            if fault.rule.effect == Effect.REJECT:
                rejected[fault.lines] = True
            elif fault.rule.effect in self._rejecting:
                rejected[np.intersect1d(fault.lines, self._row_lines)] = True
        rejected[self._row_lines[~self.kept]] = True
        self.kept = ~rejected[self._row_lines]
        return np.flatnonzero(rejected)

    def drain(self) -> list[Fault]:
        """One for each rule and column. Those that leave a row in name no row that another rejects."""
        faults = []
        for (rule, column), entries in self._entries.items():
            broken = np.zeros_like(self.kept)
            for entry in entries:
                broken[entry.rows] = True
            rows = np.flatnonzero(broken if rule.effect in self._rejecting else broken & self.kept)
            if len(rows):
                values = tuple(_first_shown(entries, row) for row in rows[:MAX_EXAMPLES])
                faults.append(Fault(rule, column, self._row_lines[rows], values))
        self._entries.clear()  # they refer back to the block, which would linger until a garbage collection
        return faults


def _first_shown(entries: list[_Entry], row: int) -> str:
    places = ((entry, int(entry.rows.searchsorted(row))) for entry in entries)
    return next(entry.show(at) for entry, at in places if at < len(entry.rows) and entry.rows[at] == row)
