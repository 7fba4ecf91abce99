"""What `update` takes, and what it refuses."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from ctrprep import DataError
from ctrprep.columns.text import Text

PER_USER = {"name": "users", "method": "WuAucCalculator", "uid": "uid"}
MASKED = {"name": "masked", "method": "MaskAucCalculator", "mask": "mask", "weight": "weight"}
GOOD = {
    "label": [0, 1, 1],
    "pred": [0.2, 0.6, 0.1],
    "uid": [7, 7, 8],
    "mask": [0, 1, -1],
    "weight": [1, 2, 3],
}


@pytest.mark.parametrize(
    ("column", "value"),
    [
        *(("pred", value) for value in (float("nan"), float("inf"), 1.01, -0.01, 1e300, None, "high")),
        *(("label", value) for value in (2, -1, 0.5, 2**32 + 1, 257, float("nan"), None, "yes")),
        *(("weight", value) for value in (-1, float("inf"), None)),
        *(("mask", value) for value in (0.5, None)),
        *(("uid", value) for value in (None, 0.5, float("nan"), 1.5e19, "1.46815E+19")),
    ],
)
def test_a_bad_value_is_located_and_changes_nothing(make, column, value):
    monitors = make(PER_USER, MASKED, bucket_size=100)
    monitors.update(GOOD)
    before = monitors.results()
    with pytest.raises(DataError, match=f"Row 2 .*'{column}' has") as caught:
        monitors.update(GOOD | {column: [*GOOD[column][:2], value]})
    assert caught.value.column == column
    assert monitors.results() == before


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ({"label": [1], "preds": [0.5]}, "no column 'pred'.*monitor 'm'.*Did you mean 'preds'"),
        ({"label": [1, 0], "pred": [0.5]}, "'label' has 2, 'pred' has 1"),
        ({"label": [1], "pred": [[0.4, 0.6]]}, r"shape is \(1, 2\)"),
        ({"label": 1, "pred": 0.5}, "one value per row"),
    ],
)
def test_a_misshapen_batch(make, batch, message):
    with pytest.raises(DataError, match=message):
        make().update(batch)


def test_rows_that_are_not_counted_are_not_checked(make):
    monitors = make(MASKED)
    monitors.update(GOOD | {"label": [9, 1, 0], "pred": ["none", 1, -0.0], "weight": [-1, 1, 1]})
    assert monitors.results()["masked"]["values"]["auc"] == 1


@pytest.mark.parametrize(
    "container",
    [
        list,
        lambda values: np.array(values, object).reshape(-1, 1),
        lambda values: np.repeat(np.array(values, ">f4" if values[0] < 1 else ">u8"), 2)[::2],
        lambda values: pd.Series(values).convert_dtypes(),
        lambda values: pd.Series(values, dtype="category"),
        lambda values: pd.Series(map(str, values)),
        lambda values: pa.chunked_array([[str(each)] for each in values]).dictionary_encode(),
        lambda values: pa.array([Decimal(str(each)) for each in values]),
        lambda values: Text.from_strings(map(str, values)),
    ],
)
def test_every_container_keeps_long_ids_exact(make, container):
    monitors = make(PER_USER)
    batch = {"uid": [2**64 - 1, 2**64 - 2, 5], "label": [1, 1, 1], "pred": [0.5, 0.25, 0.5]}
    monitors.update({name: container(values) for name, values in batch.items()})
    monitors.update({"uid": np.array([-1, -2, 5]), "label": np.zeros(3, bool), "pred": [0.25, 0.5, 0.5]})
    wanted = {"user_count": 3, "ins_count": 6, "uauc": 0.5, "wuauc": 0.5}
    assert monitors.results()["users"]["values"] == pytest.approx(wanted)


def test_text_ids_that_only_look_alike_stay_apart(make):
    monitors = make(PER_USER)
    uids = ["1000", "01000", "1e3", "0", "-0", "", "-"]
    monitors.update(pa.table({"uid": uids * 2, "label": [0] * 7 + [1] * 7, "pred": [0.5] * 14}))
    assert monitors.results()["users"]["values"]["user_count"] == 7


@pytest.mark.parametrize(
    ("keys", "labels", "predictions", "figure", "reason"),
    [
        ({}, [], [], "mae", "no rows"),
        ({}, [1, 1], [0.2, 0.3], "auc", "one class"),
        ({}, [0, 1], [0, 0], "copc", "every prediction is 0"),
        ({"weight": "label"}, [0, 0], [0.2, 0.3], "auc", "weight 0"),
        (PER_USER | {"name": "m", "uid": "label"}, [0, 1], [0.2, 0.3], "uauc", "no user"),
    ],
)
def test_undefined_is_null_with_a_reason(make, keys, labels, predictions, figure, reason):
    monitors = make(keys, details=True, bucket_size=100)
    monitors.update({"label": labels, "pred": predictions})
    result = monitors.results()["m"]
    assert result["values"][figure] is None
    assert reason in " ".join(result["notes"])
    assert monitors.details().get("m", {}).get("auc_interval") is None


def test_a_low_auc_hints_at_the_wrong_column(make, rows):
    monitors = make({}, {"name": "flipped", "target": "no_click"})
    monitors.update(rows | {"no_click": 1 - rows["pred"]})
    notes = {name: " ".join(result["notes"]) for name, result in monitors.results().items()}
    assert "'no_click' may be the wrong output column" in notes["flipped"]
    assert "wrong" not in notes["m"]
