"""Scoring: the predictions for a prepared part, and the states of the monitors over them."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from ctrprep import storage
from ctrprep.ahead import map_ahead
from ctrprep.columns.batch import Batch
from ctrprep.columns.raw import RawColumn
from ctrprep.config.monitors import MonitorSpec
from ctrprep.config.schema import Schema
from ctrprep.errors import DataError, StorageError
from ctrprep.metrics.monitors import Monitors
from ctrprep.metrics.skew import Skew, SkewSpec
from ctrprep.model.predictions import prediction_columns, write_predictions
from ctrprep.model.scorers import ScorerSpec
from ctrprep.prepared.arrow_layout import rows_of
from ctrprep.prepared.files import record_batches
from ctrprep.profile.summary import ColumnSummary
from ctrprep.scan.good_rows import placed
from ctrprep.scan.kept import RowData
from ctrprep.sources.splits import Split
from ctrprep.stages import read
from ctrprep.stages.run import Run
from ctrprep.stages.targets import choose_monitors, plan_skew
from ctrprep.store.stage import StageOutput

# Raise it with any change to the results of scoring or the monitors.
LOGIC_VERSION = 3

PREDICTIONS_FILE = "predictions.parquet"
STATES_FOLDER = "monitors"
SKEW_FILE = "skew.json"


@dataclass(frozen=True)
class Scoring:
    scorers: tuple[ScorerSpec, ...]
    monitors: tuple[MonitorSpec, ...]
    skew: SkewSpec | None
    needed_cells: tuple[str, ...]
    recipe: object  # all else that the result depends on


def plan_scoring(
    run: Run, model: StageOutput | None, profile: Sequence[ColumnSummary], model_threads: int
) -> Scoring:
    """The tasks of a process take turns at the model, so `model_threads` may be all its cores."""
    schema, bind = run.schema, run.job.model.bind if run.job.model else {}
    models = [ScorerSpec("converted", model.folder, bind=bind, threads=model_threads)] if model else []
    outputs = [name for spec in models for name in spec.open(schema).outputs]
    monitors = choose_monitors(run.job, run.config, outputs)
    monitored = dict.fromkeys(column for spec in monitors for column in spec.columns)
    logged = tuple(name for name in monitored if name not in (*outputs, *_targets(schema)))
    scorers = (ScorerSpec("logged", columns=logged), *models)
    needed = tuple(name for spec in scorers for name in spec.open(schema).needed_cells)
    skew = plan_skew(run.job, run.config, outputs, monitors, profile)
    recipe = (LOGIC_VERSION, read.LOGIC_VERSION, model and model.key, bind, repr(monitors), repr(skew))
    return Scoring(scorers, monitors, skew, needed + (skew.cells if skew else ()), recipe)


def score_part(run: Run, split: Split, part: StageOutput, scoring: Scoring, lines_before: int) -> StageOutput:
    """The split's own files are read only to find the line of a row that is refused."""

    def build(folder: str) -> dict[str, Any]:
        monitors = Monitors(scoring.monitors, details=True)
        skew = Skew(scoring.skew) if scoring.skew else None

        def monitored() -> Iterator[dict[str, RawColumn]]:
            done = 0
            try:
                for rows, columns in _scored(run, part, scoring):
                    monitors.update(columns)
                    if skew:
                        skew.add(columns[skew.spec.output], rows.cells)
                    done += len(rows.batch)
                    yield columns
            except DataError as error:
                raise placed(error, run.schema, split, done, lines_before) from None

        rows = write_predictions(storage.join(folder, PREDICTIONS_FILE), monitored())
        storage.make_folder(storage.join(folder, STATES_FOLDER))
        monitors.save(storage.join(folder, STATES_FOLDER))
        if skew:
            storage.write_atomically(storage.join(folder, SKEW_FILE), skew.to_bytes())
        return {"rows": rows}

    return run.split_stage("scores", split, scoring.recipe, build)


def _scored(run: Run, part: StageOutput, scoring: Scoring) -> Iterator[tuple[RowData, dict[str, RawColumn]]]:
    scorers, targets = [spec.open(run.schema) for spec in scoring.scorers], _targets(run.schema)

    def score(stored: Any) -> tuple[RowData, dict[str, RawColumn]]:
        rows = rows_of(stored, scoring.needed_cells)
        labels = Batch({name: rows.batch[name] for name in targets}, len(stored)).widened()
        columns: dict[str, RawColumn] = {**prediction_columns({name: labels[name].values for name in labels})}
        for scorer in scorers:
            columns |= scorer.score(rows)
        return rows, columns

    with closing(_stored(part)) as stored, closing(map_ahead(score, stored, run.threads)) as scored:
        yield from scored


def _stored(part: StageOutput) -> Any:
    try:
        for name in part.facts["files"]:
            yield from record_batches(part.path(name))
    except DataError as error:  # our own copy, which says nothing of the day
        raise StorageError(error.message, hint="Run again with --force.", file=error.file) from error


def _targets(schema: Schema) -> list[str]:
    return [*(label.name for label in schema.labels), *filter(None, [schema.sample_weight])]
