"""Scores raw files into one file of predictions, unless too many of their rows are bad."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from ctrprep.columns.block import Block, ReadOptions
from ctrprep.columns.raw import RawColumn
from ctrprep.config.budget import is_over_budget
from ctrprep.config.schema import Schema
from ctrprep.errors import DataError
from ctrprep.model.binding import Overrides
from ctrprep.model.load import Model
from ctrprep.model.predictions import prediction_columns, write_predictions
from ctrprep.model.scoring import Outputs, predict_rows
from ctrprep.scan.good_rows import SkippedRows, good_blocks, placed
from ctrprep.scan.kept import RowData, kept_name
from ctrprep.scan.loop import Scanned
from ctrprep.sources.splits import Split


@dataclass(frozen=True)
class ScoreSettings:
    overrides: Overrides
    keep: tuple[str, ...]
    max_bad_row_rate: float
    threads: int


def score_blocks(
    model: Model, schema: Schema, split: Split, settings: ScoreSettings, skipped: SkippedRows
) -> Iterator[Scanned]:
    """The blocks in file order. Each that has good rows has the model's outputs as its `result`."""
    binding, done = model.bind(schema, settings.overrides), 0

    def work(block: Block) -> Outputs:
        return predict_rows(model, binding, RowData(block.batch, block.raw)) if len(block.batch) else {}

    options = ReadOptions(tuple(dict.fromkeys([*binding.needed_cells, *settings.keep])))
    try:
        for scanned in good_blocks(
            schema, split, options, skipped=skipped, threads=settings.threads, work=work
        ):
            done += len(scanned.block.batch)
            yield scanned
    except DataError as error:
        raise placed(error, schema, split, done) from None


def score_to_file(
    model: Model,
    schema: Schema,
    split: Split,
    path: str,
    settings: ScoreSettings,
    on_bytes: Callable[[int], None],
) -> tuple[int, int]:
    """Returns how many rows there are in all, and how many of them are bad and were left out."""
    skipped = SkippedRows()

    def parts() -> Iterator[Mapping[str, RawColumn]]:
        good = 0
        for scanned in score_blocks(model, schema, split, settings, skipped):
            on_bytes(scanned.bytes_read)
            if scanned.result:
                good += len(scanned.block.batch)
                columns = prediction_columns(scanned.result)
                yield columns | {kept_name(name, columns): scanned.block.raw[name] for name in settings.keep}
        if not good or is_over_budget(skipped.count, good + skipped.count, settings.max_bad_row_rate):
            raise _unfit(schema, split, good, skipped.count)

    return write_predictions(path, parts()) + skipped.count, skipped.count


def _unfit(schema: Schema, split: Split, good: int, bad: int) -> DataError:
    """Reads again, up to the first bad row, to say where it is."""
    try:
        for _ in good_blocks(schema, split):
            pass
    except DataError as first:
        first.hint += (
            f" {bad:,} of {good + bad:,} rows are bad, so nothing was written."
            " `ctrprep check` shows them all; --max-bad-row-rate allows more."
        )
        return first
    return DataError("The data has no rows, so nothing was written.", file=split.ranges[0].file.path)
