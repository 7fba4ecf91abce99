"""What the bucket counts give beyond the eight figures, at no cost per row."""

import math

import numpy as np
from numpy.typing import NDArray

from ctrprep.metrics.sample import Floats

ROC_STEPS = 200
CALIBRATION_BINS = 20
_Z_95 = 1.959963984540054


def roc_points(counts: Floats) -> list[list[float]]:
    """(false positive rate, true positive rate) pairs, evenly spread along the curve."""
    passed = np.cumsum(counts[::-1], axis=0)
    if not len(passed) or not passed[-1].all():
        return []
    rates = passed / passed[-1]
    return [[0.0, 0.0], *rates[_even_cuts(rates.sum(axis=1), ROC_STEPS)].tolist()]


def calibration_curve(counts: Floats, middles: Floats) -> list[dict[str, float]]:
    """Predicted and actual rates in bins of about equal size. `middles` stand for the rows' predictions."""
    rows = counts.sum(axis=1)
    if not rows.any():
        return []
    starts = np.r_[0, _even_cuts(np.cumsum(rows), CALIBRATION_BINS)[:-1] + 1]
    sizes, masses, clicks = (np.add.reduceat(each, starts) for each in (rows, rows * middles, counts[:, 1]))
    return [
        {"predicted": mass / size, "actual": clicked / size, "share": size / float(sizes.sum())}
        for size, mass, clicked in zip(sizes.tolist(), masses.tolist(), clicks.tolist(), strict=True)
    ]


def auc_interval(counts: Floats, squared_weights: Floats) -> list[float] | None:
    """DeLong's 95% interval. Weighted rows count as Kish's effective number of rows."""
    totals = counts.sum(axis=0)
    sizes = totals**2 / squared_weights if squared_weights.all() else totals
    if totals.min() == 0 or sizes.min() < 2:
        return None
    shares = counts / totals
    below = np.cumsum(shares, axis=0) - shares / 2
    # For a row of each label, the share of the other label's rows with which it is rightly ordered.
    placements = np.column_stack([1 - below[:, 1], below[:, 0]])
    auc = float((shares[:, 1] * placements[:, 1]).sum())
    variances = (shares * (placements - auc) ** 2).sum(axis=0) / (sizes - 1)
    margin = _Z_95 * math.sqrt(variances.sum())
    return [max(auc - margin, 0.0), min(auc + margin, 1.0)]


def _even_cuts(rising: Floats, steps: int) -> NDArray[np.intp]:
    """The places where a running total first reaches each of `steps` equal parts of its end."""
    return np.unique(np.searchsorted(rising, np.linspace(0, rising[-1], steps + 1)[1:]))
