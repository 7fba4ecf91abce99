import numpy as np
import tensorflow as tf

from tests.support.op_cases import Case, f32, floats, i32, i64

raw = tf.raw_ops
X, Y, UNIT, POSITIVE = floats(3, 4), floats(3, 4), floats(3, 4, low=-0.9, high=0.9), floats(3, 4, low=0.1)
ODD = f32([0, -0.0, np.nan, np.inf, -np.inf, 1])
SIGNS = [-7, 7, -7, 7, 6, 0], [2, -2, -3, 3, -3, 5]
MASK = np.array([True, False, True])


def unary(names, values):
    return [Case(name, lambda x, name=name: getattr(raw, name)(x=x), values) for name in names.split()]


def binary(names, suffix, x, y):
    return [
        Case(name + suffix, lambda x, y, name=name: getattr(raw, name)(x=x, y=y), x, y)
        for name in names.split()
    ]


CASES = [
    *unary("Abs Atan Ceil Cos Cosh Erf Erfc Exp Expm1 Floor Neg Sign Sin Sinh Square", X),
    *unary("Acos Asin Asinh Atanh Tan", UNIT),
    *unary("Acosh", POSITIVE + 1),
    *unary("Log Log1p Reciprocal Rsqrt Sqrt", POSITIVE),
    *unary("IsFinite IsInf IsNan", ODD),
    *unary("Rint Round", f32([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 2.6])),
    *unary("LogicalNot", MASK),
    Case("unary_integers", lambda x: [-x, abs(x), tf.sign(x), tf.square(x), tf.nn.relu(x)], i32([-3, 0, 4])),
    *binary("Add AddV2 Sub Mul RealDiv Div Maximum Minimum SquaredDifference", "", X, Y[:1]),
    *binary("Div TruncateDiv FloorDiv Mod TruncateMod FloorMod Maximum Minimum", "_int32", *map(i32, SIGNS)),
    *binary("TruncateDiv FloorDiv Mod FloorMod", "_float", *map(f32, SIGNS)),
    *binary(
        "AddV2 Sub FloorDiv FloorMod Equal Less", "_62_bits", i64([2**61 + 1, -(2**61) - 1]), i64([2**61, 3])
    ),
    *binary(
        "Equal NotEqual Greater GreaterEqual Less LessEqual",
        "",
        f32([1, 2, 3, np.nan]),
        f32([2, 2, 2, np.nan]),
    ),
    *binary("Equal NotEqual", "_close", f32([1e-9, 0, np.inf]), f32([2e-9, 1e-30, np.inf])),
    *binary("LogicalAnd LogicalOr Equal", "_bool", MASK[:, None], MASK),
    *binary("DivNoNan", "", f32([1, 0, 3, 1]), f32([0, 0, 2, 1e-10])),
    *binary("MulNoNan", "", f32([np.inf, np.nan, 3]), f32([0, 0, 2])),
    *binary("Xdivy Xlogy", "", f32([0, 0, 3]), f32([0, 1, 2])),
    *binary("Atan2", "", X, Y[:1]),
    *binary("Pow", "", POSITIVE, Y),
    Case("pow_of_negative", lambda x: x**3, X),
    Case("numbers", lambda x: [x + 1.5, 2.0 - x, x * -0.1, 3.0 / x, x - np.inf, x * np.nan], X),
    Case("doubles", lambda x: x * 0.1 + 1e-12, X.astype(np.float64), tolerance=1e-14),
    Case("large_constant", lambda x: x + (2**60 + 1), i64([0, 2])),
    Case("AddN", lambda x, y: tf.add_n([x, y, x * y]), X, Y),
    Case("ClipByValue", lambda x: raw.ClipByValue(t=x, clip_value_min=-1.0, clip_value_max=0.5), X),
    Case(
        "Cast",
        lambda x: [tf.cast(x, dtype) for dtype in ("int32", "int64", "bool", "float64")],
        f32([-1.9, 0, 0.4, 2.7]),
    ),
    Case("cast_bool", lambda x: tf.cast(x, tf.float32), MASK),
    Case("select_picks_rows", lambda c, x, y: raw.Select(condition=c, x=x, y=y), MASK, X[:, :3], Y[:, :3]),
    Case("select_v2_picks_columns", tf.where, MASK, X[:, :3], Y[:, :3]),
    Case("select_scalars", lambda c: [tf.where(c, np.nan, -np.inf), tf.where(c, 1, 2)], MASK),
    Case("select_bool", lambda c, x: tf.where(c, x, ~x), MASK, MASK[[1, 1, 0]]),
    Case("select_hides_nan", lambda x: tf.where(x > 0, tf.math.log(x), x), X),
    Case(
        "Bucketize",
        lambda x: raw.Bucketize(input=x, boundaries=[0, 0.1, 2]),
        f32([[-1, 0, 0.1], [2, np.nan, 0.09]]),
    ),
    Case(
        "bucketize_integers", lambda x: raw.Bucketize(input=x, boundaries=[-1.5, 2, 2.5]), i64([-2, -1, 2, 3])
    ),
]
