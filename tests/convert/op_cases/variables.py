import tensorflow as tf

from tests.support.op_cases import Case, floats, i32

raw, TABLE = tf.raw_ops, floats(4, 3)


def variable():
    return tf.compat.v1.Variable(TABLE, use_resource=True)


CASES = [
    Case("read", lambda x: x * variable(), TABLE),
    Case("gather", lambda ids: variable().sparse_read(ids), i32([[3, 0]])),
    Case("gather_nd", lambda at: variable().gather_nd(at), i32([[3, 0], [1, 2]])),
    Case("shape", lambda x: x + raw.VariableShape(input=variable().handle), i32([1, 2])),
    Case(
        "reference",
        lambda x: x * raw.RefIdentity(input=tf.compat.v1.Variable(TABLE, use_resource=False)),
        TABLE,
    ),
    Case("integer", lambda x: x + tf.compat.v1.Variable(3), i32([1, 2])),
]
