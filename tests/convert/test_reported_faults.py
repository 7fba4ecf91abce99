"""Frozen TensorFlow 1 graphs of the kinds that X2Paddle's users have reported as failing."""

import numpy as np
import pytest
import tensorflow as tf

from ctrprep import UsageError
from tests.support.op_cases import floats

v1 = tf.compat.v1
IMAGES = floats(5, 9, 8, 3)


def variable(name, *shape, **bounds):
    return v1.get_variable(name, initializer=floats(*shape, **bounds), use_resource=False)


def images(shape=(None, 9, 8, 3)):
    return v1.placeholder(tf.float32, shape, "x")


def convolved(x, strides=1, padding="SAME"):
    return tf.nn.conv2d(x, variable("kernel", 3, 3, 3, 4) / 4, strides, padding)


def batch_norm(x, is_training):
    statistics = [] if is_training else [variable("mean", 4), variable("variance", 4, low=0.5)]
    with v1.variable_scope("", reuse=v1.AUTO_REUSE):
        scale, offset = variable("gamma", 4), variable("beta", 4)
    return v1.nn.fused_batch_norm(x, scale, offset, *statistics, is_training=is_training)[0]


@pytest.fixture
def check(converted, tmp_path):
    """Freezes what `build` makes, converts it, and compares it with TensorFlow on each feed."""

    def check(build, *feeds, keep_saver=False, **options):
        with tf.Graph().as_default() as graph, v1.Session() as session:
            outputs = {tensor.op.name: tensor for tensor in tf.nest.flatten(build())}
            session.run(v1.global_variables_initializer())
            wanted = [session.run(outputs, {f"{name}:0": feed[name] for name in feed}) for feed in feeds]
            frozen = v1.graph_util.convert_variables_to_constants(
                session, graph.as_graph_def(), list(outputs)
            )
            if keep_saver:
                v1.train.Saver()
                frozen.node.extend(
                    node for node in graph.as_graph_def().node if node.name.startswith("save/")
                )
        (tmp_path / "frozen.pb").write_bytes(frozen.SerializeToString())
        model = converted(tmp_path / "frozen.pb", **options)
        for feed, expected in zip(feeds, wanted, strict=True):
            actual = model.predict(feed)
            assert actual.keys() == expected.keys()
            for name in expected:
                np.testing.assert_allclose(actual[name], expected[name], atol=1e-4, rtol=0, strict=True)
        return model

    return check


def test_batch_norm_saved_in_training_mode(check):
    model = check(lambda: tf.nn.relu(batch_norm(convolved(images()), True)), {"x": IMAGES}, {"x": IMAGES[:2]})
    assert {"gamma", "beta"} <= dict(model.layer.named_parameters()).keys()


def test_uneven_and_reflecting_pads(check):
    def build():
        uneven = convolved(tf.pad(images(), [[0, 0], [0, 1], [2, 3], [0, 0]]), 2, "VALID")
        return tf.pad(uneven, [[0, 0], [2, 1], [0, 3], [0, 0]], "REFLECT")

    check(build, {"x": IMAGES})


@pytest.mark.parametrize("switch_and_merge", [True, False], ids=["Switch", "If"])
def test_a_bool_placeholder_that_feeds_a_branch(check, switch_and_merge):
    def build():
        x, training = convolved(images()), v1.placeholder(tf.bool, (), "training")
        settings = [tf.identity(variable(name, 4, low=0.5)) for name in ("gamma", "beta", "mean", "variance")]
        cond = lowered_cond if switch_and_merge else v1.cond
        return tf.tanh(
            cond(
                training,
                lambda: v1.nn.fused_batch_norm(x, *settings[:2])[0],
                lambda: v1.nn.fused_batch_norm(x, *settings, is_training=False)[0],
            )
        )

    def lowered_cond(*arguments):
        v1.disable_control_flow_v2()
        try:
            return v1.cond(*arguments)
        finally:
            v1.enable_control_flow_v2()

    check(build, *({"x": IMAGES, "training": np.array(training)} for training in (True, False)))


def test_a_placeholder_without_a_shape(check):
    def build():
        return tf.reduce_max(convolved(images(None)), [1, 2])

    with pytest.raises(UsageError, match="--shape x="):
        check(build, {"x": IMAGES})
    check(build, {"x": IMAGES}, shapes={"x": [-1, 9, 8, 3]})


def test_open_height_and_width(check):
    def build():
        x = images((None, None, None, 3))
        pooled = tf.nn.max_pool2d(convolved(x, 2), 2, 2, "SAME")
        return tf.concat([x, tf.image.resize(pooled, tf.shape(x)[1:3])], -1)

    check(build, {"x": IMAGES}, {"x": floats(1, 14, 5, 3)})


def test_open_height_and_width_that_must_be_large(check):
    def build():
        return tf.nn.avg_pool2d(convolved(images((1, None, None, 3)), 2, "VALID"), 7, 1, "VALID")

    check(build, {"x": floats(1, 20, 17, 3)})


def test_saver_nodes_left_in_the_graph(check):
    check(lambda: tf.sigmoid(convolved(images())), {"x": IMAGES}, keep_saver=True)


def test_a_dilated_depthwise_convolution(check):
    def build():
        kernel = variable("kernel", 3, 3, 3, 2)
        return tf.nn.depthwise_conv2d(
            images((None, None, None, 3)), kernel, [1] * 4, "SAME", dilations=[2, 3]
        )

    check(build, {"x": IMAGES}, {"x": floats(1, 4, 6, 3)})


def test_an_output_that_also_feeds_another_node(check):
    def build():
        logits = tf.nn.bias_add(convolved(images()), variable("bias", 4), name="logits")
        return [logits, tf.nn.relu(logits, "features")]

    check(build, {"x": IMAGES}, outputs=["logits", "features"])
