"""Scoring: a split's predictions, and the states of the monitors over them."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ctrprep import storage
from ctrprep.columns.block import ReadOptions
from ctrprep.columns.raw import RawColumn
from ctrprep.config.load import load_config
from ctrprep.config.monitors import MonitorSpec
from ctrprep.config.schema import Schema
from ctrprep.metrics.batch import BadValue
from ctrprep.metrics.monitors import Monitors
from ctrprep.model.load import load_model
from ctrprep.model.manifest import read_manifest
from ctrprep.model.predictions import prediction_columns, write_predictions
from ctrprep.model.scoring import Outputs, score_blocks
from ctrprep.scan.good_rows import SkippedRows, good_blocks
from ctrprep.scan.loop import Scanned
from ctrprep.sources.splits import Split
from ctrprep.stages.run import Run
from ctrprep.stages.targets import choose_monitors
from ctrprep.store.stage import StageOutput

# Raise it with any change to the results of parsing, encoding, scoring or the monitors.
LOGIC_VERSION = 2

PREDICTIONS_FILE = "predictions.parquet"
STATES_FOLDER = "monitors"

_shared_model = lru_cache(maxsize=1)(load_model)
_loading = threading.Lock()  # tasks start together, and each would load the weights for itself


@dataclass(frozen=True)
class Scoring:
    model: StageOutput | None
    outputs: tuple[str, ...]  # the model's, as columns
    monitors: tuple[MonitorSpec, ...]
    model_threads: int  # the tasks of a process take turns at the model, so each may use all its cores


def plan_scoring(run: Run, model: StageOutput | None, model_threads: int) -> Scoring:
    specs = read_manifest(model.folder).outputs if model else ()
    blank = {spec.name: np.zeros([size or 1 for size in spec.shape or (1,)]) for spec in specs}
    outputs = tuple(_output_columns(run.schema, blank))
    monitors = choose_monitors(run.job, load_config(run.job.schema, run.job.functions), outputs)
    return Scoring(model, outputs, monitors, model_threads)


def score_split(run: Run, split: Split, scoring: Scoring, lines_before: int) -> StageOutput:
    def build(folder: str) -> dict[str, Any]:
        monitors = Monitors(scoring.monitors, details=True)

        def monitored() -> Iterator[dict[str, RawColumn]]:
            for scanned, columns in _scored(run, split, scoring, monitors.columns, lines_before):
                try:
                    monitors.update(columns)
                except BadValue as error:
                    raise error.at(*scanned.place_of(error.row, lines_before)) from error
                yield columns

        rows = write_predictions(storage.join(folder, PREDICTIONS_FILE), monitored())
        storage.make_folder(storage.join(folder, STATES_FOLDER))
        monitors.save(storage.join(folder, STATES_FOLDER))
        return {"rows": rows}

    bind = run.job.model.bind if run.job.model else {}
    recipe = (LOGIC_VERSION, scoring.model and scoring.model.key, bind, repr(scoring.monitors))
    return run.split_stage("scores", split, recipe, build)


def _scored(
    run: Run, split: Split, scoring: Scoring, monitored: tuple[str, ...], lines_before: int
) -> Iterator[tuple[Scanned, dict[str, RawColumn]]]:
    """Each block with its predictions, its labels and the other columns that monitors need."""
    schema = run.schema
    encoded = [*(label.name for label in schema.labels), *filter(None, [schema.sample_weight])]
    raw = tuple(name for name in monitored if name not in (*scoring.outputs, *encoded))
    if scoring.model and run.job.model:
        with _loading:
            model = _shared_model(scoring.model.folder, threads=scoring.model_threads)
        blocks = score_blocks(
            model,
            schema,
            split,
            overrides=run.job.model.bind,
            raw_columns=raw,
            threads=run.threads,
            lines_before=lines_before,
        )
    else:
        parsed = good_blocks(schema, split, ReadOptions(raw), skipped=SkippedRows(), threads=run.threads)
        blocks = ((scanned, {}) for scanned in parsed if len(scanned.block.batch))
    for scanned, outputs in blocks:
        block = scanned.block
        labels = prediction_columns({name: block.batch[name].values for name in encoded})
        yield (
            scanned,
            {**labels, **{name: block.raw[name] for name in raw}, **_output_columns(schema, outputs)},
        )


def _output_columns(schema: Schema, outputs: Outputs) -> Outputs:
    """An output that is named after the label that it predicts must not take the label's place."""
    labels = {label.name for label in schema.labels}
    columns = prediction_columns(outputs).items()
    return {f"{name}_pred" if name in labels else name: values for name, values in columns}
