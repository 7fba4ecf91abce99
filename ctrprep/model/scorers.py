"""What predicts for prepared rows: one protocol, and the table of its implementations."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Protocol

import numpy as np

from ctrprep.columns.raw import RawColumn
from ctrprep.config.schema import Schema
from ctrprep.model.binding import bind
from ctrprep.model.load import load_model
from ctrprep.model.manifest import read_manifest
from ctrprep.model.predictions import prediction_columns
from ctrprep.model.scoring import Outputs, predict_rows
from ctrprep.scan.kept import RowData

_shared_model = lru_cache(maxsize=1)(load_model)
_loading = threading.Lock()  # tasks start together, and each would load the weights for itself


@dataclass(frozen=True)
class ScorerSpec:
    """Small enough to send to a worker, which opens the scorer for itself."""

    kind: str
    folder: str = ""
    columns: tuple[str, ...] = ()
    bind: Mapping[str, str] = field(default_factory=dict)
    threads: int = 1

    def open(self, schema: Schema) -> "Scorer":
        return SCORERS[self.kind](self, schema)


class Scorer(Protocol):
    """Opening one is cheap. Several threads may call it at once."""

    outputs: tuple[str, ...]  # the columns that it gives
    needed_cells: tuple[str, ...]  # the input fields that the prepared day must hold unencoded

    def score(self, rows: RowData) -> Mapping[str, RawColumn]: ...


class ConvertedModel:
    def __init__(self, spec: ScorerSpec, schema: Schema) -> None:
        manifest = read_manifest(spec.folder)
        self._spec, self._labels = spec, {label.name for label in schema.labels}
        self._binding = bind(manifest.inputs, schema, spec.bind)
        self.needed_cells = self._binding.needed_cells
        blank = {each.name: np.zeros([size or 1 for size in each.shape or (1,)]) for each in manifest.outputs}
        self.outputs = tuple(self._columns(blank))

    def score(self, rows: RowData) -> Outputs:
        with _loading:
            model = _shared_model(self._spec.folder, threads=self._spec.threads)
        return self._columns(predict_rows(model, self._binding, rows))

    def _columns(self, outputs: Outputs) -> Outputs:
        """An output that is named after the label that it predicts must not take the label's place."""
        columns = prediction_columns(outputs).items()
        return {f"{name}_pred" if name in self._labels else name: values for name, values in columns}


class LoggedColumns:
    """What the log itself says: the prediction that was served, and the user or slice that it was for."""

    def __init__(self, spec: ScorerSpec, schema: Schema) -> None:
        self.outputs = self.needed_cells = spec.columns

    def score(self, rows: RowData) -> Mapping[str, RawColumn]:
        return {name: rows.cells[name] for name in self.outputs}


SCORERS: dict[str, Callable[[ScorerSpec, Schema], Scorer]] = {
    "converted": ConvertedModel,
    "logged": LoggedColumns,
}
