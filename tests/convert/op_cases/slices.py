import numpy as np
import tensorflow as tf

from tests.support.op_cases import Case, all_open, fixed, floats, i32, i64

CUBE = floats(3, 4, 5)
s = np.s_
INDICES = [
    *(s[1], s[-1], s[1, 2, 3], s[:, -2], s[..., 0], s[1:, ..., :-1], s[None, :, None], s[..., None, 1]),
    *(s[::2], s[:, 1:99], s[:, 1::2, ::3], s[0, None, 1:3], s[::-1], s[:, ::-2], s[:, 2::-1]),
    *(s[:, :0:-1], s[:, -1:-4:-2], s[:, 99:1:-1], s[:, 2:-99:-1], s[::-1, 1, ::-1]),
]

CASES = [
    *(Case(f"index_{number}", lambda x, index=index: x[index], CUBE) for number, index in enumerate(INDICES)),
    Case("index_open", lambda x: [x[index] for index in INDICES], all_open(CUBE)),
    Case("index_other_types", lambda x: [(x > 0)[:, 1, ::2], tf.cast(x * 9, tf.int64)[1:, -1]], CUBE),
    Case(
        "run_time_bounds", lambda x, i: [x[:, i], x[:, -i], x[i:], x[:, :i, -i:], x[:, i::-1]], CUBE, i32(2)
    ),
    Case(
        "run_time_index",
        lambda x, i: [x[i, ...], x[..., i], x[i, None], x[i, :, i], x[None, i, 0]],
        CUBE,
        i32(2),
    ),
    Case("run_time_vectors", tf.strided_slice, CUBE, fixed(i64([0, 1])), fixed(i64([2, -1]))),
    Case("slice", lambda x: [tf.slice(x, [1, 0, 2], [-1, 2, 3]), tf.slice(x, [0, 0, 0], [-1, -1, -1])], CUBE),
    Case("slice_at_run_time", tf.slice, CUBE, fixed(i32([1, 0, 2])), fixed(i32([-1, 2, 3]))),
    Case("slice_from_run_time", lambda x, i: tf.slice(x, [i, i, 0], [-1, 2, 1]), CUBE, i32(1)),
    Case("split", lambda x: [*tf.split(x, 2, 1), *tf.split(x, 3), *tf.split(x, 5, -1)[3:]], CUBE),
    Case("split_in_one", lambda x: [*tf.split(x, 1, 1), *tf.split(x, [5], 2)], CUBE),
    Case("split_sizes", lambda x: [*tf.split(x, [1, -1, 2], -1), *tf.split(x, [1, -1])], CUBE),
    Case("split_at_run_time", lambda x, i: tf.split(x, [i, 4 - i], 1), CUBE, i32(1)),
    Case(
        "unstack",
        lambda x: [*tf.unstack(x, axis=1), *tf.unstack(x, 3), *tf.unstack(x[..., :1], axis=-1)],
        CUBE,
    ),
    Case("scalars", lambda x: [*tf.unstack(x, 5), tf.gather(x, 1)], CUBE[0, 0]),
    Case("unstack_bool", lambda x: tf.unstack(x, axis=1), CUBE > 0),
]
