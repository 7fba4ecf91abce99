"""Each key of a monitor is applied or refused."""

import numpy as np
import pytest

from ctrprep import ConfigError, DataError
from ctrprep.metrics.monitors_file import load_monitors

GROUP = {"cmatch_var": "source", "cmatch_group": "1_0 2_0"}
METHODS = [
    {"method": "AucCalculator"},
    {"method": "MaskAucCalculator", "mask": "ones"},
    {"method": "CmatchRankAucCalculator", "ignore_rank": False, **GROUP},
    {"method": "CmatchRankMaskAucCalculator", "ignore_rank": False, "mask": "", **GROUP},
    {"method": "MultiTaskAucCalculator", "target": "pred other", **GROUP},
    {"method": "WuAucCalculator", "uid": "uid"},
    {"method": "gauc", "uid": "uid"},
    {"method": "session_auc", "session_id": "uid"},
]
every_method = pytest.mark.parametrize("method", METHODS, ids=lambda keys: keys["method"])


@pytest.fixture
def batch(rows):
    source, shown = np.random.default_rng(3).integers(1, 3, (2, 6000))
    added = {"source": source, "shown": shown - 1, "place": source * shown, "other": rows["pred"] ** 2}
    return rows | added | {"ones": np.ones(6000, int)}


def outcome(make, keys, batch):
    monitors = make(keys, bucket_size=1000)
    monitors.update(batch)
    return monitors.results(), monitors.details()


@every_method
def test_a_mask_leaves_rows_out(make, batch, method):
    shown = {name: column[batch["shown"] == 1] for name, column in batch.items()}
    assert outcome(make, method | {"mask": "shown"}, batch) == outcome(make, method, shown)


@every_method
def test_a_cmatch_group_leaves_rows_out(make, batch, method):
    group = {"cmatch_var": "packed", "cmatch_group": "1 2", "ignore_rank": True}
    batch |= {"packed": batch["place"] << 32 | 5, "source": batch["place"]}
    matching = {name: column[batch["place"] < 3] for name, column in batch.items()}
    assert outcome(make, method | group, batch) == outcome(make, method, matching)


@every_method
@pytest.mark.parametrize(
    "key",
    [
        {"uid": "site"},
        {"session_id": "site"},
        {"reduction": "mean_by_sample_num"},
        {"bucket_size": 10},
        {"weight": "weight"},
        {"slices": ["site"]},
        {"negative_sampling_rate": 0.5},
        {"rows_are_sampled": True},
    ],
    ids=lambda key: next(iter(key)),
)
def test_no_key_is_ignored(make, batch, method, key):
    plain = outcome(make, method, batch)
    try:
        changed, refusal = outcome(make, method | key, batch), None
    except ConfigError as error:
        changed, refusal = None, error
    assert changed != plain
    assert refusal is None or (f"`{next(iter(key))}`" in str(refusal) and refusal.line > 6)


@every_method
def test_keys_that_ask_for_nothing_are_accepted(monitors_file, method, caplog):
    empty = {"mask": "", "uid": "", "session_id": None, "cmatch_group": " ", "weight": "", "slices": []}
    idle = {"cmatch_var": "absent", "ignore_rank": False, "bucket_size": 1000000, "reduction": "mean"}
    others = {"negative_sampling_rate": 1, "rows_are_sampled": False, "mask_var": "", "owner": "ads"}
    plain = load_monitors(monitors_file(method))
    assert load_monitors(monitors_file(empty | idle | others | method)) == plain
    assert not caplog.messages


def test_a_masked_row_needs_no_user_or_prediction(make):
    monitors = make(
        {"method": "gauc", "uid": "uid", "mask": "shown"}, METHODS[4] | {"name": "tasks", "mask": "shown"}
    )
    batch = {
        "uid": [None, 1, 1],
        "label": [0, 1, 0],
        "pred": [9, 0.6, 0.2],
        "other": [9] * 3,
        "source": [1] * 3,
    }
    monitors.update(batch | {"shown": [0, 1, 1]})
    assert monitors.results()["m"]["values"]["gauc"] == monitors.results()["tasks"]["values"]["auc"] == 1
    with pytest.raises(DataError, match=r"Row 2 .*'uid'"):
        monitors.update(batch | {"shown": [0, 1, 1], "uid": [None, 1, None]})


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        *((key, "mask") for key in ("Mask", "maks", "masc", "masks", "mask_var", "filter")),
        *((key, "weight") for key in ("wieght", "weights", "sample_weight", "sampleWeight")),
        *((key, "negative_sampling_rate") for key in ("neg_sample_rate", "negative-sampling-rate")),
        ("slice_by", "slices"),
        ("buckets", "bucket_size"),
        ("cmatch_rank_group", "cmatch_group"),
    ],
)
def test_a_misspelt_key_is_refused(monitors_file, key, meant):
    with pytest.raises(ConfigError, match=f"Did you mean '{meant}'") as caught:
        load_monitors(monitors_file({key: "x"}))
    assert caught.value.line == 7


@pytest.mark.parametrize("key", ["task", "team", "labels", "version"])
def test_another_key_is_ignored_with_a_warning(monitors_file, caplog, key):
    assert load_monitors(monitors_file({key: "x"})) == load_monitors(monitors_file({}))
    assert f"monitors.yaml:7: A monitor has no key '{key}'" in caplog.text


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"cmatch_group": "1_1"}, "needs `cmatch_var`"),
        (METHODS[4] | {"cmatch_group": "1_1 1_2", "ignore_rank": True}, "two columns"),
    ],
)
def test_keys_without_one_meaning_are_refused(monitors_file, keys, message):
    with pytest.raises(ConfigError, match=message):
        load_monitors(monitors_file(keys))


def test_a_key_beside_the_monitors_is_refused_unless_it_is_an_anchor(monitors_file):
    path = monitors_file({})
    text = path.read_text()
    path.write_text(f"mask: &shown shown\n{text}  mask: *shown\n")
    assert load_monitors(path)[0].mask == "shown"
    path.write_text(f"{text}bucket_size: 1000\n")
    with pytest.raises(ConfigError, match="outside a monitor") as caught:
        load_monitors(path)
    assert caught.value.line == 7
