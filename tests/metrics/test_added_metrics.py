"""Against scikit-learn and plain references."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

from ctrprep.metrics.slices import MAX_SLICES


def fed(monitors, batch):
    monitors.update(batch)
    return monitors.results()["m"]["values"], monitors.details().get("m")


def assert_figures(values, details, labels, predictions, weights):
    predictions = predictions.astype(np.float64)
    rate = np.average(labels, weights=weights)
    loss = reference.log_loss(labels, predictions, sample_weight=weights)
    wanted = {
        "auc": reference.roc_auc_score(labels, predictions, sample_weight=weights),
        "mae": reference.mean_absolute_error(labels, predictions, sample_weight=weights),
        "rmse": reference.root_mean_squared_error(labels, predictions, sample_weight=weights),
        "actual_ctr": rate,
        "copc": rate / np.average(predictions, weights=weights),
        "ins_count": len(labels),
        "log_loss": loss,
        "ne": loss / reference.log_loss(labels, np.full(len(labels), rate), sample_weight=weights),
    }
    assert {key: (values | details)[key] for key in wanted} == pytest.approx(wanted, rel=0, abs=1e-9)


@pytest.mark.parametrize("weight", [None, "weight"])
def test_figures_and_losses(make, rows, weight):
    values, details = fed(make({"weight": weight}, details=True), rows)
    assert_figures(values, details, rows["label"], rows["pred"], rows.get(weight))


@pytest.mark.parametrize("rows_are_sampled", [False, True])
def test_down_sampling_correction(make, rows, rows_are_sampled):
    keys = {"negative_sampling_rate": 0.25, "rows_are_sampled": rows_are_sampled}
    values, details = fed(make(keys, details=True), rows)
    odds = rows["pred"].astype(np.float64) / (1 - rows["pred"].astype(np.float64)) * 0.25
    weights = np.where(rows["label"], 1, 4) if rows_are_sampled else None
    assert_figures(values, details, rows["label"], (odds / (1 + odds)).astype(np.float32), weights)


def test_log_loss_is_null_unless_every_part_was_asked_for_it(make, rows):
    detailed, plain = make(details=True), make()
    assert fed(plain, rows)[1]["log_loss"] is None
    detailed.merge(plain)
    assert fed(detailed, rows)[1]["log_loss"] is None


def test_roc_points_lie_on_the_curve(make, rows):
    points = fed(make(), rows)[1]["roc"]
    false_rates, true_rates, _ = reference.roc_curve(rows["label"], rows["pred"], drop_intermediate=False)
    assert set(map(tuple, points)) <= set(zip(false_rates, true_rates, strict=True))
    assert (points[0], points[-1]) == ([0, 0], [1, 1])
    assert 100 < len(points) <= 201


def test_calibration_bins(make, rows):
    curve = fed(make(), rows)[1]["calibration"]
    ends = np.cumsum([round(point["share"] * 6000) for point in curve])
    assert (len(curve), ends[-1]) == (20, 6000)
    for point, members in zip(curve, np.split(np.argsort(rows["pred"]), ends[:-1]), strict=True):
        assert point["share"] == pytest.approx(0.05, abs=0.005)
        assert point["actual"] == pytest.approx(rows["label"][members].mean())
        assert point["predicted"] == pytest.approx(rows["pred"][members].mean(), abs=1e-6)


@pytest.mark.parametrize("weight", [None, "weight"])
def test_the_interval_is_delongs_whatever_the_weights_scale(make, rows, weight):
    labels, predictions = rows["label"][:800], rows["pred"][:800]
    wins = (np.sign(predictions[labels == 1, None] - predictions[labels == 0]).astype(float) + 1) / 2
    variance = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    wanted = [wins.mean() + sign * 1.959964 * variance**0.5 for sign in (-1, 1)]
    batch = {"label": labels, "pred": predictions, "weight": np.full(800, 50.0)}
    assert fed(make({"weight": weight}), batch)[1]["auc_interval"] == pytest.approx(wanted)


def test_slices(make, rows):
    table = fed(make({"slices": ["site"], "weight": "weight"}), rows)[1]["slices"]["site"]["values"]
    assert [each["value"] for each in table] == ["news", "video", "商店"]
    for each in table:
        labels, predictions, weights = (
            rows[k][rows["site"] == each["value"]] for k in ("label", "pred", "weight")
        )
        auc = reference.roc_auc_score(labels, predictions, sample_weight=weights)
        loss = reference.log_loss(labels, predictions.astype(float), sample_weight=weights)
        assert each["ins_count"] == len(labels)
        assert each["auc"] == pytest.approx(auc, abs=1e-12)
        assert each["log_loss"] == pytest.approx(loss)
        assert each["copc"] == pytest.approx((labels @ weights) / (predictions @ weights))


def test_too_many_slices_give_a_note_and_leave_the_monitor_whole(make):
    monitors = make({"slices": "ad"})
    size = MAX_SLICES
    batch = {"label": np.arange(size) % 2, "pred": np.full(size, 0.5), "ad": np.arange(size)}
    assert len(fed(monitors, batch)[1]["slices"]["ad"]["values"]) == size
    values, details = fed(monitors, {"label": [1], "pred": [0.5], "ad": [-1]})
    assert values["ins_count"] == size + 1
    assert details["slices"]["ad"]["values"] == []
    assert "more than 1,000 values" in details["slices"]["ad"]["note"]


@pytest.mark.parametrize(("method", "key"), [("gauc", "uid"), ("session_auc", "session_id")])
def test_the_three_reductions(make, rows, method, key):
    rows["uid"] = np.char.add("user-", (rows["uid"] % 700).astype(str))
    reductions = {"mean": lambda group: 1, "mean_by_sample_num": len, "mean_by_positive_num": np.sum}
    monitors = make(*({"name": each, "method": method, key: "uid", "reduction": each} for each in reductions))
    monitors.update(rows)
    groups = [(each.label.to_numpy(), each.pred.to_numpy()) for _, each in pd.DataFrame(rows).groupby("uid")]
    groups = [(labels, predictions) for labels, predictions in groups if 0 < labels.mean() < 1]
    aucs = [(np.sign(p[y == 1, None] - p[y == 0]).mean(dtype=float) + 1) / 2 for y, p in groups]
    for name, weigh in reductions.items():
        wanted = np.average(aucs, weights=[weigh(labels) for labels, _ in groups])
        assert monitors.results()[name]["values"][method] == pytest.approx(wanted, rel=0, abs=1e-12)
