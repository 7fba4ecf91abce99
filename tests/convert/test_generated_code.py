import ast
import runpy
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from ctrprep import DataError, ModelError
from ctrprep.convert.lowering.registry import lowers
from ctrprep.convert.op_table import op_table
from ctrprep.convert.writing.names import Names
from tests.support.tf_models import assert_predicts, write_frozen

v1 = tf.compat.v1
TABLE = np.arange(6, dtype=np.float32).reshape(3, 2)


def test_the_code_stands_alone_with_the_names_of_the_scopes(small_model, converted):
    model = converted(small_model)
    tree = ast.parse((model.folder / "model.py").read_text())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    packages = {(getattr(node, "module", None) or node.names[0].name).partition(".")[0] for node in imports}
    assert packages == {"collections", "math", "numpy", "paddle", "pathlib"}

    layer = runpy.run_path(str(model.folder / "model.py"))["load"]()
    assert [name for name, _ in layer.named_parameters()] == ["words.weight", "dense.weight"]
    assert [name for name, _ in layer.named_buffers()] == ["scale"]
    feed = {"word": ["a", "b"], "price": TABLE[:2]}
    np.testing.assert_allclose(
        layer(*model.layer_inputs(feed))[1].numpy(), model.predict(feed)["probs"], 1e-5
    )


def test_a_frozen_graphs_kernels_and_biases_train_but_not_its_statistics(tmp_path, converted):
    def build():
        ids = v1.placeholder(tf.int32, [None], "id")
        rows = tf.gather(tf.constant(TABLE, name="table"), ids)
        hidden = rows @ tf.transpose(tf.constant(TABLE, name="kernel")) + tf.constant(
            TABLE[:, 0], name="bias"
        )
        score = tf.gather(tf.constant(TABLE[:, 0], name="scores"), ids)
        band = tf.strings.to_number(tf.strings.as_string(score, precision=0))
        tf.divide(hidden * band[:, None], tf.constant(TABLE[:, 1], name="variance"))

    model = converted(write_frozen(tmp_path / "model.pb", build))
    assert {name for name, _ in model.layer.named_parameters()} == {"table.weight", "kernel", "bias"}


@pytest.mark.parametrize("shift", [0, 1], ids=["checked_at_the_door", "computed"])
@pytest.mark.parametrize("wrong", [-1, -2, 3])
def test_an_id_outside_its_table_is_an_error(tmp_path, converted, shift, wrong):
    def build():
        ids = v1.placeholder(tf.int64, [None], "id")
        tf.gather(TABLE, tf.minimum(ids, 99) if shift else ids)

    model = converted(write_frozen(tmp_path / "model.pb", build))
    with pytest.raises((DataError, ModelError)):
        model.predict({"id": [0, wrong]})


def test_names_that_clash_with_python_or_paddle(tmp_path, converted):
    names = ["self", "paddle", "class", "a.b", "a-b", "a/b", "0", "gather", "F", "range"]

    def build():
        total = tf.add_n([v1.placeholder(tf.float32, [None, 3], name) for name in names], "import")
        tf.add(total @ tf.constant(TABLE, name="forward"), tf.constant([1.0, 2.0], name="training"), "out")

    feed = dict.fromkeys(names, np.eye(3, dtype=np.float32))
    expected = 10 * TABLE + np.array([1, 2], np.float32)
    assert_predicts(converted(write_frozen(tmp_path / "model.pb", build)), feed, {"out": expected})


def test_names_stay_text(tmp_path, converted):
    name = '../x")\nimport os  # 北京'
    path = write_frozen(
        tmp_path / "model.pb", lambda: tf.negative(v1.placeholder(tf.float32, [None], "x"), "y")
    )
    model = converted(path, inputs=[f"{name}=x"], outputs=[f"{name}=y"])
    assert_predicts(model, {name: TABLE[0]}, {name: -TABLE[0]})
    assert "import os" not in (model.folder / "model.py").read_text()


def test_identifiers_are_distinct_and_short():
    names = Names(["taken"])
    made = [
        names.new(text) for text in ("Taken", "taken", "", "北京", "9/lives", "for", "scope/" * 50, "x" * 500)
    ]
    assert len(set(made)) == len(made)
    assert all(name.isascii() and name.isidentifier() and len(name) < 60 for name in made)
    assert not {"taken", "for"} & set(made)


def test_an_op_cannot_be_registered_twice():
    with pytest.raises(ValueError, match="two lowerings"):
        lowers("Sigmoid")(lambda node, x: "")


def test_the_table_of_ops_is_current():
    page = Path(__file__).parents[2] / "docs" / "ops.md"
    assert page.read_text() == op_table(), "run: python -m ctrprep.convert.op_table > docs/ops.md"
