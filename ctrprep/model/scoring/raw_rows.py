"""Scores the good rows of raw files, block by block, on every core."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from ctrprep.ahead import map_ahead
from ctrprep.columns.block import Block, ReadOptions
from ctrprep.columns.raw import RawColumn
from ctrprep.config.schema import Schema
from ctrprep.errors import DataError
from ctrprep.formats.reading.files import SourceFile
from ctrprep.fs import is_url
from ctrprep.model.feeding.binding import Overrides
from ctrprep.model.load import Model
from ctrprep.model.manifest import ModelManifest
from ctrprep.model.scoring.pool import ScoringPool
from ctrprep.model.scoring.rows import Outputs, Predicting, predict_rows
from ctrprep.scan.good_rows import SkippedRows, good_blocks, placed
from ctrprep.scan.kept import RowData
from ctrprep.scan.loop import BLOCK_BYTES, format_of
from ctrprep.sources.splits import Split, can_start_anywhere, plan_splits

_LEAST_SPLIT_BYTES = 2**20


@dataclass(frozen=True)
class ScoreSettings:
    overrides: Overrides
    keep: tuple[str, ...]
    max_bad_row_rate: float
    threads: int


@dataclass(frozen=True)
class Scored:
    rows: int  # the good ones
    bad_rows: int
    bytes_read: int
    outputs: Outputs
    kept: Mapping[str, RawColumn]


def score_blocks(
    model: Model, schema: Schema, split: Split, settings: ScoreSettings, pool: ScoringPool
) -> Iterator[Scored]:
    """Score the rows of a split that holds whole files, in their order."""
    files = [each.file for each in split.ranges]
    if settings.threads == 1:
        blocks = _BlockScorer(schema, settings, model).blocks(split, model)
    elif _workers_can_read(schema, files):
        blocks = _parsed_in_workers(model, schema, split, settings, pool)
    else:
        remote = _RemoteModel(model.manifest, _in_workers(pool, model, attrgetter("predict")))
        # One thread parses while the others wait for workers.
        blocks = _BlockScorer(schema, settings, model).blocks(split, remote, settings.threads + 1)
    try:
        yield from blocks
    except DataError as error:
        raise placed(error, schema, split, 0) from None


def _workers_can_read(schema: Schema, files: list[SourceFile]) -> bool:
    """A worker does not have the user's functions, and each needs a part of its own."""
    return (
        schema.layout.traits.is_text
        and not schema.has_own_functions
        and all(_is_plain_path(file) and can_start_anywhere(schema.layout, file) for file in files)
    )


def _is_plain_path(file: SourceFile) -> bool:
    """A name such as /dev/stdin means another file in a worker."""
    return not (file.view or is_url(file.path) or file.path.startswith(("/dev/", "/proc/")))


def _parsed_in_workers(
    model: Model, schema: Schema, split: Split, settings: ScoreSettings, pool: ScoringPool
) -> Iterator[Scored]:
    workers = pool.workers_for(str(model.files()))
    # As many for each worker, so that none is idle for long at the end.
    count = workers * max(1, -(-split.size // (workers * BLOCK_BYTES)))
    size = max(-(-split.size // count), _LEAST_SPLIT_BYTES)
    splits = plan_splits(schema.layout, [each.file for each in split.ranges], size)
    in_workers = _in_workers(pool, model, partial(_split_scorer, schema, settings))
    done = 0
    try:
        with closing(map_ahead(in_workers, splits, workers)) as results:
            for blocks in results:
                done += sum(block.rows for block in blocks)
                yield from blocks
    except DataError as error:
        if error.row is not None:
            error.row += done
        elif error.line is None:  # only a reading from the file's start can count its lines
            deque(good_blocks(schema, split, skipped=SkippedRows()), 0)
        raise


def _in_workers(pool: ScoringPool, model: Model, prepare: Callable[[Model], Any]) -> Callable[[Any], Any]:
    return lambda item: pool.run(str(model.files()), prepare, item)


def _split_scorer(schema: Schema, settings: ScoreSettings, model: Model) -> Callable[[Split], list[Scored]]:
    scorer = _BlockScorer(schema, settings, model, keeps_parser=True)
    return lambda split: list(scorer.blocks(split, model))


class _RemoteModel(NamedTuple):
    manifest: ModelManifest
    predict: Callable[[Mapping[str, Any]], Outputs]


class _BlockScorer:
    def __init__(
        self, schema: Schema, settings: ScoreSettings, model: Model, *, keeps_parser: bool = False
    ) -> None:
        self._schema, self._keep = schema, settings.keep
        self._binding = model.bind(schema, settings.overrides)
        self._options = ReadOptions(
            tuple(dict.fromkeys([*self._binding.needed_cells, *settings.keep])),
            warns=False,
            faults_only=True,
            needed_features=self._binding.recoder.features,
            ids_in_place=True,
        )
        self._format = format_of(schema, self._options) if keeps_parser else None

    def blocks(self, split: Split, model: Predicting, threads: int = 1) -> Iterator[Scored]:
        """An error's `row` counts from the split's first."""

        def predict(block: Block) -> Outputs:
            rows = RowData(block.batch, block.raw)
            return predict_rows(model, self._binding, rows) if len(block.batch) else {}

        done, how = 0, {"threads": threads, "work": predict, "opened": self._format}
        try:
            for scanned in good_blocks(self._schema, split, self._options, skipped=SkippedRows(), **how):
                block = scanned.block
                done += len(block.batch)
                kept = {name: block.raw[name] for name in self._keep} if len(block.batch) else {}
                yield Scored(
                    len(block.batch), len(block.rejected_lines), scanned.bytes_read, scanned.result, kept
                )
        except DataError as error:
            if error.row is not None:
                error.row += done
            raise
