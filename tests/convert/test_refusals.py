"""Models that must not be converted, or must not even run."""

import pytest
import tensorflow as tf

from ctrprep import ModelError
from tests.support.tf_models import assert_predicts, freeze_saved_model, write_frozen, write_module

v1 = tf.compat.v1


def refusal(converted, source, **options):
    with pytest.raises(ModelError) as caught:
        converted(source, **options)
    return str(caught.value)


def numbers():
    return v1.placeholder(tf.float32, [None, 2, 2], "x")


def test_all_unsupported_ops_are_listed_at_once(tmp_path, converted):
    def build():
        x = tf.math.lgamma(tf.math.lgamma(numbers(), "first"), "second")
        x = tf.linalg.inv(x + tf.random.uniform(tf.shape(x), name="noise"), name="inverse")
        tf.reduce_sum(x, v1.placeholder(tf.int32, [], "axis"), name="total")

    message = refusal(converted, write_frozen(tmp_path / "model.pb", build))
    assert "Lgamma is not converted: 'first', 'second'" in message
    assert "MatrixInverse is not converted: 'inverse'" in message
    assert "RandomUniform draws random numbers" in message
    assert "Sum needs 'axis' to be a constant: 'total'" in message


def test_an_unsupported_op_beside_the_outputs_does_not_matter(tmp_path, converted):
    def build():
        x = numbers()
        v1.py_func(abs, [tf.math.lgamma(x)], tf.float32)
        tf.negative(x, "out")

    assert converted(write_frozen(tmp_path / "model.pb", build), outputs=["out"]).manifest.differences


def test_python_code_is_refused_with_the_other_gaps_and_never_called(tmp_path, converted):
    calls = []

    def build():
        tf.math.lgamma(v1.py_func(calls.append, [numbers()], tf.float32, name="transform"), "out")

    message = refusal(converted, write_frozen(tmp_path / "model.pb", build))
    assert "PyFunc calls Python code: 'transform'" in message
    assert "Lgamma is not converted" in message
    assert not calls


@pytest.mark.parametrize(
    "touch",
    [
        lambda path: tf.io.write_file(path, "text"),
        lambda path: tf.print("text", output_stream=f"file://{path}"),
    ],
    ids=["write_file", "print"],
)
def test_an_op_that_writes_a_file_from_inside_a_function_never_runs(tmp_path, converted, touch):
    def serve(module, x):
        touch(str(tmp_path / "written"))
        return x * module.weight

    write_module(tmp_path / "export", serve, tf.TensorSpec([None]), weight=tf.Variable(2.0))
    assert "touches files" in refusal(converted, tmp_path / "export")
    assert not (tmp_path / "written").exists()


def test_a_constant_path_is_not_read_by_folding(tmp_path, converted):
    (tmp_path / "number").write_text("3")
    path = write_frozen(
        tmp_path / "model.pb",
        lambda: numbers() * tf.strings.to_number(tf.io.read_file(str(tmp_path / "number"))),
    )
    assert "ReadFile touches files" in refusal(converted, path)


def test_a_custom_op(tmp_path, converted):
    path = write_frozen(tmp_path / "model.pb", lambda: tf.negative(tf.tanh(numbers(), "lookup"), "out"))
    graph_def = v1.GraphDef.FromString(path.read_bytes())
    graph_def.node[1].op = "KvResourceGather"
    path.write_bytes(graph_def.SerializeToString())
    assert "KvResourceGather is a custom op" in refusal(converted, path)


def test_vocabularies_are_read_only_from_the_models_folder(tmp_path, converted):
    def build():
        lines = tf.lookup.TextFileIndex
        words = tf.lookup.TextFileInitializer(
            str(outside), tf.string, lines.WHOLE_LINE, tf.int64, lines.LINE_NUMBER
        )
        tf.identity(
            v1.lookup.StaticHashTable(words, -1).lookup(v1.placeholder(tf.string, [None], "word")), "id"
        )

    outside = tmp_path / "words.txt"
    outside.write_text("a\nb\n")
    path = write_frozen(tmp_path / "model" / "frozen.pb", build)
    assert "Vocabulary files are read only from" in refusal(converted, path)
    (tmp_path / "model" / "words.txt").write_text("b\na\n")
    assert_predicts(converted(path), {"word": ["a", "b", "c"]}, {"id": [1, 0, -1]})


def test_a_table_that_freezing_has_lost(tmp_path, converted):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1]), 0)
    write_module(
        tmp_path / "export", lambda module, x: module.table[x], tf.TensorSpec([None], tf.string), table=table
    )
    path = freeze_saved_model(tmp_path / "export", tmp_path / "model.pb")
    assert "lost a lookup table" in refusal(converted, path)


def test_a_graph_that_was_never_frozen(tmp_path, converted):
    path = write_frozen(tmp_path / "model.pb", lambda: tf.multiply(numbers(), v1.Variable([1.0, 2.0]), "out"))
    assert "Freeze the graph" in refusal(converted, path)


def test_strings_made_from_a_weight(tmp_path, converted):
    def serve(module, x):
        return tf.strings.to_hash_bucket_fast(tf.strings.as_string(x * module.weight), 5)

    write_module(tmp_path / "export", serve, tf.TensorSpec([None]), weight=tf.Variable([2.0]))
    assert "AsString runs only before the model's weights" in refusal(converted, tmp_path / "export")
