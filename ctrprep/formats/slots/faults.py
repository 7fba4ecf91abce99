"""From the problems of cells to located faults."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns.faults import Fault, shorten
from ctrprep.columns.kernels.vectors import Bytes
from ctrprep.findings import MAX_EXAMPLES
from ctrprep.formats.slots.cells import Found
from ctrprep.formats.slots.plan import LinePart, Records
from ctrprep.formats.slots.problems import FIRST_ERROR, FIRST_UNTIDY, Problem, rule_for


def faults_of(
    data: Bytes, found: Found, parts: Sequence[LinePart], strict: bool
) -> tuple[tuple[Fault, ...], NDArray[np.int64]]:
    """The faults, and the lines that they reject."""
    faulty = np.flatnonzero(found.cells["problem"])
    cells, lines = found.cells[faulty], np.searchsorted(found.cell_ends, faulty, side="right")
    rejects = cells["problem"] >= (FIRST_UNTIDY if strict else FIRST_ERROR)
    is_rejected = np.zeros(len(found.rows), np.bool_)
    is_rejected[lines[rejects]] = True
    # What is said of a kept row would be untrue of a rejected one.
    holds = rejects | ~is_rejected[lines]
    return tuple(_grouped(data, cells[holds], lines[holds], parts)), np.flatnonzero(is_rejected)


def _grouped(
    data: Bytes, cells: Records, lines: NDArray[np.int64], parts: Sequence[LinePart]
) -> Iterator[Fault]:
    """One fault for each part and problem, with the first such cell of each line."""
    keys = cells["part"].astype(np.int64) * len(Problem) + cells["problem"]
    order = np.argsort(keys, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        index, problem = divmod(int(keys[group[0]]), len(Problem))
        part = parts[index] if index < len(parts) else None
        firsts = group[np.diff(lines[group], prepend=-1) > 0]
        examples = cells[firsts[:MAX_EXAMPLES]]
        values = tuple(shorten(data[cell["start"] : cell["end"]].data) for cell in examples)
        yield Fault(rule_for(Problem(problem), part), part.name if part else None, lines[firsts], values)
