"""Branches, loops and lists, each in both of TensorFlow's forms."""

import numpy as np
import tensorflow as tf

from tests.support.op_cases import Case, all_open, f32, floats, i32, strings

raw, v1 = tf.raw_ops, tf.compat.v1
X, STEPS, KERNEL = floats(3, 4), floats(5, 3, 4), floats(4, 4)
YES, NO = np.array(True), np.array(False)


def in_both_forms(name, function, *inputs):
    def with_frames(*placeholders):
        v1.disable_control_flow_v2()
        try:
            return function(*placeholders)
        finally:
            v1.enable_control_flow_v2()

    return [Case(f"{name}_functions", function, *inputs), Case(f"{name}_frames", with_frames, *inputs)]


def choice(flag, x):
    return tf.cond(flag, lambda: (x @ KERNEL, x), lambda: (tf.tanh(x), tf.constant(X)))


def nested_choice(outer, inner, x):
    return tf.cond(outer, lambda: tf.cond(inner, lambda: x + 1, lambda: x * 2), lambda: -x)


def guarded_lookup(index, x):
    return tf.cond(index < 3, lambda: tf.gather(x, index), lambda: tf.zeros([4]))


def constant_choice(x):
    training = v1.placeholder_with_default(False, [])
    return tf.cond(training, lambda: tf.nn.dropout(x, 0.5), lambda: x)


def pad_or_cut(x):
    width = tf.shape(x)[1]
    return tf.cond(width > 2, lambda: x[:, :2], lambda: tf.concat([x, tf.zeros([3, 2 - width])], 1))


def recurrence(steps):
    length = tf.shape(steps)[0]
    inputs = tf.TensorArray(tf.float32, length).unstack(steps)
    outputs = tf.TensorArray(tf.float32, length, clear_after_read=False)

    def step(time, state, outputs):
        state = tf.tanh(state @ KERNEL + inputs.read(time))
        return time + 1, state, outputs.write(time, state)

    _, state, outputs = tf.while_loop(lambda time, *_: time < length, step, (0, steps[0], outputs))
    return state, outputs.stack(), outputs.read(1), outputs.gather([2, 0]), outputs.size()


def swap(count, x):
    return tf.while_loop(lambda i, *_: i < count, lambda i, a, b: (i + 1, b, a + b), (0, x, -2 * x))


def growing(count, x):
    invariants = (tf.TensorShape([]), tf.TensorShape([None, None]))
    return tf.while_loop(
        lambda i, _: i < count, lambda i, y: (i + 1, tf.concat([y, -y], 1)), (0, x), invariants
    )


def growing_array(count, x):
    array = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    body = lambda i, array: (i + 1, array.write(i, x * tf.cast(i, tf.float32)))  # noqa: E731
    return tf.while_loop(lambda i, _: i < count, body, (0, array))[1].stack()


def nested_loops(count, x):
    def outer(i, y):
        inner = lambda j, z: (j + 1, tf.cond(j % 2 > 0, lambda: z * 0.5, lambda: z + x))  # noqa: E731
        return i + 1, tf.while_loop(lambda j, _: j <= i, inner, (0, y))[1]

    return tf.while_loop(lambda i, _: i < count, outer, (0, x))[1]


def loop_in_branch(flag, x):
    return tf.cond(flag, lambda: swap(3, x)[1], lambda: x)


def until_small(x):
    return tf.while_loop(lambda y: tf.reduce_max(abs(y)) > 0.1, lambda y: [y / 2], [x])


def words_per_row(lines):
    def hashes(line):
        return tf.reduce_sum(tf.strings.to_hash_bucket_fast(v1.string_split([line]).values, 100))

    return tf.map_fn(hashes, lines, fn_output_signature=tf.int64)


def text_choice(flag, words):
    return tf.strings.to_hash_bucket_fast(tf.cond(flag, lambda: words + "s", lambda: words), 100)


def pushed(count, x):
    empty = raw.EmptyTensorList(element_shape=-1, max_num_elements=-1, element_dtype=tf.float32)
    body = lambda i, y, items: (i + 1, 2 * y, raw.TensorListPushBack(input_handle=items, tensor=y))  # noqa: E731
    items = tf.while_loop(lambda i, *_: i < count, body, (0, x, empty))[2]
    stacked = raw.TensorListStack(input_handle=items, element_shape=-1, element_dtype=tf.float32)
    return stacked, raw.TensorListLength(input_handle=items)


def three_ways(index, x):
    return tf.switch_case(index, [lambda: x + 1, lambda: x * 2, lambda: -x])


CASES = [
    *in_both_forms("taken", choice, YES, X),
    *in_both_forms("not_taken", choice, NO, X),
    *in_both_forms("nested_choice", nested_choice, YES, NO, X),
    *in_both_forms("other_side_does_not_run", guarded_lookup, i32(7), X),
    *in_both_forms("constant_choice", constant_choice, X),
    *in_both_forms("cut", pad_or_cut, all_open(X)),
    *in_both_forms("pad", pad_or_cut, all_open(X[:, :1])),
    *in_both_forms("recurrence", recurrence, all_open(STEPS)),
    *in_both_forms("swap", swap, i32(4), X),
    *in_both_forms("no_iteration", swap, i32(0), X),
    *in_both_forms("growing", growing, i32(2), X),
    *in_both_forms("growing_array", growing_array, i32(3), X),
    *in_both_forms("nested_loops", nested_loops, i32(3), X),
    *in_both_forms("loop_in_branch", loop_in_branch, YES, X),
    *in_both_forms("until_small", until_small, X),
    *in_both_forms("scan", lambda x: tf.scan(lambda total, row: total * 0.5 + row, x, reverse=True), X),
    *in_both_forms("loop_on_the_host", words_per_row, strings([b"a b", b"", b"c"])),
    *in_both_forms("choice_on_the_host", text_choice, YES, strings([b"a", b""])),
    Case("pushed", pushed, i32(3), X),
    Case("case", three_ways, i32(1), X),
    Case("case_out_of_range", three_ways, i32(-1), X),
    Case("call", tf.function(lambda x: tf.function(lambda y: (y + 1, y * y))(x)[1]), f32([1, 2])),
]
