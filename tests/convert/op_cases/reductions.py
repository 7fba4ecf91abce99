import tensorflow as tf

from tests.support.op_cases import Case, all_open, f32, floats, i32, i64

CUBE, WHOLE = floats(2, 3, 4), i32([[-7, 0, 2], [3, 4, 4]])
TIES = f32([[1, 3, 3, 0, 3, 0], [2, 2, 2, 2, 2, 2]])
NUMERIC = {name: getattr(tf, f"reduce_{name}") for name in ("sum", "mean", "max", "min", "prod")}


def all_ways(reduce):
    return lambda x: [reduce(x), reduce(x, -1), reduce(x, [1, 0], keepdims=True), reduce(x, [])]


def running(x):
    flags = [(exclusive, reverse) for exclusive in (False, True) for reverse in (False, True)]
    return [total(x, 1, *each) for total in (tf.cumsum, tf.math.cumprod) for each in flags]


CASES = [
    *(Case(name, all_ways(reduce), CUBE) for name, reduce in NUMERIC.items()),
    *(Case(f"{name}_int32", all_ways(reduce), WHOLE) for name, reduce in NUMERIC.items()),
    Case("all", all_ways(tf.reduce_all), WHOLE > 0),
    Case("any", all_ways(tf.reduce_any), WHOLE > 2),
    Case("max_open", lambda x: tf.reduce_max(x, [1, 2]), all_open(CUBE)),
    Case("sum_62_bits", tf.reduce_sum, i64([2**61, 1])),
    Case("moments", lambda x: tf.nn.moments(x, [-1], keepdims=True), CUBE),
    Case("ties_go_first", lambda x: [tf.argmax(x, 1), tf.argmin(x, -1, tf.int32), tf.argmax(x > 2, 1)], TIES),
    Case("top_k_ties", lambda x: list(tf.math.top_k(x, 4)), TIES),
    Case("top_k_open", lambda x, k: list(tf.math.top_k(x, k)), CUBE, i32(2)),
    Case("sort", lambda x: [tf.sort(x), tf.argsort(x, 1)], CUBE),
    Case("running", running, CUBE),
    Case("running_int32", running, WHOLE),
    Case(
        "search_sorted",
        lambda rows, x: [tf.searchsorted(rows, x, side) for side in ("left", "right")],
        f32([[0, 1, 1, 3]]),
        f32([[-1, 1, 2, 3, 4]]),
    ),
]
