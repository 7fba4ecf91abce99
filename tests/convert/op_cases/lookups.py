import tensorflow as tf

from tests.support.op_cases import Case, all_open, floats, i32, i64

raw = tf.raw_ops
TABLE, CUBE, IDS = floats(7, 3), floats(2, 3, 4), i32([[2, 0], [1, 2]])
PLACES = i64([[1, 2], [0, 0], [1, 2]])


def partitioned(strategy):
    parts = [TABLE[:3], TABLE[3:5], TABLE[5:]]
    return lambda ids: tf.compat.v1.nn.embedding_lookup(list(map(tf.constant, parts)), ids, strategy)


def ragged_embedding(ids):
    ragged = tf.RaggedTensor.from_row_lengths(ids[ids >= 0], tf.math.count_nonzero(ids >= 0, 1))
    rows = tf.gather(TABLE, ragged)
    return rows.to_tensor(), rows.to_tensor(0.5, shape=[None, 4, 3])


def stitch(op):
    return lambda a, b, x, y: op(indices=[a, b], data=[x, y])


CASES = [
    Case("table", lambda ids: [tf.gather(TABLE, ids), raw.Gather(params=TABLE, indices=ids + 1)], IDS),
    Case("column_of_ids", lambda ids: tf.gather(TABLE[:, 0], ids), i64([[6], [0]])),
    Case(
        "one_id",
        lambda x, i: [tf.gather(x, i), tf.gather(x, i, axis=-1), tf.gather(x, 2, axis=1)],
        CUBE,
        i32(1),
    ),
    Case("axis", lambda x, ids: [tf.gather(x, ids, axis=1), tf.gather(x, ids, axis=-1)], all_open(CUBE), IDS),
    Case(
        "other_types", lambda x, ids: [tf.gather(x, ids), tf.gather(x > 1, ids)], i64([1, 2**60 + 1, 3]), IDS
    ),
    Case("batch_dims", lambda x, ids: tf.gather(x, ids, batch_dims=1), CUBE, IDS),
    Case("batch_dims_2", lambda x, ids: tf.gather(x, ids, batch_dims=2), CUBE[:, :2], IDS),
    Case("batch_dims_before_axis", lambda x, ids: tf.gather(x, ids, batch_dims=1, axis=2), CUBE, IDS),
    Case(
        "gather_nd",
        lambda x, at: [tf.gather_nd(x, at), tf.gather_nd(x, at[0]), tf.gather_nd(x, at[:, :1])],
        CUBE,
        PLACES,
    ),
    Case("gather_nd_open", tf.gather_nd, all_open(CUBE), i32([[[1, 2, 3]], [[0, 1, 0]]])),
    Case("boolean_mask", lambda x: [tf.boolean_mask(x, x[:, 0] > 0), tf.boolean_mask(x, x > 0)], TABLE),
    Case("where", lambda x: [tf.where(x > 0), tf.where(tf.nn.relu(x))], CUBE),
    Case("scatter_nd_adds", lambda at, x: tf.scatter_nd(at, x, [2, 3, 4]), PLACES, CUBE[0]),
    Case("scatter_add", tf.tensor_scatter_nd_add, CUBE, PLACES, CUBE[0]),
    Case("scatter_update", tf.tensor_scatter_nd_update, CUBE, PLACES[:2], CUBE[0, :2]),
    Case("scatter_update_bool", tf.tensor_scatter_nd_update, CUBE > 0, PLACES[:2], CUBE[0, :2] < 0),
    Case(
        "unique_keeps_order", lambda x: [*tf.unique(x), tf.unique(x, tf.int64).idx], i64([5, 2, 5, 9, 2, 0])
    ),
    Case("partition", lambda x, parts: tf.dynamic_partition(x, parts, 2), CUBE[:, :2], IDS % 2),
    Case(
        "stitch_last_wins",
        stitch(raw.DynamicStitch),
        i32([0, 2]),
        i32([[2], [1]]),
        TABLE[:2],
        TABLE[2:4, None],
    ),
    Case("parallel_stitch", stitch(raw.ParallelDynamicStitch), i32([0, 2]), i32([1]), TABLE[:2], TABLE[2:3]),
    Case("ragged_embedding", ragged_embedding, i64([[3, 1, -1], [-1, -1, -1], [6, -1, -1]])),
    Case("partitioned_by_mod", partitioned("mod"), i64([[0, 1, 2, 3], [4, 5, 6, 0]])),
    Case("partitioned_by_div", partitioned("div"), i64([[0, 1, 2, 3], [4, 5, 6, 0]])),
]
