import numpy as np
import tensorflow as tf

from tests.support.op_cases import Case, Input, all_open, f32, fixed, floats, i32, i64

raw = tf.raw_ops
X, CUBE, SQUARES = floats(3, 4), floats(2, 3, 4), floats(2, 3, 3)


def rows(x):
    return tf.shape(x)[0]


def short_constant(x):
    """A list of values shorter than its tensor is padded with its last value, and an empty one with zeros."""
    terms = []
    for values in ([1.0, 2.0], []):
        proto = tf.make_tensor_proto(0.0, shape=[4])
        proto.float_val[:] = values
        attrs = {
            "value": tf.compat.v1.AttrValue(tensor=proto),
            "dtype": tf.compat.v1.AttrValue(type=proto.dtype),
        }
        terms.append(x + x.graph.create_op("Const", [], attrs=attrs).outputs[0])
    return terms


CASES = [
    Case(
        "measures",
        lambda x: [tf.shape(x), tf.shape(x, tf.int64), tf.size(x), raw.Rank(input=x)],
        all_open(CUBE),
    ),
    Case("shape_n", lambda x, y: tf.shape_n([x, y]), X, CUBE),
    Case("shape_arithmetic", lambda x: tf.concat([tf.shape(x)[::-1] * 2, tf.shape(x)[1:] - 1], 0), CUBE),
    Case("reshape", lambda x: tf.reshape(x, [-1, 2, 6]), CUBE),
    Case("reshape_open", lambda x: tf.reshape(x, [tf.shape(x)[1], rows(x), -1]), all_open(CUBE)),
    Case("reshape_by_input", tf.reshape, CUBE, fixed(i32([4, -1]))),
    Case("reshape_to_scalar", lambda x: tf.reshape(x, []), f32([2])),
    Case("expand_dims", lambda x: [tf.expand_dims(x, axis) for axis in (0, 1, -1)], X),
    Case("squeeze", lambda x: [tf.squeeze(x), tf.squeeze(x, -1)], floats(3, 1, 2, 1)),
    Case("squeeze_open_axis", lambda x: tf.squeeze(x, 1), all_open(floats(3, 1, 2))),
    Case("transpose", lambda x: [tf.transpose(x), tf.transpose(x, [0, 2, 1]), tf.transpose(x > 0)], CUBE),
    Case("concat", lambda x: [tf.concat([x, 2 * x], -1), raw.Concat(concat_dim=0, values=[x, x])], X),
    Case("concat_bool", lambda x: tf.concat([x, ~x], 1), X > 0),
    Case("stack", lambda x: [tf.stack([x, -x], -1), tf.stack([x]), tf.stack([x > 0, x > 1], 1)], X),
    Case("tile", lambda x: [tf.tile(x, [2, 3]), tf.tile(x > 0, [1, rows(x)])], X),
    Case("tile_mask", lambda x: [tf.tile(x, [1, 2]), tf.broadcast_to(x, [2, rows(x), 4])], X > 0),
    Case("repeat", lambda x: [tf.repeat(x, 2, 1), tf.repeat(x, rows(x), 0)], X),
    Case("broadcast_to", lambda x: tf.broadcast_to(x[:, :1], [2, rows(x), 5]), X),
    Case(
        "fill",
        lambda x: [tf.fill([rows(x), 2], value) for value in (1.5, True, 2**24 + 1, x[0, 0], i64(2**60 + 1))],
        X,
    ),
    Case("like", lambda x: [raw.ZerosLike(x=x), raw.OnesLike(x=x), raw.OnesLike(x=x > 0)], X),
    Case(
        "range", lambda n: [tf.range(n), tf.range(n, -2, -2), tf.range(0.5, tf.cast(n, tf.float32))], i32(5)
    ),
    Case("reverse", lambda x: [tf.reverse(x, [0, -1]), tf.reverse(x, []), tf.reverse(x > 0, [1])], CUBE),
    Case("roll", lambda x: [tf.roll(x, 1, -1), tf.roll(x, [-1, 7], [0, 2])], CUBE),
    Case("reverse_sequence", lambda x, n: tf.reverse_sequence(x, n, 1, 0), CUBE, i32([2, 0])),
    Case("reverse_sequence_steps_first", lambda x, n: tf.reverse_sequence(x, n, 0, 1), CUBE, i64([2, 1, 2])),
    Case(
        "sequence_mask",
        lambda n: [tf.sequence_mask(n, 4), tf.sequence_mask(n, dtype=tf.float32)],
        i32([0, 3]),
    ),
    Case("one_hot_outside_depth", lambda x: tf.one_hot(x, 3), i64([[0, -1], [2, 3]])),
    Case("one_hot_axis", lambda x: tf.one_hot(x, rows(x), 5, -1, axis=1), i32([[0, 1], [1, 1]])),
    Case(
        "band_part", lambda x: [tf.linalg.band_part(x, *band) for band in ((-1, 0), (0, 1), (-1, -1))], CUBE
    ),
    Case("band_part_bool", lambda x: tf.linalg.band_part(x, -1, 0), all_open(SQUARES > 0)),
    Case("diag", lambda x: [raw.Diag(diagonal=x[0]), raw.MatrixDiag(diagonal=x), tf.linalg.diag(x)], X),
    Case("diag_part", lambda x: [tf.linalg.diag_part(x), tf.linalg.diag_part(x, k=1)], CUBE),
    Case("eye", lambda x: tf.eye(rows(x), batch_shape=[2]), X),
    Case(
        "set_diag",
        lambda x: [tf.linalg.set_diag(x, x[..., 0]), tf.linalg.set_diag(x, x[:, 1:, 0], k=-1)],
        CUBE,
    ),
    Case(
        "set_diag_older",
        lambda x: [
            raw.MatrixSetDiag(input=x, diagonal=x[:, 0]),
            raw.MatrixSetDiagV2(input=x, diagonal=x[:, 0, 1:], k=1),
        ],
        SQUARES,
    ),
    Case("short_constant", short_constant, X),
    Case("input_as_output", lambda x: [x, tf.identity(x), x + 1.0, tf.identity(x + 1.0)], X),
    Case(
        "passing_on",
        lambda x: [
            *tf.identity_n([x, -x]),
            tf.stop_gradient(x),
            raw.Snapshot(input=x),
            raw.PreventGradient(input=x),
            tf.debugging.check_numerics(x, ""),
            tf.compat.v1.placeholder_with_default(x, None),
            raw.Print(input=x, data=[x], first_n=0),
            tf.unstack(tf.ensure_shape(x, [3, 4]))[2],
        ],
        Input(np.abs(X), (None, None)),
    ),
]
