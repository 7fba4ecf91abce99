"""Against the values of Paddle's own calculators."""

import json

import numpy as np
import pandas as pd
import pytest

from ctrprep import Monitors, UsageError
from ctrprep.metrics import Metric, init_metric, print_auc, print_metric


@pytest.fixture(scope="module")
def golden(cases):
    folder = cases / "metrics"
    table = pd.read_csv(folder / "predictions.csv", dtype={"uid": "uint64"})
    return folder / "monitors.yaml", table, json.loads((folder / "expected.json").read_text())


def with_nulls(values):
    """Paddle's stand-ins for "undefined" are null here."""
    stand_ins = {("auc", -0.5), ("bucket_error", 0)}
    return {key: None if (key, value) in stand_ins else value for key, value in values.items()}


def assert_as_paddle(results, expected):
    assert list(results) == list(expected["monitors"])
    for name, wanted in expected["monitors"].items():
        assert results[name]["method"] == wanted["method"]
        assert results[name]["values"] == pytest.approx(with_nulls(wanted["values"]), abs=1e-9)
        assert results[name]["message"] == wanted["message"].replace("-0.500000", "nan")


def test_the_command_gives_paddles_values(cli, cases, golden):
    path, _, expected = golden
    outcome = cli("metrics", path, cases / "metrics/predictions.csv", "--json")
    assert_as_paddle(outcome.json["monitors"], expected)


def test_shuffled_rows_in_saved_parts_give_paddles_values(golden, tmp_path):
    path, table, expected = golden
    table = table.sample(frac=1, random_state=3)
    total = Monitors.from_yaml(path)
    for start, end in ((0, 1), (1, 1777), (1777, 5000)):
        part = Monitors.from_yaml(path)
        part.update(table[start:end])
        part.save(tmp_path / str(start))
        total.merge_saved(tmp_path / str(start))
    assert_as_paddle(total.results(), expected)


def test_a_thousand_buckets(golden):
    path, table, expected = golden
    monitors = Monitors.from_yaml(path, bucket_size=1000)
    monitors.update(table)
    for name, result in monitors.results().items():
        wanted = with_nulls(expected["monitors"][name].get("bucket_size_1000", {}))
        assert {key: result["values"][key] for key in wanted} == pytest.approx(wanted, abs=1e-9)


def test_print_auc_selects_as_paddle_does_but_omits_no_pass_monitor(golden):
    path, _, expected = golden
    metric = Metric()
    init_metric(metric, path, bucket_size=10)
    for case in expected["name_filters"]:
        wanted = case["names"]
        if (case["is_day"], case["phase"]) == (False, "all"):
            wanted = [name for name in expected["monitors"] if name.startswith("pass")]
        assert [line.split(":")[0] for line in print_auc(metric, case["is_day"], case["phase"])] == wanted


def test_a_batch_feeds_the_current_phase_and_reading_resets(monitors_file):
    metric = Metric()
    init_metric(metric, monitors_file({"name": "pass_join"}, {"name": "pass_update", "phase": "UPDATING"}))
    metric.update({"label": [0, 0, 1, 1], "pred": [0.1, 0.4, 0.35, 0.8]})
    metric.flip_phase()
    metric.update({"label": [1], "pred": [0.5]})
    assert print_metric(metric, "pass_join") == (
        "pass_join: AUC=0.750000 BUCKET_ERROR=0.000000 MAE=0.337500 RMSE=0.397649 "
        "Actual CTR=0.500000 Predicted CTR=0.412500 COPC=1.212121 INS Count=4"
    )
    assert [line.rpartition("=")[2] for line in print_auc(metric, is_day=False)] == ["0", "1"]
    with pytest.raises(UsageError, match="Did you mean 'pass_join'"):
        print_metric(metric, "pass_jion")


def test_the_message_follows_the_method_not_the_name(make):
    monitors = make({"name": "x_wuauc"}, {"name": "gauc", "method": "WuAucCalculator", "uid": "uid"})
    uids, labels = [1, 1, 2, 2, 2, 3, 3], [1, 0, 1, 0, 0, 1, 1]
    monitors.update({"uid": uids, "label": labels, "pred": [0.9, 0.1, 0.5, 0.5, 0.7, 0.3, 0.4]})
    results = monitors.results()
    assert results["x_wuauc"]["message"].startswith("x_wuauc: AUC=")
    assert results["gauc"]["message"] == "gauc: User Count=2 INS Count=5 UAUC=0.625000 WUAUC=0.550000 "


@pytest.mark.parametrize(("size", "error"), [(400, None), (401, 0.496259), (500, 0.2)])
def test_bucket_error_needs_enough_rows(make, size, error):
    monitors = make()
    monitors.update({"label": np.arange(size) < 300, "pred": np.full(size, 0.5)})
    assert monitors.results()["m"]["values"]["bucket_error"] == pytest.approx(error, abs=1e-6)


def test_a_packed_cmatch_of_zero_is_found_by_its_rank(make):
    monitors = make({"cmatch_var": "cmatch", "cmatch_group": "0_3"})
    monitors.update({"label": [1, 0, 0], "pred": [0.5, 0.25, 0.125], "cmatch": [3, 0, 1 << 32 | 3]})
    assert monitors.results()["m"]["values"]["predicted_ctr"] == 0.5


def test_plain_and_packed_cmatch_and_the_first_matching_task(make):
    group = {"cmatch_var": "cmatch", "cmatch_group": "222_1 223_0 222_1"}
    monitors = make({"method": "MultiTaskAucCalculator", "target": "a b b", **group})
    cmatch = [222 << 32 | 1, 223, 223 << 32, 222, 222 << 32 | 2]
    batch = {"label": [1, 0, 0, 7, 7], "cmatch": cmatch, "a": [0.5, 9, 9, 9, 9], "b": [9, 0.25, 0.75, 9, 9]}
    monitors.update(batch)
    values = monitors.results()["m"]["values"]
    assert (values["ins_count"], values["predicted_ctr"], values["auc"]) == (3, 0.5, 0.5)
