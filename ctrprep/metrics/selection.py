"""Which rows of a batch a monitor counts, and whether their values are sound."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctrprep.config.monitors import MonitorSpec
from ctrprep.metrics.batch import BadValue
from ctrprep.metrics.cells import NOT_A_LABEL, Cells, Flags, read_only
from ctrprep.metrics.sample import Floats, Sample, corrected

Columns = dict[str, Cells]
Chosen = NDArray[np.intp] | slice  # row numbers, or a slice of all the rows
_ALL = slice(None)


def select(spec: MonitorSpec, columns: Columns) -> Sample:
    """Raises BadValue for a counted row. Rows that are not counted are not checked."""
    entries = _matching_entries(spec, columns) if spec.cmatch_var else None
    rows = _counted_rows(spec, columns, entries)
    labels = columns[spec.label].labels[rows]
    if labels.max(initial=0) == NOT_A_LABEL:
        _refuse(spec.label, columns, rows, labels == NOT_A_LABEL, "a label must be 0 or 1")
    if entries is not None and len(spec.targets) > 1:
        scores = _task_predictions(spec, columns, entries, rows)
    else:
        scores = _predictions(spec.targets[0], columns, rows)
    weights = _weights(spec.weight, columns, rows) if spec.weight else None

    predictions = scores
    if (rate := spec.negative_sampling_rate) < 1:
        predictions = corrected(scores.astype(np.float64), rate).astype(np.float32)
        if spec.rows_are_sampled:
            weights = np.where(labels, 1.0, 1 / rate) * (1.0 if weights is None else weights)
    return Sample(
        read_only(labels),
        read_only(predictions),
        read_only(scores),
        weights,
        ids=read_only(_ids(spec.uid, columns, rows)) if spec.uid else None,
        slices={name: _slice_values(name, columns, rows) for name in spec.slices},
    )


def _matching_entries(spec: MonitorSpec, columns: Columns) -> NDArray[np.intp]:
    """For each row, the first entry of the cmatch group that it matches, or -1."""
    assert spec.cmatch_var
    values = _integers(spec.cmatch_var, columns)
    packed = values >= 1 << 32
    cmatches = np.where(packed, values >> 32, values.astype(np.int32))
    ranks = np.where(packed, values & 0xFF, 0)
    entries = np.full(len(values), -1)
    for number, (cmatch, rank) in reversed(list(enumerate(spec.cmatch_group))):
        if cmatch == 0 and rank:  # Only a packed column has ranks, and there such a value is small.
            entries[values == rank] = number
            continue
        matches = cmatches == cmatch
        entries[matches if rank is None else matches & (ranks == rank)] = number
    return entries


def _counted_rows(spec: MonitorSpec, columns: Columns, entries: NDArray[np.intp] | None) -> Chosen:
    if not spec.mask:
        return _ALL if entries is None else np.flatnonzero(entries >= 0)
    unmasked = _integers(spec.mask, columns) != 0
    return np.flatnonzero(unmasked if entries is None else unmasked & (entries >= 0))


def _task_predictions(
    spec: MonitorSpec, columns: Columns, entries: NDArray[np.intp], rows: Chosen
) -> NDArray[np.float32]:
    numbers, tasks = np.arange(len(entries))[rows], entries[rows]
    predictions = np.zeros(len(tasks), np.float32)
    for task, target in enumerate(spec.targets):
        places = np.flatnonzero(tasks == task)
        predictions[places] = _predictions(target, columns, numbers[places])
    return predictions


def _predictions(name: str, columns: Columns, rows: Chosen) -> NDArray[np.float32]:
    values = columns[name].predictions[rows]
    # One pass clears most batches: the bits of NaN and of negative numbers are above those of 1.
    if values.view(np.uint32).max(initial=0) > np.float32(1).view(np.uint32):
        rule = "a prediction must be a probability: a number from 0 to 1"
        _refuse(name, columns, rows, ~((values >= 0) & (values <= 1)), rule)
    return values


def _weights(name: str, columns: Columns, rows: Chosen) -> Floats:
    values = columns[name].numbers[rows].astype(np.float64)
    bad = ~(np.isfinite(values) & (values >= 0))
    _refuse(name, columns, rows, bad, "a weight must be a finite number, 0 or more")
    return values


def _integers(name: str, columns: Columns) -> NDArray[np.int64]:
    values, bad = columns[name].integers
    _refuse(name, columns, _ALL, bad, "a mask or cmatch must be a whole number")
    return values


def _ids(name: str, columns: Columns, rows: Chosen) -> NDArray[np.uint64]:
    ids, bad = columns[name].ids
    if bad is not None:
        hint = "Floats and spreadsheets round long ids; keep them as integers or text."
        _refuse(name, columns, rows, bad[rows], "an id must be text or an exact integer", hint)
    return ids[rows]


def _slice_values(name: str, columns: Columns, rows: Chosen) -> Any:
    values = columns[name].text
    return (values if isinstance(rows, slice) else values.take(rows)).dictionary_encode()


def _refuse(name: str, columns: Columns, rows: Chosen, bad: Flags | None, rule: str, hint: str = "") -> None:
    if bad is not None and bad.any():
        row = int(bad.argmax() if isinstance(rows, slice) else rows[bad.argmax()])
        raise BadValue(name, columns[name], row, rule, hint)
