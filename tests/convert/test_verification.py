"""No model is published unless it agrees with TensorFlow, on inputs that could show a difference."""

from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from ctrprep import ModelError, UsageError
from ctrprep.config.load import load_schema
from ctrprep.convert import pipeline
from ctrprep.convert.lowering.registry import LOWERINGS
from ctrprep.convert.request import DayRows
from ctrprep.formats.reading.files import describe
from ctrprep.model.host import HOST_OPS
from ctrprep.model.inference.agreement import agrees
from ctrprep.model.load import Model
from ctrprep.prepared.writer import write_split
from ctrprep.sources.splits import whole_files
from tests.support.tf_models import write_frozen, write_module

v1 = tf.compat.v1
TABLE = np.linspace(-1, 1, 12, dtype=np.float32).reshape(6, 2)


def test_a_wrong_lowering_is_traced_to_its_node(small_model, converted, monkeypatch, tmp_path):
    monkeypatch.setitem(LOWERINGS, "Sigmoid", lambda node, x: f"F.sigmoid({x} + 0.01)")
    with pytest.raises(ModelError, match=r"first node that diverges is '\S*Sigmoid' \(Sigmoid\)"):
        converted(small_model)
    assert not list(tmp_path.rglob("manifest.json"))


def test_a_wrong_host_op_is_traced_through_tables_and_loops(tmp_path, converted, monkeypatch):
    def serve(module, word):
        doubled = tf.while_loop(lambda x: tf.reduce_max(x) < 9, lambda x: [2 * x + 1], [module.table[word]])[
            0
        ]
        return tf.strings.to_hash_bucket_fast(tf.strings.as_string(doubled), 1000, name="hash")

    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1]), 0)
    write_module(tmp_path / "export", serve, tf.TensorSpec([None], tf.string), table=table)
    right = HOST_OPS["StringToHashBucketFast"]
    wrong = replace(right, function=lambda *inputs, **attrs: right.function(*inputs, **attrs) + 1)
    monkeypatch.setitem(HOST_OPS, "StringToHashBucketFast", wrong)
    with pytest.raises(ModelError, match=r"first node that diverges is '\S*hash'"):
        converted(tmp_path / "export")


@pytest.mark.parametrize(
    ("code", "message"),
    [("{}.reshape([7, 7, 7])", "failed in Paddle"), ("paddle.to_tensor({}.numpy())", "saved for inference")],
)
def test_a_failure_in_paddle_names_its_node(small_model, converted, monkeypatch, code, message):
    monkeypatch.setitem(LOWERINGS, "Sigmoid", lambda node, x: code.format(x))
    with pytest.raises(ModelError, match=f"{message} at the Sigmoid node"):
        converted(small_model)


def test_a_fault_in_the_predictor_alone_is_caught(small_model, converted, monkeypatch):
    monkeypatch.setitem(
        LOWERINGS, "Sigmoid", lambda node, x: f"F.sigmoid({x} if paddle.in_dynamic_mode() else -{x})"
    )
    with pytest.raises(ModelError, match=r"the predictor's output 'probs'.*\(Sigmoid\)"):
        converted(small_model)


def test_onednn_is_given_up_where_it_alone_disagrees(small_model, converted, monkeypatch):
    def predict(model, feed, right=Model.predict):
        return {name: array + model.manifest.onednn for name, array in right(model, feed).items()}

    monkeypatch.setattr(pipeline, "gains_from_onednn", lambda graph: True)
    assert converted(small_model).manifest.onednn
    monkeypatch.setattr(Model, "predict", predict)
    manifest = converted(small_model).manifest
    assert not manifest.onednn
    assert "without oneDNN" in manifest.notices[-1]


def test_a_model_that_changes_as_it_runs(tmp_path, converted):
    def serve(module, x):
        module.calls.assign_add([1.0])
        return x * module.calls

    write_module(tmp_path / "export", serve, tf.TensorSpec([None]), calls=tf.Variable([1.0]))
    with pytest.raises(ModelError, match="changes its variables"):
        converted(tmp_path / "export")


def test_saturated_outputs_are_called_a_weak_check(tmp_path, small_model, converted):
    path = write_frozen(tmp_path / "model.pb", lambda: tf.sigmoid(v1.placeholder(tf.float32, [None]) + 50))
    assert "the check is weak" in converted(path).manifest.notices[0]
    assert converted(small_model).manifest.notices == ()


def test_nothing_but_nan_verifies_nothing(tmp_path, converted):
    path = write_frozen(tmp_path / "model.pb", lambda: v1.placeholder(tf.float32, [None]) * np.nan)
    with pytest.raises(ModelError, match="nothing but NaN"):
        converted(path)


@pytest.mark.parametrize(
    ("actual", "expected", "verdict"),
    [
        ([0.5, 1000.05], [0.50009, 1000.0], True),
        ([0.5], [0.5002], False),
        ([np.nan], [0.5], False),
        ([0.0], [np.inf], False),
        ([np.inf, 0.0], [np.inf, np.nan], True),
        ([[0.5], [0.5]], [0.5, 0.5], False),
        ([2**60], [2**60 + 1], False),
        ([1], [1.0], False),
    ],
)
def test_what_counts_as_agreement(actual, expected, verdict):
    assert agrees(np.array(actual), np.array(expected)) is verdict


def test_generated_text_suits_the_graph(tmp_path, converted):
    """A row of two cells, in which an id and a weight are parsed as numbers."""

    def build():
        cells = tf.reshape(v1.string_split(v1.placeholder(tf.string, [None]), ";").values, [-1, 2])
        rows = tf.gather(TABLE, tf.strings.to_number(cells[:, 0], tf.int32))
        tf.multiply(rows, tf.strings.to_number(cells[:, 1:]), "out")

    manifest = converted(write_frozen(tmp_path / "model.pb", build)).manifest
    assert [(each.batch, each.rows) for each in manifest.differences] == [
        ("odd batch", 33),
        ("one row", 1),
        ("empty features", 33),
        ("some rows empty", 33),
    ]
    assert max(max(each.layer, each.predictor) for each in manifest.differences) < manifest.tolerance


@pytest.fixture
def picky_model(tmp_path):
    return write_frozen(
        tmp_path / "model.pb", lambda: tf.gather(TABLE, v1.placeholder(tf.int64, [None], "id") - 100)
    )


def test_a_sample_serves_where_inputs_cannot_be_guessed(picky_model, converted, tmp_path):
    with pytest.raises(ModelError, match="--sample"):
        converted(picky_model)
    np.savez(tmp_path / "sample.npz", id=[100, 105, 101, 102], unrelated=[1])
    manifest = converted(picky_model, sample=str(tmp_path / "sample.npz")).manifest
    assert (manifest.verified_on, [each.rows for each in manifest.differences]) == ("the sample", [4, 3, 1])
    assert "rejects one of the batches (empty features)" in manifest.notices[0]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"ids": [100]}, "no array 'id'. Did you mean 'ids'"),
        ({"id": [[100]]}, r"takes int64 \(None,\)"),
        ({"id": ["100"]}, "takes int64"),
        ({"id": np.zeros(0, int)}, "no rows"),
        ({"id": [7]}, "TensorFlow cannot run the model on it"),
        ({"id": np.array([100], object)}, "not an .npz file of plain arrays"),
    ],
)
def test_a_wrong_sample(picky_model, converted, tmp_path, arrays, message):
    np.savez(tmp_path / "sample.npz", **arrays)
    with pytest.raises(UsageError, match=message):
        converted(picky_model, sample=str(tmp_path / "sample.npz"))


CONFIG = """
data_config {
  input_type: CSVInput  label_fields: "click"
  input_fields { input_name: "click" input_type: INT32 }
  input_fields { input_name: "site" input_type: STRING }
  input_fields { input_name: "price" input_type: STRING }
}
feature_configs { input_names: "site" feature_type: IdFeature hash_bucket_size: 8 embedding_dim: 3 }
feature_configs { input_names: "price" feature_type: RawFeature raw_input_dim: 2 separator: "|" }
"""


def test_the_days_good_rows_are_used(small_model, converted, tmp_path):
    (tmp_path / "schema.config").write_text(CONFIG)
    (tmp_path / "day.csv").write_text("1,a,1|2\nbroken\n0,b,3|4\n0,,5|6\n")
    (tmp_path / "broken.csv").write_text("broken\n")

    def manifest(name, overrides):
        schema, split = str(tmp_path / "schema.config"), whole_files([describe(str(tmp_path / name))])
        write_split(load_schema(schema), split, str(tmp_path), keep="*")
        return converted(small_model, rows=DayRows(schema, str(tmp_path / "part.arrow"), overrides)).manifest

    on_rows = manifest("day.csv", {"word": "site"})
    assert (on_rows.verified_on, on_rows.differences[0].rows) == ("the day's rows", 3)
    assert manifest("broken.csv", {"word": "site"}).verified_on == "generated inputs"
    with pytest.raises(ModelError, match="word"):
        manifest("day.csv", {})
