import tensorflow as tf

from tests.support.op_cases import Case, all_open, f32, floats, i32

raw = tf.raw_ops
X, CUBE, KERNEL = floats(3, 4), floats(2, 3, 4), floats(4, 5)
WIDE = f32([[-100, -30, -1, 0, 1, 30, 100]])
ACTIVATIONS = (
    "elu",
    "relu",
    "relu6",
    "selu",
    "sigmoid",
    "softmax",
    "log_softmax",
    "softplus",
    "softsign",
    "tanh",
)

CASES = [
    *(Case(name, getattr(tf.nn, name), WIDE) for name in ACTIVATIONS),
    Case("leaky_relu", lambda x: [raw.LeakyRelu(features=x), tf.nn.leaky_relu(x, 0.01)], X),
    Case("softmax_of_middle_axis", lambda x: tf.nn.softmax(x, 1), CUBE),
    Case("softmax_all_masked", lambda x: tf.nn.softmax(x * 0 - 2.0**32), X),
    Case("gelu", lambda x: [tf.nn.gelu(x), tf.nn.gelu(x, approximate=True), tf.nn.silu(x)], X),
    Case("l2_loss", tf.nn.l2_loss, X),
    Case("matmul", lambda x: tf.matmul(x, KERNEL), X),
    Case("matmul_transposed", lambda x: [tf.matmul(x, x, True), tf.matmul(x, x, False, True)], X),
    Case("matmul_integers", lambda x: tf.matmul(x, x), i32([[1, 2], [3, 4]])),
    Case("batch_matmul", lambda x: raw.BatchMatMul(x=x, y=x, adj_y=True), CUBE),
    Case("batch_matmul_broadcasts", lambda x: raw.BatchMatMulV2(x=x, y=KERNEL[None]), CUBE),
    Case("batch_matmul_v3", lambda x: raw.BatchMatMulV3(x=x, y=x, Tout=tf.float32, adj_x=True), CUBE),
    Case("tensordot", lambda x: tf.tensordot(x, KERNEL, axes=(-1, 0)), CUBE),
    Case("tensordot_of_middle_axis", lambda x: tf.tensordot(x, X, axes=(1, 0)), CUBE),
    Case("tensordot_open", lambda x: tf.tensordot(x, KERNEL, 1), all_open(CUBE)),
    Case("bias_add", lambda x: tf.nn.bias_add(x, X[0]), CUBE),
    Case("bias_add_channels_first", lambda x: tf.nn.bias_add(x, X[:, 0], "NCHW"), CUBE),
    Case("einsum", lambda x: tf.einsum("abc,cde->abde", x, floats(4, 2, 3)), CUBE),
    Case("einsum_attention", lambda x: tf.einsum("aecd,abcd->acbe", x, x), all_open(floats(2, 3, 2, 4))),
    Case("einsum_ellipsis", lambda x: tf.einsum("...c,cd->...d", x, KERNEL), CUBE),
    Case("einsum_capitals", lambda x: tf.einsum("bAa,ac->bcA", x, KERNEL), CUBE),
    Case("einsum_sums", lambda x: [tf.einsum("abc->ca", x), tf.einsum("abc,abc->a", x, x)], CUBE),
]
