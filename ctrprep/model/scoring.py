"""Runs a model on many rows, and finds the row that it refuses."""

from itertools import pairwise

import numpy as np

from ctrprep.errors import DataError, ModelError
from ctrprep.features.items import select
from ctrprep.model.binding import Binding
from ctrprep.model.load import Model
from ctrprep.model.values import Array
from ctrprep.scan.kept import RowData

Outputs = dict[str, Array]

# Enough to outweigh Python's cost for each op, and few enough that a wide layer's values stay small.
_ROWS_PER_CALL = 16_384


def predict_rows(model: Model, binding: Binding, rows: RowData) -> Outputs:
    """There must be a row. A DataError has the first refused one as its `row`, if one alone is at fault."""
    count, parts = len(rows.batch), []
    for start, stop in pairwise(np.linspace(0, count, -(-count // _ROWS_PER_CALL) + 1, dtype=int).tolist()):
        try:
            parts.append(_predict(model, binding, rows, start, stop))
        except DataError as error:
            raise _narrowed(model, binding, rows, start, stop) or error from None
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _predict(model: Model, binding: Binding, rows: RowData, start: int, stop: int) -> Outputs:
    cells = {name: select(values, slice(start, stop)) for name, values in rows.cells.items()}
    outputs = model.predict(binding.feed(RowData(rows.batch.slice(start, stop), cells)))
    for spec in model.manifest.outputs:
        values = outputs[spec.name]
        if values.shape[:1] != (stop - start,):
            raise ModelError(
                f"The model's output {spec.name!r} ({spec}) does not have a value for each row.",
                hint="Convert the model with `--outputs` naming only the predictions.",
            )
        if not (is_finite := np.isfinite(values)).all():
            raise DataError(
                f"The model's output {spec.name!r} is {values[~is_finite][0]} for this row, "
                "not a finite number.",
                hint="Look for a value that the model cannot take, such as a negative one under a logarithm."
                " If other rows fail too, check the model's weights.",
            )
    return outputs


def _narrowed(model: Model, binding: Binding, rows: RowData, start: int, stop: int) -> DataError | None:
    """The error of the first row that the model refuses, found by halving."""
    while start < stop:
        middle = (start + stop + 1) // 2
        try:
            _predict(model, binding, rows, start, middle)
            start = middle
        except DataError as error:
            if middle == start + 1:
                error.row = start
                return error
            stop = middle
    return None
