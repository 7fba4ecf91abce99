"""Paddle's eight figures, over all the rows that a monitor counts."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import AfterValidator, Field

from ctrprep.config.monitors import MAX_BUCKET_SIZE, MonitorSpec
from ctrprep.config.validation import Listed, Name
from ctrprep.metrics.buckets import Buckets, Pairs, loss_figures
from ctrprep.metrics.curves import auc_interval, calibration_curve, roc_points
from ctrprep.metrics.monitor import Figures, KeyTypes, Monitor, Resources, wrong_column_hint
from ctrprep.metrics.sample import Floats, corrected
from ctrprep.metrics.slices import Slices

# Finer bins replace Paddle's buckets if they move the AUC, or untie a share of the pairs, beyond these.
_AUC_TOLERANCE = 1e-5
_TIES_TOLERANCE = 1e-3
_CHANCE_TIES = 10  # pairs; among few rows, even one moves the AUC that far


class Auc(Monitor):
    figures = ("auc", "bucket_error", "mae", "rmse", "actual_ctr", "predicted_ctr", "copc", "ins_count")
    detail_figures = ("log_loss", "ne")
    keys: ClassVar[KeyTypes] = {
        "bucket_size": Annotated[int, Field(ge=1, le=MAX_BUCKET_SIZE)],
        "weight": Name,
        "slices": Annotated[Listed[Name], AfterValidator(lambda names: tuple(dict.fromkeys(names)))],
        "negative_sampling_rate": Annotated[float, Field(ge=1e-9, le=1)],
        "rows_are_sampled": bool,
    }

    def __init__(self, spec: MonitorSpec, resources: Resources) -> None:
        self.spec = spec
        self._buckets = Buckets(spec.bucket_size, with_log_loss=resources.details)
        self._slices = [Slices(column, spec.negative_sampling_rate) for column in spec.slices]
        self.states = [self._buckets, *self._slices]

    def read(self) -> tuple[Figures, list[str]]:
        _, pairs, notes = self._auc_bins()
        figures = self._buckets.figures(pairs)
        return figures, [*self._notes(figures), *notes]

    def message(self, figures: Figures) -> str:
        # Where no window could be judged, the line keeps Paddle's 0.
        return super().message(figures | {"bucket_error": float(np.nan_to_num(figures["bucket_error"]))})

    def details(self) -> dict[str, Any]:
        counts, pairs, _ = self._auc_bins()
        return {
            **loss_figures(self._buckets.log_loss, pairs.negatives, pairs.positives),
            "auc_interval": auc_interval(counts, self._buckets.squared_weights),
            "roc": roc_points(counts),
            "calibration": calibration_curve(*self._calibration_bins()),
            "slices": {slices.column: slices.table() for slices in self._slices},
        }

    def _auc_bins(self) -> tuple[Floats, Pairs, list[str]]:
        """Paddle's buckets, or finer bins where those cannot tell the rows apart; and notes that say so."""
        counts, ranking = self._buckets.counts, self._buckets.ranking
        pairs = Pairs.of(counts)
        if not self._buckets.wants_ranking:
            return counts, pairs, []
        if ranking is None:
            cause = "a saved state of format version 1 holds only Paddle's buckets"
            return counts, pairs, _doubt_notes(pairs, cause)
        histogram = ranking.histogram()
        finer, notes = Pairs.of(histogram.counts), []
        untied = pairs.tied_share - finer.tied_share
        is_crowded = untied * pairs.negatives * pairs.positives > _CHANCE_TIES
        if untied > _TIES_TOLERANCE or (is_crowded and abs(finer.auc - pairs.auc) > _AUC_TOLERANCE):
            notes.append(
                f"AUC is from finer bins: Paddle's buckets cannot tell these predictions apart, "
                f"and give {pairs.auc:.6f}."
            )
            counts, pairs = histogram.counts, finer
        if histogram.shift:
            notes += _doubt_notes(pairs, "many rows have the same prediction, or nearly the same")
        return counts, pairs, notes

    def _calibration_bins(self) -> tuple[Floats, Floats]:
        """The finest counts that there are, and the prediction in the middle of each bin."""
        counts, ranking = self._buckets.counts, self._buckets.ranking
        if ranking is None:
            return counts, (np.arange(len(counts)) + 0.5) / len(counts)
        histogram = ranking.histogram()
        return histogram.counts, corrected(histogram.predictions(), self.spec.negative_sampling_rate)

    def _notes(self, figures: Figures) -> Iterator[str]:
        if math.isnan(figures["actual_ctr"]):
            cause = "every row has weight 0" if figures["ins_count"] else "no rows were counted"
            yield f"The figures are undefined: {cause}."
            return
        if math.isnan(figures["auc"]):
            yield f"AUC is undefined: one class only, as every counted label is {figures['actual_ctr']:.0f}."
        if not math.isfinite(figures["copc"]):
            yield "COPC is undefined: every prediction is 0."
        if math.isnan(figures["bucket_error"]):
            yield "BUCKET_ERROR is undefined: no narrow range of predictions holds enough rows to judge."
        yield from wrong_column_hint(self.spec, figures["auc"])


def _doubt_notes(pairs: Pairs, cause: str) -> list[str]:
    """For bins that may hold unequal predictions: each tie counts half, but may be right or wrong."""
    if pairs.tied_share > 2 * _TIES_TOLERANCE:
        return [f"AUC may be off by up to {pairs.tied_share / 2:.3f}: {cause}."]
    return []
