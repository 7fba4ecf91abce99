"""Predictions that Paddle's buckets cannot tell apart, against scikit-learn."""

import tracemalloc

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score, roc_curve


def expit(log_odds):
    return 1 / (1 + np.exp(-log_odds))


CROWDS = {
    "near 0": lambda score: expit(score - 15),
    "far below": lambda score: expit(score - 60),
    "near 1": lambda score: expit(score + 13),
    "around a half": lambda score: 0.5 + 1e-6 * score,
    "narrow, with outliers": lambda score: np.where(abs(score) > 2.5, score > 0, 0.03 + 1e-8 * score),
    "at both ends": lambda score: expit(score + 14 * np.sign(score)),
}


def crowded(shape, size=4000):
    random = np.random.default_rng(0)
    labels = (random.random(size) < 0.2).astype(int)
    predictions = shape(1.5 * labels + random.normal(size=size)).astype(np.float32)
    return {
        "label": labels,
        "pred": predictions,
        "w": random.integers(0, 4, size) / 2,
        "site": np.arange(size) % 3,
    }


def fed(monitors, batch):
    monitors.update(batch)
    return monitors.results()["m"], monitors.details()["m"]


def exact(batch, weights=None, rows=slice(None)):
    weights = None if weights is None else weights[rows]
    return roc_auc_score(batch["label"][rows], batch["pred"][rows], sample_weight=weights)


@pytest.mark.parametrize("crowd", CROWDS)
@pytest.mark.parametrize(
    "keys", [{}, {"weight": "w"}, {"negative_sampling_rate": 0.1, "rows_are_sampled": True}]
)
def test_the_auc_its_interval_and_the_slices_are_exact(make, crowd, keys):
    batch = crowded(CROWDS[crowd])
    weights = batch.get(keys.get("weight"))
    result, details = fed(make(keys | {"slices": "site"}), batch)
    assert result["values"]["auc"] == pytest.approx(exact(batch, weights), abs=1e-12)
    assert any("finer bins" in note for note in result["notes"])
    spread = batch | {"pred": np.unique(batch["pred"], return_inverse=True)[1] / 4000}
    assert details["auc_interval"] == pytest.approx(fed(make(keys), spread)[1]["auc_interval"], abs=1e-5)
    assert {each["value"]: each["auc"] for each in details["slices"]["site"]["values"]} == pytest.approx(
        {str(site): exact(batch, weights, batch["site"] == site) for site in range(3)}, abs=1e-12
    )


@pytest.mark.parametrize("rate", [1, 0.1])
def test_the_curves(make, rate):
    batch = crowded(CROWDS["near 0"])
    details = fed(make({"negative_sampling_rate": rate}), batch)[1]
    curve = roc_curve(batch["label"], batch["pred"], drop_intermediate=False)
    assert set(map(tuple, details["roc"])) <= set(zip(*curve[:2], strict=True))
    assert len(details["roc"]) > 190
    means = np.sort(batch["pred"]).reshape(20, -1).mean(axis=1, dtype=float) * rate
    assert [each["predicted"] for each in details["calibration"]] == pytest.approx(means, rel=1e-4)


@pytest.mark.parametrize(("crowd", "size"), [(CROWDS["near 0"], 999_999), (expit, 1_000_000)])
def test_paddles_value_stays_for_spread_predictions_and_for_a_small_bucket_size(make, crowd, size):
    batch = crowded(crowd, 20_000)
    wanted = roc_auc_score(batch["label"], np.floor(batch["pred"].astype(float) * size))
    assert abs(wanted - exact(batch)) > 1e-9
    assert fed(make(bucket_size=size), batch)[0]["values"]["auc"] == pytest.approx(wanted, abs=1e-14)


@pytest.mark.parametrize("weight", [None, "w"])
def test_joined_bins_do_not_depend_on_order_or_split(make, tmp_path, weight):
    batch = crowded(lambda score: expit(np.where(abs(score) > 3, 4 * score, score) - 15), 1_600_000)
    keys = {"weight": weight, "slices": "site"}
    batch["site"] = np.minimum(np.arange(1_600_000) % 1000, 20)
    result, details = fed(make(keys), batch)
    assert result["values"]["auc"] == pytest.approx(exact(batch, batch.get(weight)), abs=1e-6)
    largest = details["slices"]["site"]["values"][0]
    assert largest["auc"] == pytest.approx(exact(batch, batch.get(weight), batch["site"] == 20), abs=1e-6)

    total = make(keys)
    for rows in np.split(np.lexsort((batch["pred"], batch["site"] > 9)), [0, 900, 700_000]):
        part = make(keys)
        part.update({name: column[rows] for name, column in batch.items()})
        part.save(tmp_path)
        total.merge_saved(tmp_path)
    merged = total.details()["m"]
    assert total.results()["m"]["values"]["auc"] == result["values"]["auc"]
    assert (merged["roc"], merged["calibration"]) == (details["roc"], details["calibration"])
    slices = [[each["auc"] for each in side["slices"]["site"]["values"]] for side in (merged, details)]
    assert slices[0] == slices[1]


def test_a_crowd_that_no_bins_resolve_gets_a_note(make):
    batch = crowded(lambda score: np.where(abs(score) < 0.5, 0.3 + 1e-7 * score, expit(score)), 1_000_000)
    result = fed(make(), batch)[0]
    (doubt,) = (float(note.split()[7][:-1]) for note in result["notes"] if "may be off" in note)
    assert 0.001 < abs(result["values"]["auc"] - exact(batch)) < doubt


def test_memory_does_not_grow_with_rows(make):
    monitors, random, peaks = make(), np.random.default_rng(0), []
    tracemalloc.start()
    for _ in range(10):
        monitors.update({"label": random.random(10**6) < 0.5, "pred": expit(random.normal(-20, 9, 10**6))})
        monitors.results()
        peaks.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    assert peaks[-1] < 1.2 * peaks[0]


def test_one_pair_that_shares_a_bucket_by_chance_leaves_paddles_value(make):
    batch = crowded(expit, size=300)
    batch["label"][:2], batch["pred"][:2] = [0, 1], [0.3000002, 0.3000007]
    in_buckets = batch | {"pred": np.floor(batch["pred"].astype(float) * 1e6)}
    assert exact(batch) - exact(in_buckets) > 1e-5
    assert fed(make({}), batch)[0]["values"]["auc"] == pytest.approx(exact(in_buckets), abs=1e-12)
