"""The ids, weights and values that EasyRec itself gave."""

import json

import numpy as np

import ctrprep
from tests.support.text_blocks import rows_of


def test_all_49_features_match_easyrec(cases):
    folder = cases / "easyrec-models" / "features"
    expected = json.loads((folder / "expected.json").read_text())["features"]
    (batch,) = ctrprep.read_batches(folder / "pipeline.config", [str(folder / "data.csv")], batch_size=64)
    assert len(expected) == 49
    for name, wanted in expected.items():
        column = batch[name]
        if "values" in wanted:
            np.testing.assert_array_equal(column.values, np.float32(wanted["values"]), name)
            continue
        assert rows_of(column) == wanted["ids"], name
        assert (column.weights is not None) == ("weights" in wanted), name
        if "weights" in wanted:
            np.testing.assert_array_equal(
                column.weights, np.concatenate(wanted["weights"]).astype("f4"), name
            )
        if "lengths" in wanted:
            assert np.diff(column.lod).tolist() == wanted["lengths"], name
