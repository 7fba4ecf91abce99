"""Ops on tensors without elements, as when no row of a batch has some feature."""

import numpy as np
import tensorflow as tf

from tests.support.op_cases import Case, all_open, floats, i32, i64

NO_ROWS, NO_STEPS, NO_IDS, TABLE = floats(0, 3), all_open(floats(2, 0, 3)), i64([]), floats(4, 3)


def partitioned(ids):
    parts = [tf.tanh(TABLE[:2] * tf.cast(tf.size(ids), tf.float32)), tf.constant(TABLE[2:])]
    return tf.compat.v1.nn.embedding_lookup(parts, ids)


def pools(x, ids):
    sorted_kinds = [getattr(tf.math, f"segment_{kind}")(x, ids) for kind in ("sum", "mean", "max")]
    return [*sorted_kinds, tf.math.unsorted_segment_sum(x, ids, 2), tf.math.unsorted_segment_max(x, ids, 2)]


CASES = [
    Case("arithmetic", lambda x: [x + 1, tf.sigmoid(x), x * TABLE[0], tf.where(x > 0, x, 0.0)], NO_ROWS),
    Case("matmul", lambda x: [tf.matmul(x, TABLE.T), tf.matmul(x, x, True)], NO_ROWS),
    Case("batch_matmul", lambda x: [tf.matmul(x, x, True), tf.tensordot(x, TABLE.T, 1)], NO_STEPS),
    Case("softmax", lambda x: [tf.nn.softmax(x), tf.nn.softmax(x, 1)], NO_STEPS),
    Case(
        "reduce",
        lambda x: [f(x, 1) for f in (tf.reduce_sum, tf.reduce_max, tf.reduce_min, tf.reduce_prod)],
        NO_STEPS,
    ),
    Case(
        "reduce_others",
        lambda x: [tf.reduce_mean(x, 1), tf.reduce_all(x > 0, 1), tf.reduce_any(x > 0)],
        NO_STEPS,
    ),
    Case("max_of_no_integer", tf.reduce_max, i32([])),
    Case(
        "reshape",
        lambda x: [tf.reshape(x, [-1]), tf.reshape(x, [2, 0, 3]), tf.reshape(x, [-1, 1, 3])],
        NO_ROWS,
    ),
    Case("reshape_by_shape", lambda x, y: tf.reshape(x, tf.shape(y)), NO_ROWS, NO_STEPS),
    Case("rearrange", lambda x: [tf.transpose(x), tf.tile(x, [2, 2, 1]), x[:, ::-1], x[:, 1:, 0]], NO_STEPS),
    Case("concat", lambda x: [tf.concat([x, TABLE], 0), tf.concat([x, x], 1), tf.stack([x, x])], NO_ROWS),
    Case("slice_of_nothing", lambda x: [x[2:1], x[:, 5:], x[1:2:-1], x[:, -99:2]], TABLE),
    Case(
        "gather", lambda ids: [tf.gather(TABLE, ids), tf.gather(TABLE[:, 0], ids), tf.one_hot(ids, 3)], NO_IDS
    ),
    Case("gather_from_nothing", tf.gather, NO_ROWS, NO_IDS),
    Case("gather_nd", tf.gather_nd, TABLE, np.zeros((0, 2), np.int64)),
    Case("scatter_nd", lambda at, x: tf.scatter_nd(at, x, [2, 3]), np.zeros((0, 1), np.int32), NO_ROWS),
    Case("where", lambda x: [tf.where(x > 9), tf.boolean_mask(x, x[:, 0] > 9)], TABLE),
    Case("unique", lambda ids: list(tf.unique(ids)), NO_IDS),
    Case("pools", pools, NO_ROWS, NO_IDS),
    Case("sparse_pool", lambda ids: tf.sparse.segment_sqrt_n(TABLE, ids, ids, 2), NO_IDS),
    Case("empty_partition", partitioned, i64([0, 2])),
    Case("all_partitions_empty", partitioned, NO_IDS),
    Case("range", lambda n: [tf.range(n), tf.fill([n, 2], 1.0)], i32(0)),
]
