"""One monitor: its states, and the figures, message line and notes that they give."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from ctrprep.config.monitors import Method, MonitorSpec, Reduction
from ctrprep.metrics.buckets import Buckets, Pairs, loss_figures, ratio
from ctrprep.metrics.curves import auc_interval, calibration_curve, roc_points
from ctrprep.metrics.groups import Groups
from ctrprep.metrics.sample import Floats, Sample, corrected
from ctrprep.metrics.slices import Slices

SUSPECT_AUC = 0.4

# Finer bins replace Paddle's buckets if they move the AUC, or untie a share of the pairs, beyond these.
_AUC_TOLERANCE = 1e-5
_TIES_TOLERANCE = 1e-3
_CHANCE_TIES = 10  # pairs; among few rows, even one moves the AUC that far

# Paddle adds these to its divisors in UAUC and WUAUC.
_PAIRS_MARGIN = 1e-9
_COUNT_MARGIN = 1e-10

_TITLES = {
    "actual_ctr": "Actual CTR",
    "predicted_ctr": "Predicted CTR",
    "ins_count": "INS Count",
    "user_count": "User Count",
    "session_count": "Session Count",
}


class State(Protocol):
    def add(self, sample: Sample) -> None: ...

    def merge(self, other: Self) -> None: ...

    def arrays(self) -> Iterator[tuple[str, NDArray[Any]]]:
        """What to save."""

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Fill a new state from what was saved."""


class BucketMonitor:
    """The eight figures."""

    def __init__(self, spec: MonitorSpec, *, with_log_loss: bool) -> None:
        self.spec = spec
        self._buckets = Buckets(spec.bucket_size, with_log_loss=with_log_loss)
        self._slices = [Slices(column, spec.negative_sampling_rate) for column in spec.slices]
        self.states: list[State] = [self._buckets, *self._slices]

    def result(self) -> dict[str, Any]:
        _, pairs, notes = self._auc_bins()
        figures = self._buckets.figures(pairs)
        # Where no window could be judged, the line keeps Paddle's 0.
        shown = figures | {"bucket_error": float(np.nan_to_num(figures["bucket_error"]))}
        return _result(self.spec, figures, _message(self.spec.name, shown), [*self._notes(figures), *notes])

    def details(self) -> dict[str, Any]:
        counts, pairs, _ = self._auc_bins()
        details = {
            **loss_figures(self._buckets.log_loss, pairs.negatives, pairs.positives),
            "auc_interval": auc_interval(counts, self._buckets.squared_weights),
            "roc": roc_points(counts),
            "calibration": calibration_curve(*self._calibration_bins()),
            "slices": {slices.column: slices.table() for slices in self._slices},
        }
        return _with_nulls(details)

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

    def _notes(self, figures: dict[str, float]) -> Iterator[str]:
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
        yield from _wrong_column_hint(self.spec, figures["auc"])


class GroupMonitor:
    """The AUC within users or sessions."""

    def __init__(self, spec: MonitorSpec, memory_limit: int, spill_dir: str | None) -> None:
        self.spec = spec
        self.groups = Groups(memory_limit, spill_dir)
        self.states: list[State] = [self.groups]

    def result(self) -> dict[str, Any]:
        unit = "session" if self.spec.method == Method.SESSION_AUC else "user"
        is_paddles = self.spec.method == Method.WUAUC
        sums = self.groups.sums(_PAIRS_MARGIN if is_paddles else 0.0)
        margin = _COUNT_MARGIN if is_paddles and sums.groups else 0.0
        means = {
            Reduction.MEAN: ratio(sums.auc, sums.groups + margin),
            Reduction.BY_ROWS: ratio(sums.auc_by_rows, sums.rows + margin),
            Reduction.BY_POSITIVES: ratio(sums.auc_by_positives, sums.positives),
        }
        figures: dict[str, float] = {f"{unit}_count": int(sums.groups), "ins_count": int(sums.rows)}
        if is_paddles:
            figures |= {"uauc": means[Reduction.MEAN], "wuauc": means[Reduction.BY_ROWS]}
        else:
            figures[self.spec.method.value] = means[self.spec.reduction]
        notes = list(_wrong_column_hint(self.spec, means[Reduction.BY_ROWS]))
        if not sums.groups:
            notes.append(f"AUC per {unit} is undefined: no {unit} has rows of both classes.")
        message = _message(self.spec.name, figures) + (" " if is_paddles else "")
        return _result(self.spec, figures, message, notes)


Monitor = BucketMonitor | GroupMonitor


def _result(spec: MonitorSpec, figures: dict[str, float], message: str, notes: list[str]) -> dict[str, Any]:
    return {"method": spec.method.value, "values": _with_nulls(figures), "message": message, "notes": notes}


def _message(name: str, figures: dict[str, float]) -> str:
    """Paddle's line. It rounds figures to float32 first, which can change the sixth decimal."""
    parts = [f"{name}:"]
    with np.errstate(over="ignore"):
        for key, value in figures.items():
            shown = value if isinstance(value, int) else f"{np.float32(value):.6f}"
            parts.append(f"{_TITLES.get(key, key.upper())}={shown}")
    return " ".join(parts)


def _doubt_notes(pairs: Pairs, cause: str) -> list[str]:
    """For bins that may hold unequal predictions: each tie counts half, but may be right or wrong."""
    if pairs.tied_share > 2 * _TIES_TOLERANCE:
        return [f"AUC may be off by up to {pairs.tied_share / 2:.3f}: {cause}."]
    return []


def _wrong_column_hint(spec: MonitorSpec, auc: float) -> Iterator[str]:
    if auc < SUSPECT_AUC:
        yield (
            f"An AUC of {auc:.3f} is far below 0.5: {' '.join(spec.targets)!r} may be the wrong output "
            "column, such as the probability of no click."
        )


def _with_nulls(figures: Mapping[str, Any]) -> dict[str, Any]:
    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return _with_nulls(value)
        if isinstance(value, list):
            return [clean(each) for each in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return {key: clean(value) for key, value in figures.items()}
