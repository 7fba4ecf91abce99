"""Scores the good rows of raw files, block by block."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from ctrprep.columns.block import Block, ReadOptions
from ctrprep.config.schema import Schema
from ctrprep.errors import DataError, ModelError
from ctrprep.features.items import select
from ctrprep.model.binding import Binding, Overrides
from ctrprep.model.load import Model
from ctrprep.model.values import Array
from ctrprep.scan.good_rows import SkippedRows, good_blocks
from ctrprep.scan.loop import Scanned
from ctrprep.sources.splits import Split

Outputs = dict[str, Array]

# Enough to outweigh Python's cost for each op, and few enough that a wide layer's values stay small.
_ROWS_PER_CALL = 16_384


def score_blocks(
    model: Model,
    schema: Schema,
    split: Split,
    *,
    overrides: Overrides | None = None,
    raw_columns: Iterable[str] = (),
    threads: int = 1,
    lines_before: int = 0,
    skipped: SkippedRows | None = None,
    on_bytes: Callable[[int], None] | None = None,
) -> Generator[tuple[Scanned, Outputs]]:
    """Each block that has good rows, in file order, with the outputs for them. Bad rows are left out."""
    binding = model.bind(schema, overrides)
    options = ReadOptions(raw_columns=tuple(dict.fromkeys([*binding.raw_columns, *raw_columns])))
    work = partial(_score, model, binding)
    blocks = good_blocks(schema, split, options, skipped=skipped or SkippedRows(), threads=threads, work=work)
    with closing(blocks):
        for scanned in blocks:
            if isinstance(scanned.result, DataError):
                raise _located(model, binding, scanned, lines_before)
            if on_bytes:
                on_bytes(scanned.bytes_read)
            if scanned.result:
                yield scanned, scanned.result


def _score(model: Model, binding: Binding, block: Block) -> Outputs | DataError:
    """An error is returned, since only the caller knows where the block's rows came from."""
    rows = len(block.batch)
    if not rows:
        return {}
    bounds = np.linspace(0, rows, -(-rows // _ROWS_PER_CALL) + 1, dtype=int).tolist()
    try:
        parts = [_predict(model, binding, block, start, stop) for start, stop in pairwise(bounds)]
    except DataError as error:
        return error
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _predict(model: Model, binding: Binding, block: Block, start: int, stop: int) -> Outputs:
    raw = {name: select(cells, slice(start, stop)) for name, cells in block.raw.items()}
    outputs = model.predict(binding.feed(replace(block, batch=block.batch.slice(start, stop), raw=raw)))
    for spec in model.manifest.outputs:
        if outputs[spec.name].shape[:1] != (stop - start,):
            raise ModelError(
                f"The model's output {spec.name!r} ({spec}) does not have a value for each row.",
                hint="Convert the model with `--outputs` naming only the predictions.",
            )
        _require_numbers(spec.name, outputs[spec.name])
    return outputs


def _require_numbers(name: str, values: Array) -> None:
    if not (is_finite := np.isfinite(values)).all():
        raise DataError(
            f"The model's output {name!r} is {values[~is_finite][0]} for this row, not a finite number.",
            hint="Look for a value that the model cannot take, such as a negative one under a logarithm."
            " If other rows fail too, check the model's weights.",
        )


def _located(model: Model, binding: Binding, scanned: Scanned, lines_before: int) -> DataError:
    """The error of the first row that the model refuses, found by halving, with its file and line."""
    error: DataError = scanned.result
    start, stop = 0, len(scanned.block.batch)
    while stop - start > 1:
        middle = min((start + stop) // 2, start + _ROWS_PER_CALL)
        try:
            _predict(model, binding, scanned.block, start, middle)
            start = middle
        except DataError as earlier:
            stop, error = middle, earlier
    try:
        _predict(model, binding, scanned.block, start, stop)
    except DataError as own:
        error = own
        error.file, error.line = scanned.place_of(start, lines_before)
    return error
