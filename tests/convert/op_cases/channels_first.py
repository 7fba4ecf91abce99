"""The layout of graphs made for GPUs."""

import tensorflow as tf

from tests.support.op_cases import Case, floats

IMAGE, KERNEL = floats(2, 4, 8, 7), floats(3, 2, 4, 3) / 4
STRIDES = [1, 1, 2, 2]


def there_and_back(x):
    convolved = tf.nn.conv2d(x, KERNEL, STRIDES, "SAME", "NCHW")
    return [convolved, tf.nn.conv2d_transpose(convolved, KERNEL, tf.shape(x), STRIDES, "SAME", "NCHW")]


CASES = [
    Case("conv", there_and_back, IMAGE),
    Case(
        "conv_explicit", lambda x: tf.nn.conv2d(x, KERNEL, 1, [[0, 0], [0, 0], [0, 2], [1, 0]], "NCHW"), IMAGE
    ),
    Case("depthwise", lambda x: tf.nn.depthwise_conv2d(x, KERNEL, STRIDES, "SAME", "NCHW"), IMAGE),
    Case("avg_pool", lambda x: tf.nn.avg_pool2d(x, 3, 2, "SAME", "NCHW"), IMAGE),
    Case("max_pool", lambda x: tf.nn.max_pool2d(x, [3, 2], 2, "VALID", "NCHW"), IMAGE),
]
