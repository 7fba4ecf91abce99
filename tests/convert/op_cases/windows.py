from functools import partial

import tensorflow as tf

from tests.support.op_cases import Case, Input, all_open, floats

raw = tf.raw_ops
IMAGE, VOLUME = floats(2, 8, 7, 4), floats(2, 5, 6, 4, 2)
ANY_SIZE = Input(IMAGE, (None, None, None, 4))
KERNEL, DEPTHWISE = floats(3, 2, 4, 3) / 4, floats(3, 3, 4, 2) / 4
UNEVEN = [[0, 0], [0, 2], [1, 0], [0, 0]]


def both_paddings(function, *settings, **keywords):
    return lambda x: [function(x, *settings, padding=padding, **keywords) for padding in ("SAME", "VALID")]


def transposed(x, size, strides, padding, dilations=None):
    """Undoes the shape of a convolution with KERNEL, whose result `x` is."""
    return tf.nn.conv2d_transpose(
        x, KERNEL, [tf.shape(x)[0], *size, 4], strides, padding, dilations=dilations
    )


def there_and_back(x, strides, padding, dilations=None):
    convolved = tf.nn.conv2d(x, KERNEL, strides, padding, dilations=dilations)
    return transposed(convolved, tf.unstack(tf.shape(x))[1:3], strides, padding, dilations)


def there_and_back_3d(x, padding):
    kernel = floats(2, 3, 2, 2, 3) / 4
    strides = [1, 2, 2, 1, 1]
    return tf.nn.conv3d_transpose(
        tf.nn.conv3d(x, kernel, strides, padding), kernel, tf.shape(x), strides, padding
    )


CASES = [
    Case("conv", both_paddings(tf.nn.conv2d, KERNEL, 1), IMAGE),
    Case("conv_odd_pad_at_end", both_paddings(tf.nn.conv2d, KERNEL, [2, 3]), IMAGE),
    Case("conv_any_size", both_paddings(tf.nn.conv2d, KERNEL, 2), ANY_SIZE),
    Case("conv_open_channels", lambda x: tf.nn.conv2d(x, KERNEL, 1, "SAME"), all_open(IMAGE)),
    Case("conv_explicit", lambda x: tf.nn.conv2d(x, KERNEL, 2, UNEVEN), IMAGE),
    Case("conv_dilated", both_paddings(tf.nn.conv2d, KERNEL, 1, dilations=[2, 3]), ANY_SIZE),
    Case("conv_dilated_and_strided", both_paddings(tf.nn.conv2d, KERNEL, 2, dilations=2), IMAGE),
    Case("conv_grouped", lambda x: tf.nn.conv2d(x, floats(2, 2, 2, 6), 1, "SAME"), IMAGE),
    Case("conv_1d", both_paddings(tf.nn.conv1d, KERNEL[0], 2), Input(IMAGE[0], (None, None, 4))),
    Case("conv_3d", both_paddings(tf.nn.conv3d, floats(2, 3, 2, 2, 3), [1, 2, 2, 1, 1]), VOLUME),
    Case("conv_atrous", both_paddings(tf.nn.atrous_conv2d, KERNEL, 2), ANY_SIZE),
    Case("depthwise", both_paddings(tf.nn.depthwise_conv2d, DEPTHWISE, [1, 2, 2, 1]), IMAGE),
    Case(
        "depthwise_dilated",
        both_paddings(tf.nn.depthwise_conv2d, DEPTHWISE, [1] * 4, dilations=[2, 2]),
        IMAGE,
    ),
    Case("transposed", both_paddings(there_and_back, [2, 3]), IMAGE),
    Case("transposed_any_size", both_paddings(there_and_back, 2), ANY_SIZE),
    Case("transposed_explicit", partial(there_and_back, strides=2, padding=UNEVEN), IMAGE),
    Case("transposed_3d", both_paddings(there_and_back_3d), VOLUME),
    Case("max_pool", both_paddings(tf.nn.max_pool2d, [3, 2], 2), IMAGE - 5),
    Case("max_pool_any_size", both_paddings(tf.nn.max_pool2d, 3, 2), ANY_SIZE),
    Case("max_pool_explicit", lambda x: tf.nn.max_pool2d(x, 3, 1, UNEVEN), IMAGE - 5),
    Case("max_pool_3d", both_paddings(tf.nn.max_pool3d, 2, 2), VOLUME),
    Case("avg_pool_leaves_padding_out", both_paddings(tf.nn.avg_pool2d, [3, 4], 2), IMAGE),
    Case("avg_pool_any_size", both_paddings(tf.nn.avg_pool2d, 3, 2), ANY_SIZE),
    Case("avg_pool_wider_than_image", lambda x: tf.nn.avg_pool2d(x, 10, 1, "SAME"), IMAGE),
    Case("avg_pool_3d", both_paddings(tf.nn.avg_pool3d, 3, 2), VOLUME),
]
