import numpy as np
import pytest

from ctrprep.config.formula import UnsupportedFormula, parse_expression, parse_normalizer
from tests.support.configs import inspect, located

A, B = np.array([0.0, 2.0, 5.0]), np.array([1.0, 2.0, 3.0])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("class*(7d+1)", A * (B + 1)),
        ("(class + 7d) * 2 - -1e-1", (A + B) * 2 + 0.1),
        ("class/7d/2", A / B / 2),
        ("(class>=7d) & (7d<3)", [0, 1, 0]),
        ("(class==0)|(7d>2)", [1, 0, 1]),
        ("class/class", [np.nan, 1, 1]),
    ],
)
def test_expressions(text, expected):
    tree = parse_expression(text, ["class", "7d"])
    np.testing.assert_array_equal(tree.evaluate({"class": A, "7d": B}), expected)


def test_normalizers_agree_with_tensorflow():
    import tensorflow as tf

    x = np.array([-2.5, 0.0, 0.5, 1.5, 40.0], np.float32)
    names = (
        "abs ceil exp expm1 floor log log1p negative reciprocal round rsqrt sigmoid sign softplus sqrt square"
    )
    references = {f"tf.math.{name}": getattr(tf.math, name) for name in [*names.split(), "tanh"]} | {
        "tf.nn.relu": tf.nn.relu,
        "lambda v: tf.log(tf.maximum(v, 0) + 1) / 2": lambda v: tf.math.log(tf.maximum(v, 0) + 1) / 2,
        "lambda x: tf.clip_by_value(tf.pow(x, 2), 1, 9)": lambda v: tf.clip_by_value(tf.pow(v, 2), 1, 9),
    }
    for text, reference in references.items():
        np.testing.assert_allclose(
            parse_normalizer(text).evaluate({"x": x}), reference(x), 1e-6, err_msg=text
        )


@pytest.mark.parametrize(
    "text", ["a>1 & a<2", "a[0]", "a.real", "-" * 3000 + "a", "a+" * 3000 + "a"], ids=range(5)
)
def test_more_than_arithmetic_is_refused(text):
    with pytest.raises(UnsupportedFormula):
        parse_expression(text, ["a"])


def test_code_is_reported_and_never_run(tmp_path):
    code = f"open('{tmp_path}/ran', 'w')"
    config = inspect(
        tmp_path,
        f'input_names: "z" feature_type: ExprFeature expression: "{code}"',
        f'input_names: "x" feature_type: RawFeature boundaries: 1 normalizer_fn: "lambda x: {code}"',
        'input_names: "a" feature_type: RawFeature normalizer_fn: "my.module.scale"',
    )
    assert located(config) == [("config_code_not_run", line) for line in (10, 11, 12)]
    assert [(feature.name, feature.boundaries) for feature in config.schema.features] == [
        ("x", ()),
        ("a", ()),
    ]
    assert not (tmp_path / "ran").exists()
