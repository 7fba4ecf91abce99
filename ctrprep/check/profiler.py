"""Sketches the columns of each block, on the thread that parsed it."""

import threading
from collections.abc import Mapping, Sequence
from copy import deepcopy

from ctrprep.check.probes import Lod, Probe, plan_probes
from ctrprep.check.profile import ColumnProfile, Profile, profile_column
from ctrprep.check.sketch import Sketch
from ctrprep.config.schema import Schema
from ctrprep.data.block import Block, RawColumn


class Profiler:
    def __init__(self, schema: Schema) -> None:
        self._probes = plan_probes(schema)
        self._by_thread: dict[int, list[list[Sketch]]] = {}

    @property
    def raw_columns(self) -> tuple[str, ...]:
        return tuple(probe.column for probe in self._probes if probe.field)

    def add(self, block: Block) -> None:
        if not len(block.batch):
            return
        thread = threading.get_ident()
        if thread not in self._by_thread:
            self._by_thread[thread] = [[Sketch() for _ in probe.names] for probe in self._probes]
        for probe, sketches in zip(self._probes, self._by_thread[thread], strict=True):
            _feed(probe, sketches, *probe.take(block))

    def sketches(self) -> dict[str, Sketch]:
        """Those of all threads together, by name."""
        merged: dict[str, Sketch] = {}
        while self._by_thread:
            for probe, sketches in zip(self._probes, self._by_thread.popitem()[1], strict=True):
                merge_sketches(merged, dict(zip(probe.names, sketches, strict=True)))
        return merged


def merge_sketches(total: dict[str, Sketch], more: Mapping[str, Sketch]) -> None:
    for name, sketch in more.items():
        if name in total:
            total[name].merge(sketch)
        else:
            total[name] = deepcopy(sketch)


def finish_profile(
    schema: Schema, sketches: Mapping[str, Sketch], rows: int, empty_cells: Mapping[str, int]
) -> Profile:
    """Reduce the sketches of all the good rows, which it uses up, to the day's profile."""
    columns: list[ColumnProfile] = []
    for probe in plan_probes(schema) if sketches else ():
        parts = [sketches[name] for name in probe.names]
        if empty := empty_cells.get(probe.column, 0):
            fillers = [Sketch() for _ in parts]
            _feed(probe, fillers, *probe.take_filler())
            for sketch, filler in zip(parts, fillers, strict=True):
                sketch.remove(filler, times=empty)
        for name, sketch in zip(probe.names, parts, strict=True):
            columns.append(profile_column(name, probe.column, probe.kind, sketch, present=rows - empty))
    return Profile(rows, tuple(columns))


def _feed(probe: Probe, sketches: Sequence[Sketch], parts: Sequence[RawColumn], lod: Lod | None) -> None:
    for sketch, values in zip(sketches, parts, strict=True):
        sketch.add(values)
    if probe.is_list and lod is not None:
        sketches[0].add_lengths(lod)
