"""How far the figures of a sample may be from those of all rows.

The rows of one key are alike, so they are no independent draws. Each figure is therefore measured in random
groups of whole keys, and the spread between those gives its error, whatever the metric.
"""

import math
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import stdev
from typing import Any

from ctrprep import fs
from ctrprep.columns.arrow_arrays import numbers_of
from ctrprep.columns.dealing import deal, dealt
from ctrprep.columns.raw import GivenColumn
from ctrprep.config.monitors import MonitorSpec
from ctrprep.findings import Finding, Severity
from ctrprep.metrics.monitors import Monitors
from ctrprep.metrics.skew import Skew, SkewSpec
from ctrprep.scan.kept import EMPTY_MARK
from ctrprep.stages.figures import gated_slices, measured_by
from ctrprep.stages.run import Run
from ctrprep.stages.score import HELD_OUT, PREDICTIONS_FILE, SAMPLE_GROUP, Scores, Scoring
from ctrprep.stages.score_sample import GROUPS
from ctrprep.store.manifest import Interval, MonitorResult, SkewResult, all_figures, is_count
from ctrprep.store.stage import StageOutput, key_of

# Raise it with any change to how the intervals are worked out.
LOGIC_VERSION = 1

_FEWEST_GROUPS = 5
_Z_95 = 1.959964
_EXTREMES = ("max_abs_difference",)  # a sample's says only that the day's is no less

Figures = dict[str, dict[str, int | float | None]]  # by monitor and figure
Margins = dict[str, dict[str, float]]


class SampleMargins(StageOutput):
    """Half the width of each figure's 95% interval, by monitor and figure."""

    share: float
    filled_groups: int
    all: Margins
    holdout: Margins = {}  # noqa: RUF012 (pydantic copies it)

    @property
    def findings(self) -> list[Finding]:
        message = "The sample holds only a few keys, so its figures say little."
        hint = "Raise `score_sample.share`, or draw by a column with more values."
        is_small = self.filled_groups < GROUPS // 2
        return [Finding("score_sample_too_small", Severity.WARNING, message, hint)] * is_small

    def intervals(self, figures: Figures, *, held_out: bool = False) -> dict[str, dict[str, Interval]]:
        """Where each figure would lie had every row been scored. So a count's is above the sample's count."""
        return {
            name: {
                key: (middle - margin, middle + margin)
                for key, margin in (self.holdout if held_out else self.all).get(name, {}).items()
                if (value := own.get(key)) is not None
                for middle in [value / self.share if is_count(key) else value]
            }
            for name, own in figures.items()
        }


def measure_margins(run: Run, scoring: Scoring, scores: Sequence[Scores]) -> SampleMargins:
    """Measure how far the figures of the sample may be from those of all rows."""
    assert scoring.sample
    share, gated = scoring.sample.share, {(name, column) for name, column, _ in run.job.gates.slices}
    specs = [
        replace(spec, slices=tuple(column for column in spec.slices if (spec.name, column) in gated))
        for spec in scoring.monitors
    ]

    def build(_: str) -> dict[str, Any]:
        with fs.storage_errors(tempfile.gettempdir()), tempfile.TemporaryDirectory() as scratch:
            # So that memory holds one group's monitors at a time.
            deal(_predictions(scores), GROUPS, scratch, "rows", by=SAMPLE_GROUP)
            groups = [partial(dealt, [scratch], "rows", group) for group in range(GROUPS)]
            margins = {"all": [_figures(run, specs, scoring.skew, rows()) for rows in groups]}
            if run.job.rows.holdout:
                held_out = ((batch.filter(batch[HELD_OUT]) for batch in rows()) for rows in groups)
                margins["holdout"] = [_figures(run, specs, None, rows) for rows in held_out]
            facts = {"share": share, "filled_groups": len(fs.list_names(scratch))}
        return facts | {name: margins_of(groups, share) for name, groups in margins.items()}

    key = key_of("margins", LOGIC_VERSION, run.job.gates.slices, [each.key for each in scores])
    return run.day_stage(SampleMargins, "scores", key, build)


def margins_of(groups: Sequence[Figures], share: float) -> Margins:
    """Half of each 95% interval, from the figures of all groups. One that too few groups have gets none."""
    margins: Margins = {}
    subjects = ((name, key) for own in groups for name, figures in own.items() for key in figures)
    for name, key in dict.fromkeys(subjects):
        found = [own.get(name, {}).get(key) for own in groups]
        if is_count(key):  # each group gives an estimate of the day's
            values = [(each or 0) * len(groups) / share for each in found]
        else:
            values = [each for each in found if each is not None]
        if len(values) >= _FEWEST_GROUPS and key not in _EXTREMES:
            error = stdev(values) * math.sqrt((1 - share) / len(values))
            margins.setdefault(name, {})[key] = _students_95(len(values) - 1) * error
    return margins


def with_intervals(
    monitors: Mapping[str, MonitorResult], intervals: Mapping[str, dict[str, Interval]]
) -> dict[str, MonitorResult]:
    return {
        name: each.model_copy(update={"intervals": intervals.get(name, {})})
        for name, each in monitors.items()
    }


def _students_95(freedom: int) -> float:
    """Student's quantile, by its Cornish-Fisher expansion. From 4 degrees of freedom it is right to 2%."""
    z = _Z_95
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)


def _predictions(scores: Sequence[Scores]) -> Iterator[Any]:
    from ctrprep.formats.parquet import open_parquet

    for part in (each for each in scores if each.rows):
        with fs.open_file(part.path(PREDICTIONS_FILE)) as stored:
            yield from open_parquet(stored).iter_batches(2**18, use_threads=False)


def _figures(
    run: Run, specs: Sequence[MonitorSpec], skew_spec: SkewSpec | None, batches: Iterator[Any]
) -> Figures:
    monitors, skew = Monitors(specs, details=True), Skew(replace(skew_spec, slices=())) if skew_spec else None
    for batch in batches:
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        if skew:
            skew.add(columns[skew.spec.output], columns)
        marks = {name: columns[name + EMPTY_MARK] for name in columns if name + EMPTY_MARK in columns}
        monitors.update(
            columns | {name: GivenColumn(columns[name], numbers_of(x) != 0) for name, x in marks.items()}
        )
    found = measured_by(monitors)
    slices = gated_slices(run.job.gates, found.monitors, found.details)
    return all_figures(found.monitors | slices, found.details, SkewResult(**skew.result()) if skew else None)
