"""The batches to verify on, with TensorFlow's outputs for them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ctrprep.convert.graph import Graph
from ctrprep.convert.sources.reference import Reference, RejectedError
from ctrprep.convert.verify.generate import STYLES, Generator, emptied
from ctrprep.convert.verify.needs import find_needs
from ctrprep.errors import ModelError
from ctrprep.model.values import Array

Feed = dict[str, Array]

_GENERATED_ROWS = 33
_IMAGE_ROWS = 3
_ONE, _ODD, _ALL = "one row", "odd batch", "all rows"
_EMPTY, _MIXED = "empty features", "some rows empty"


@dataclass(frozen=True)
class Trial:
    name: str
    feed: Feed
    expected: Mapping[str, Array]

    @property
    def rows(self) -> int:
        return _rows(self.feed)


class Trials:
    """Collects the batches that TensorFlow can run, and a notice for each that it cannot."""

    def __init__(self, graph: Graph, reference: Reference) -> None:
        self._graph, self._reference = graph, reference
        self._needs = {name: find_needs(graph, value) for name, value in graph.inputs.items()}
        self.batches: list[Trial] = []
        self.notices: list[str] = []

    def add_given(self, given: Feed) -> None:
        """Raises RejectedError if TensorFlow cannot run these rows."""
        rows = _rows(given)
        feed = self._generated(Generator(STYLES[0], rows), skip=given) | given
        self.batches.append(self._trial(_ODD if rows % 2 and rows > 1 else _ALL, feed))
        if rows > 2 and rows % 2 == 0:
            self._add_first(_ODD, [self._first_rows(feed, rows - 1)])
        if rows > 1:
            self._add_first(_ONE, [self._first_rows(feed, 1)])
        self._add_empty(feed)

    def add_generated(self) -> None:
        is_large = any(len(value.shape or ()) > 3 for value in self._graph.inputs.values())
        rejections, accepted = [], []
        for style in STYLES:
            try:
                feed = self._generated(Generator(style, _IMAGE_ROWS if is_large else _GENERATED_ROWS))
                accepted.append((self._trial(_ODD, feed), style))
            except RejectedError as error:
                rejections.append(error)
            if accepted and _is_finite(accepted[-1][0]):
                break
        if not accepted:
            raise ModelError(
                f"TensorFlow itself rejects every input that was made up for this model: {rejections[0]}.",
                hint="Give real inputs with --sample, so that the conversion can be verified.",
            )
        trial, style = accepted[-1] if _is_finite(accepted[-1][0]) else accepted[0]
        self.batches.append(trial)
        self._add_first(_ONE, [self._generated(Generator(style, 1)), self._first_rows(trial.feed, 1)])
        self._add_empty(trial.feed)

    def _generated(self, generator: Generator, skip: Iterable[str] = ()) -> Feed:
        inputs = self._graph.inputs
        return {
            name: generator.tensor(inputs[name], self._needs[name]) for name in inputs if name not in skip
        }

    def _first_rows(self, feed: Feed, rows: int) -> Feed:
        return {name: array[:rows] if self._has_rows(name) else array for name, array in feed.items()}

    def _has_rows(self, name: str) -> bool:
        return (self._graph.inputs[name].shape or (0,))[0] is None

    def _add_empty(self, feed: Feed) -> None:
        def empty(missing: int) -> Feed:
            return {name: emptied(array, self._needs[name], missing=missing) for name, array in feed.items()}

        blanks = [empty(-1), empty(0)]
        if any(array.dtype == object for array in feed.values()):
            blanks.append({name: blanks[1][name] if x.dtype == object else x for name, x in feed.items()})
        self._add_first(_EMPTY, blanks)
        if _rows(feed) > 1:
            self._add_first(_MIXED, [self._interleaved(feed, blank) for blank in blanks])

    def _interleaved(self, feed: Feed, blank: Feed) -> Feed:
        mixed = {name: array.copy() for name, array in feed.items()}
        for name in filter(self._has_rows, feed):
            mixed[name][::2] = blank[name][::2]
        return mixed

    def _add_first(self, name: str, feeds: list[Feed]) -> None:
        for feed in feeds[:-1]:
            with suppress(RejectedError):
                return self.batches.append(self._trial(name, feed))
        try:
            self.batches.append(self._trial(name, feeds[-1]))
        except RejectedError as error:
            self.notices.append(f"TensorFlow itself rejects one of the batches ({name}): {error}.")

    def _trial(self, name: str, feed: Feed) -> Trial:
        outputs = self._reference.run(feed)
        return Trial(name, feed, {output: outputs[output] for output in self._graph.outputs})


def _rows(feed: Feed) -> int:
    return next((len(array) for array in feed.values() if array.ndim), 1)


def _is_finite(trial: Trial) -> bool:
    return all(np.isfinite(array).all() for array in trial.expected.values())
