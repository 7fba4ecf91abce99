import numpy as np
import tensorflow as tf

from tests.support.op_cases import Case, all_open, f32, fixed, floats, i32, i64

raw = tf.raw_ops
X, IMAGE, DEEP = floats(3, 4), floats(2, 4, 6, 3), floats(2, 2, 3, 8)
UNEVEN = [[0, 1], [2, 0], [1, 3], [0, 0]]
NORM = {"scale": floats(3), "offset": floats(3), "mean": floats(3), "variance": floats(3, low=0.1)}
NO_STATISTICS = NORM | {"mean": f32([]), "variance": f32([])}


def every_resize(function, size):
    """With each way of placing pixels: TensorFlow 1's, by corners, and by centres."""
    return lambda x: [
        function(images=x, size=size(x), align_corners=corners, half_pixel_centers=centres)
        for corners, centres in ((False, False), (True, False), (False, True))
    ]


def norm(function, settings=NORM, **keywords):
    return lambda x: list(function(x=x, **settings, **keywords)[:3])


CASES = [
    Case("batch_norm", norm(raw.FusedBatchNorm, is_training=False, epsilon=0.01), IMAGE),
    Case("batch_norm_v2", norm(raw.FusedBatchNormV2, is_training=False), all_open(IMAGE)),
    Case("batch_norm_3d", norm(raw.FusedBatchNormV3, is_training=False, data_format="NDHWC"), IMAGE[None]),
    Case("batch_norm_training", norm(raw.FusedBatchNormV3, NO_STATISTICS), IMAGE),
    Case("batch_norm_moving", norm(raw.FusedBatchNormV3, exponential_avg_factor=0.1), IMAGE),
    Case("batch_norm_channels_first", norm(raw.FusedBatchNormV3, data_format="NCHW"), floats(2, 3, 4, 5)),
    Case("pad_uneven", lambda x: tf.pad(x, UNEVEN), IMAGE),
    Case("pad_nothing", lambda x: tf.pad(x, [[0, 0], [0, 0]]), X),
    Case("pad_with_value", lambda x: tf.pad(x, [[0, 0], [1, 2], [0, 1]], constant_values=-np.inf), IMAGE[0]),
    Case(
        "pad_integers", lambda x: tf.pad(x, i64([[1, 0], [0, 2]]), constant_values=2**40 + 1), i64([[1, 2]])
    ),
    Case("pad_booleans", lambda x: tf.pad(x > 0, [[0, 0], [1, 1]]), X),
    Case(
        "pad_to_length", lambda x: [tf.pad(x, [[0, 0], [0, n - tf.shape(x)[1]]]) for n in (4, 7)], all_open(X)
    ),
    Case(
        "pad_by_inputs",
        lambda x, p, v: tf.pad(x, p, constant_values=v),
        X,
        fixed(i32([[1, 0], [2, 1]])),
        f32(7),
    ),
    Case("mirror_pad", lambda x: [tf.pad(x, UNEVEN, mode) for mode in ("REFLECT", "SYMMETRIC")], IMAGE),
    Case(
        "mirror_pad_by_input", lambda x, p: tf.pad(x, p, "REFLECT"), all_open(X), fixed(i32([[2, 0], [1, 3]]))
    ),
    Case("bilinear", every_resize(raw.ResizeBilinear, lambda x: [7, 4]), IMAGE),
    Case("bilinear_to_one", every_resize(raw.ResizeBilinear, lambda x: [1, 1]), i32(IMAGE * 9)),
    Case("nearest", every_resize(raw.ResizeNearestNeighbor, lambda x: [7, 3]), IMAGE),
    Case(
        "nearest_double",
        every_resize(raw.ResizeNearestNeighbor, lambda x: tf.shape(x)[1:3] * 2),
        all_open(IMAGE),
    ),
    Case("space_to_batch", lambda x: tf.space_to_batch(x, [2, 3], [[1, 1], [0, 3]]), IMAGE),
    Case("space_to_batch_1d", lambda x: tf.space_to_batch(x, i64([3]), i64([[0, 2]])), all_open(IMAGE)),
    Case("batch_to_space", lambda x: tf.batch_to_space(x, [2, 3], [[1, 0], [0, 2]]), floats(12, 2, 3, 2)),
    Case("batch_to_space_open", lambda x: tf.batch_to_space(x, [2], [[0, 1]]), all_open(IMAGE)),
    Case(
        "depth_to_space",
        lambda x, y: [tf.nn.depth_to_space(each, 2) for each in (x, y)],
        DEEP,
        all_open(DEEP),
    ),
    Case(
        "space_to_depth",
        lambda x, y: [tf.nn.space_to_depth(each, 2) for each in (x, y)],
        IMAGE,
        all_open(IMAGE),
    ),
]
