import tensorflow as tf

from tests.support.op_cases import Case, floats, i32, i64

ROWS, TABLE = floats(5, 3), floats(7, 3)
WITH_GAPS, UNSORTED, IDS = i32([1, 1, 1, 3, 4]), i64([3, 0, -1, 3, 0]), i32([6, 0, 6, 2, 1])


def sparse(pool):
    return lambda ids, segments: [pool(TABLE, ids, segments), pool(TABLE, ids, segments, num_segments=7)]


def pooled_lookup(combiner, *, weighted):
    def lookup(ids, weights):
        places = tf.where(ids >= 0)
        ids, weights = (
            tf.SparseTensor(places, tf.gather_nd(x, places), tf.shape(ids, tf.int64)) for x in (ids, weights)
        )
        return tf.nn.embedding_lookup_sparse(tf.constant(TABLE), ids, weights if weighted else None, combiner)

    return lookup


def on_sparse(function):
    def run(x, *others):
        places = tf.where(x > 0)
        return function(tf.SparseTensor(places, tf.gather_nd(x, places), tf.shape(x, tf.int64)), *others)

    return run


def sparse_products(x, dense):
    product = tf.sparse.sparse_dense_matmul
    return [
        product(x, tf.transpose(dense)),
        product(x, dense, adjoint_b=True),
        product(x, dense, adjoint_a=True),
    ]


def sparse_sums(x):
    return [
        tf.sparse.reduce_sum(x, axes, keep) for axes in (1, -1, [0, 2], [0, 1, 2]) for keep in (False, True)
    ]


CASES = [
    Case("sparse_products", on_sparse(sparse_products), ROWS, floats(5, 3)),
    Case("sparse_sums", on_sparse(sparse_sums), floats(4, 3, 2)),
    Case(
        "sparse_times_dense",
        on_sparse(lambda x, y: [(x * each).values for each in (y, y[0], y[:, :1], y[0, 0])]),
        ROWS,
        floats(5, 3),
    ),
    *(
        Case(kind, getattr(tf.math, f"segment_{kind}"), ROWS, WITH_GAPS)
        for kind in ("sum", "mean", "max", "min")
    ),
    *(
        Case(f"{kind}_integers", getattr(tf.math, f"segment_{kind}"), i64([-7, -3, 0, 2, -1]), WITH_GAPS)
        for kind in ("sum", "mean", "max")
    ),
    *(
        Case(f"unsorted_{kind}", getattr(tf.math, f"unsorted_segment_{kind}"), ROWS, UNSORTED, i32(5))
        for kind in ("sum", "mean", "max", "min")
    ),
    Case(
        "unsorted_matrix_of_ids",
        lambda x, ids: tf.math.unsorted_segment_sum(x, ids, 3),
        floats(2, 2, 3),
        i32([[0, 2], [2, -1]]),
    ),
    *(
        Case(f"sparse_{kind}", sparse(getattr(tf.sparse, f"segment_{kind}")), IDS, WITH_GAPS)
        for kind in ("sum", "mean", "sqrt_n")
    ),
    *(
        Case(
            f"lookup_{combiner}_{weighted}",
            pooled_lookup(combiner, weighted=weighted),
            i64([[6, 6, 1], [2, -1, -1]]),
            floats(2, 3, low=0.5),
        )
        for combiner in ("sum", "mean", "sqrtn")
        for weighted in (False, True)
    ),
]
