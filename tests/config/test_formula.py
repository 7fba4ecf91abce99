import inspect as signatures
import re

import numpy as np
import pytest

from ctrprep.config.formulas.elementwise import OPERATIONS, SYNONYMS
from ctrprep.config.formulas.parsing import UnsupportedFormula, parse_expression, parse_function, result_type
from tests.support.configs import inspect, located

A, B = np.array([0.0, 2.0, 5.0]), np.array([1.0, 2.0, 3.0])
FLOATS = np.array([-40, -7.5, -2.5, -1, -0.3, 0, 1e-4, 0.5, 1, 1.5, 2.9, 7, 40], np.float32)
INTEGERS = np.array([-7, -3, -1, 1, 2, 5, 9, 2**24 + 1])


@pytest.fixture(scope="module")
def tf():
    import tensorflow

    return tensorflow


def assert_computes(text, x, expected, **options):
    computed = parse_function(text, **options).evaluate({"x": x})
    assert computed.dtype == np.asarray(expected).dtype, text
    np.testing.assert_allclose(
        computed, expected, 5e-6, 5e-7 * ("elu" in text or "mish" in text), err_msg=text
    )


def assert_agrees(tf, text, x):
    assert_computes(text, x, eval(text, {"tf": tf})(tf.constant(x)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("class*(7d+1)", A * (B + 1)),
        ("(class + 7d) * 2 - -1e-1", (A + B) * 2 + 0.1),
        ("class/7d/2", A / B / 2),
        ("(class>=7d) & (7d<3)", [0, 1, 0]),
        ("(class==0)|(7d>2)", [1, 0, 1]),
        ("class/class", [np.nan, 1, 1]),
        ("(class>0)+(7d>0)", [1, 2, 2]),
        ("-(class>0)", [0, -1, -1]),
        ("~(class>0)", [1, 0, 0]),
        ("tf.where(class>2,1.0,0.0)", [0, 0, 1]),
    ],
)
def test_expressions(text, expected):
    tree = parse_expression(text, ["class", "7d"])
    np.testing.assert_array_equal(tree.evaluate({"class": A, "7d": B}), expected)


# Those whose arguments are not simply floats are among the lambdas below.
NOT_ON_FLOATS = r"numpy\..*|\W|logical_.*|where.*|cast|constant.*|.*to_number|clip_by_value"


@pytest.mark.parametrize(
    "name", [name for name in [*OPERATIONS, *SYNONYMS] if not re.fullmatch(NOT_ON_FLOATS, name)]
)
def test_each_function_agrees_with_tensorflow(tf, name):
    homes = ["tf.keras.activations"] if "." in name else ["tf.math", "tf.nn", "tf", "tf.compat.v1"]
    short = name.removeprefix("keras.")
    home = next(home for home in homes if hasattr(eval(home, {"tf": tf}), short))
    parameters = signatures.signature(OPERATIONS[SYNONYMS.get(name, name)]).parameters.values()
    if sum(parameter.default is parameter.empty for parameter in parameters) == 1:
        assert_agrees(tf, f"{home}.{short}", FLOATS)
    else:
        for other in ("0.1", "1 - x", "-2"):
            assert_agrees(tf, f"lambda x: {home}.{short}(x, {other})", FLOATS)


@pytest.mark.parametrize(
    "body",
    [
        "tf.math.log1p(tf.cast(x, tf.float32))",
        "tf.compat.v1.log(tf.maximum(x, 0) + 1) / tf.math.log(10.0)",
        "tf.clip_by_value(tf.pow(x, 2), clip_value_max=9, clip_value_min=1, name='clipped')",
        "tf.cast(x, tf.int32)",
        "tf.cast(tf.cast(x, dtype='int64') // 2, tf.float32) / 3",
        "tf.cast(x, tf.int32) / 2",
        "tf.dtypes.cast(x, tf.bool)",
        "tf.cast(x > 1, x.dtype) * 0.1",
        "tf.cast(x, tf.double) + tf.constant(0.1, dtype=tf.float64)",
        "tf.where(x > 1, 1, 0)",
        "tf.where(x > 1, 0.1, 0.0)",
        "tf.where(condition=x > 1, y=x, x=0.1)",
        "tf.compat.v1.where_v2((x > 0) & ~(x > 2) | (x < -7), x, tf.zeros_like(x))",
        "tf.math.logical_xor(tf.logical_and(x > 0, x < 7), tf.logical_or(x > 1, tf.logical_not(x > -2)))",
        "(x > 0) ^ (x > 1)",
        "x // 0.1",
        "x % -2",
        "abs(x) ** (1 / 3) * 2**-1 - -10 // 3",
        "pow(2.0, x)",
        "x * tf.constant(2.0) + tf.sqrt(2.0)",
        "tf.nn.leaky_relu(x, alpha=0.01)",
        "tf.nn.gelu(x, approximate=True)",
        "tf.nn.silu(x, beta=2.0)",
        "tf.keras.activations.relu(x, negative_slope=0.5, max_value=6.0, threshold=1.0)",
        "tf.keras.activations.relu(x, 0.0, None, 1.0)",
        "tf.keras.activations.elu(x, alpha=0.3)",
    ],
)
def test_lambdas_agree_with_tensorflow(tf, body):
    assert_agrees(tf, f"lambda x: {body}", FLOATS)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integers_stay_integers_as_in_tensorflow(tf, dtype):
    bodies = """x//2; x%3; x/2; x&6|1; ~x^3; x*2-1; tf.round(x); tf.truncatediv(x,2); tf.truncatemod(x,-2);
        (x%5)**2; tf.compat.v1.div(x,2); tf.minimum(x,1); tf.where(x<5,0,x); tf.sign(x); x==2**24;
        tf.cast(x,tf.float32)"""
    for body in bodies.split(";"):
        text, x = f"lambda x: {body.strip()}", INTEGERS.astype(dtype)
        computed, expected = (
            parse_function(text).evaluate({"x": x}),
            eval(text, {"tf": tf})(tf.constant(x)).numpy(),
        )
        assert (computed.dtype, computed.tolist()) == (expected.dtype, expected.tolist()), text


@pytest.mark.parametrize("body", ["6 // x", "6 % x", "2 ** (x - 1)"])
def test_where_tensorflow_fails_on_integers_the_result_is_no_number(body):
    computed = parse_function(f"lambda x: {body}").evaluate({"x": np.array([0, 4])})
    np.testing.assert_array_equal(computed, [np.nan, eval(body, {"x": 4})])


@pytest.mark.parametrize(
    "text",
    [
        "numpy.log1p",
        "lambda x: np.where(x < 5, 0, 1)",
        "lambda x: (x > 1).astype(np.int64) + np.clip(x, 0, None).astype(int)",
        "lambda x: np.round(np.cbrt(x) * np.pi, decimals=1).astype('float32')",
        "lambda x: x // 0.1",
        "lambda x: (x > 0) + (x > 1)",
    ],
)
def test_numpy_is_computed_where_training_runs_it(text):
    with np.errstate(all="ignore"):
        assert_computes(text, FLOATS, eval(text, {"np": np, "numpy": np})(FLOATS), in_numpy=True)


@pytest.mark.parametrize(
    "text",
    [
        "lambda a: a>1 & a<2",
        "lambda a: a[0]",
        "lambda a: a.real",
        "lambda a: " + "-" * 3000 + "a",
        "lambda a: " + "a+" * 3000 + "a",
        "lambda a: tf" + ".a" * 1000 + "(a)",
        "lambda a, b: a",
        "lambda a: a - tf.reduce_mean(a)",
        "lambda a: tf.where(a > 0)",
        "lambda a: tf.round(a, decimals=2)",
        "lambda a: tf.abs(*a)",
        "lambda a: tf.abs(a, **a)",
        "lambda a: tf.cast(a, tf.string)",
        "lambda a: tf.nn.gelu(a, a)",
        "lambda a: tf.maximum(a, None)",
        "lambda a: a == 'x'",
        "lambda a: a if a > 0 else 0",
        "tf.nn.softmax",
        "tf.keras.activations.hard_sigmoid",
        "np.log1p",
    ],
    ids=lambda text: text[:40],
)
def test_more_than_elementwise_arithmetic_is_refused(text):
    with pytest.raises(UnsupportedFormula):
        result_type(parse_function(text), {"x": "float32"})


def test_a_huge_constant_is_not_worked_out_digit_by_digit():
    assert parse_function("lambda x: 9**9**9**9").evaluate({}) == np.inf


def test_code_is_reported_and_never_run(tmp_path):
    code = f"open('{tmp_path}/ran', 'w')"
    config = inspect(
        tmp_path,
        f'input_names: "z" feature_type: ExprFeature expression: "{code}"',
        f'input_names: "x" feature_type: RawFeature boundaries: 1 normalizer_fn: "lambda x: {code}"',
        'input_names: "a" feature_type: RawFeature normalizer_fn: "my.module.scale"',
        data=f'extra_label_func {{ label_name: "n" label_func: "lambda d: {code}" }}',
    )
    assert located(config) == [("config_code_not_run", line) for line in (8, 10, 11, 12)]
    assert all(finding.is_error for finding in config.findings)
    assert not (tmp_path / "ran").exists()


def test_code_that_easyrec_would_not_apply_is_pointed_out(tmp_path):
    config = inspect(
        tmp_path,
        'input_names: "a" hash_bucket_size: 9 normalizer_fn: "f"',
        'input_names: "x" feature_type: RawFeature expression: "x*2"',
        data='input_fields { input_name: "n" user_define_fn: "f" ignore_val: "-" }',
    )
    assert located(config) == [("config_ignored_setting", line) for line in (8, 8, 10, 11)]
