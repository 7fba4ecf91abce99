"""Ways to export the small TensorFlow models that tests build, and to compare a conversion with them."""

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

v1 = tf.compat.v1


def write_frozen(path, build):
    """The graph that `build` makes, which must hold no variable."""
    with tf.Graph().as_default() as graph:
        build()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return path


def write_v1_export(folder, build, feed=None):
    """A SavedModel as Estimators write it, and `frozen.pb` in its folder. Returns the outputs for `feed`.

    `build` returns the inputs and the outputs by name.
    """
    with tf.Graph().as_default() as graph, v1.Session() as session:
        v1.set_random_seed(0)
        inputs, outputs = build()
        tables = v1.tables_initializer()
        session.run([v1.global_variables_initializer(), tables])
        # Linear models and biases start as zeros, which would hide any fault.
        session.run(
            [each.assign_add(tf.random.normal(each.shape, 0, 0.3)) for each in v1.trainable_variables()]
        )
        signature = v1.saved_model.predict_signature_def(inputs, outputs)
        builder = v1.saved_model.Builder(str(folder))
        assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        builder.add_meta_graph_and_variables(
            session, ["serve"], {"predict": signature}, assets, main_op=tables
        )
        builder.save()
        roots = [tables.name, *(tensor.op.name for tensor in outputs.values())]
        frozen = v1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), roots)
        (folder / "frozen.pb").write_bytes(frozen.SerializeToString())
        return feed and session.run(outputs, {inputs[name]: values for name, values in feed.items()})


def freeze_saved_model(folder, path, **options):
    loaded = tf.saved_model.load(str(folder))
    frozen = convert_variables_to_constants_v2(loaded.signatures["serving_default"], **options)
    path.write_bytes(frozen.graph.as_graph_def().SerializeToString())
    return path


def write_module(folder, function, *specs, **attributes):
    """A TensorFlow 2 SavedModel whose `function` gets a module with the attributes, and the inputs."""
    module = tf.Module()
    for name, value in attributes.items():
        setattr(module, name, value)
    serve = tf.function(lambda *inputs: function(module, *inputs), autograph=False)
    tf.saved_model.save(module, str(folder), serve.get_concrete_function(*specs))
    return folder


def write_small_model(folder, scale=1.0):
    """Hashed words and two numbers, through an embedding and a dense layer."""

    def serve(module, word, price):
        rows = tf.gather(module.table, tf.strings.to_hash_bucket_fast(word, 8))
        with tf.name_scope("dense"):
            logits = tf.matmul(tf.concat([rows, price], 1), module.kernel) * module.scale
        return {"logits": logits, "probs": tf.sigmoid(logits)}

    random = np.random.default_rng(0)
    return write_module(
        folder,
        serve,
        tf.TensorSpec([None], tf.string, "word"),
        tf.TensorSpec([None, 2], tf.float32, "price"),
        table=tf.Variable(random.normal(size=(8, 3)).astype(np.float32), name="words/table"),
        kernel=tf.Variable(random.normal(size=(5, 1)).astype(np.float32), name="dense/kernel"),
        scale=tf.Variable([scale], trainable=False, name="scale"),
    )


def assert_predicts(model, feed, expected, tolerance=1e-5):
    """Both the predictor and the Layer give the expected outputs, and no others."""
    names = [spec.name for spec in model.manifest.outputs]
    assert sorted(names) == sorted(expected)
    predicted = model.predict(feed)  # before `layer` takes the predictor's place
    eager = {name: x.numpy() for name, x in zip(names, model.layer(*model.layer_inputs(feed)), strict=True)}
    for outputs in (predicted, eager):
        for name, wanted in expected.items():
            np.testing.assert_allclose(outputs[name], np.asarray(wanted), 0, tolerance, strict=True)
