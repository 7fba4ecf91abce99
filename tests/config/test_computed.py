"""Config code from end to end: computed by ctrprep, by the user's own function, or refused."""

import json

import numpy as np
import pytest

import ctrprep
from ctrprep.config.load import load_config, load_for_listing
from ctrprep.errors import ConfigError
from tests.support.jobs import DAY
from tests.support.scanning import rows_of

RAW = 'input_names: "price" feature_type: RawFeature'
EXPRESSION = 'feature_name: "e" input_names: ["price", "y"] feature_type: ExprFeature'
CLASSIFIER = 'model_config { model_class: "DeepFM" %s }'


def write(folder, rows, feature=RAW, *, label="input_type: INT32", data="", rest=""):
    """The fields are `y` and `price`."""
    (folder / "a.config").write_text(
        f"""data_config {{
          label_fields: "y"
          input_fields {{ input_name: "y" {label} }}
          input_fields {{ input_name: "price" input_type: FLOAT }}
          {data}
        }}
        feature_configs {{ {feature} }}
        {rest}"""
    )
    (folder / "a.csv").write_text("".join(f"{row}\n" for row in rows.split()))
    return folder / "a.config", folder / "a.csv"


def read(files, name, functions=None, **options):
    schema = ctrprep.load_schema(files[0], functions)
    return [row[name] for row in rows_of(ctrprep.read_batches(schema, files[1], **options))]


@pytest.mark.parametrize(
    ("feature", "name", "expected"),
    [
        (f'{RAW} normalizer_fn: "tf.math.asinh" boundaries: [1, 5] embedding_dim: 4', "price", [0, 2, 2]),
        (
            f'{RAW} normalizer_fn: "lambda x: tf.math.log1p(tf.cast(x, tf.float32))"',
            "price",
            np.log1p([1, 100, 10000]),
        ),
        (f'{RAW} normalizer_fn: "lambda x: tf.cast(x / 8, tf.int32)"', "price", [0, 12, 1250]),
        (f'{RAW} normalizer_fn: "lambda x: 3"', "price", [3, 3, 3]),
        (f'{EXPRESSION} expression: "tf.where(price>5,1.0,0.0)"', "e", [0, 1, 1]),
    ],
)
def test_features(tmp_path, feature, name, expected):
    np.testing.assert_allclose(
        np.ravel(read(write(tmp_path, "0,1 1,100 0,10000", feature), name)), expected, 1e-6
    )


@pytest.mark.parametrize(
    ("label", "cells", "expected"),
    [
        ('input_type: DOUBLE user_define_fn: "tf.math.log1p"', "0 9", np.log1p(np.float32([0, 9]))),
        ('input_type: DOUBLE user_define_fn: "lambda x: x > 0.1"', "0.1 0.100000001", np.array([0, 1])),
        ('input_type: INT64 user_define_fn: "lambda x: x // 2"', "-3 9", np.array([-2, 4])),
        (
            'input_type: INT64 user_define_fn: "lambda x: np.where(x < 5, 0, 1)" '
            "user_define_fn_res_type: FLOAT",
            "4 5",
            np.float32([0, 1]),
        ),
        ('user_define_fn: "lambda x: tf.strings.to_number(x) / 2"', "1 0.5", np.float32([0.5, 0.25])),
        ("user_define_fn: \"lambda x: tf.cast(tf.equal(x, '点'), tf.int32)\"", "点 view", np.array([1, 0])),
        ("user_define_fn: \"lambda x: tf.where('no' != x, 1.0, 0.0)\"", "no yes", np.float32([0, 1])),
    ],
)
def test_a_label_passes_through_its_function(tmp_path, cli, label, cells, expected):
    files = write(tmp_path, " ".join(f"{cell},1" for cell in cells.split()), label=label)
    assert cli("read", *files, "--out", tmp_path / "out", "--strict").status == 0
    for [batch] in (ctrprep.read_batches(*files), ctrprep.open_day(tmp_path / "out").batches(8)):
        assert batch["y"].values.dtype == expected.dtype
        np.testing.assert_allclose(batch["y"].values[:, 0], expected, 1e-6)


def test_a_computed_label_is_judged_by_its_result(tmp_path, cli):
    label = 'input_type: FLOAT user_define_fn: "lambda x: tf.sqrt(x - 4)"'
    files = write(tmp_path, "4,1 5,1 8,1 3,1 ,1", label=label, rest=CLASSIFIER % "")
    findings = cli("check", *files, "--json").json["findings"]
    shown = {
        (each["code"], at["line"], at["value"]) for each in findings for at in each["examples"] if at["line"]
    }
    assert shown == {
        ("bad_label", 3, "computed as 2.0"),
        ("bad_label", 4, "computed as nan"),
        ("missing_label", 5, ""),
    }


@pytest.mark.parametrize("layout", ["", 'input_type: RTPInput rtp_separator: "," selected_cols: "0,1"'])
def test_derived_labels_see_the_labels_before_them(tmp_path, cli, layout):
    derived = """
        extra_label_func { label_name: "long" label_func: "lambda d: tf.cast(d['y'] >= 10, tf.int32)" }
        extra_label_func { label_name: "kept" label_func: "lambda d: d['y'] * d['long']" }"""
    label, model = 'input_type: INT32 user_define_fn: "lambda x: x * 2"', CLASSIFIER % 'label_name: "long"'
    files = write(tmp_path, "4,1 5,1 7,1 0,1", label=label, data=derived + layout, rest=model)
    manifest = cli("read", *files, "--out", tmp_path / "out", "--keep", "y", "--json").json
    assert manifest["label_rates"] == {"long": 0.5}
    rows = rows_of(ctrprep.open_day(tmp_path / "out").batches(8))
    assert [row["y.raw"] + row["y"] + row["long"] + row["kept"] for row in rows] == [
        [4, 8, 0, 0],
        [5, 10, 1, 10],
        [7, 14, 1, 14],
        [0, 0, 0, 0],
    ]


NOT_UNDERSTOOD = {
    "price": {"feature": f'{RAW} normalizer_fn: "my.code"'},
    "e": {"feature": f'{EXPRESSION} expression: "tf.cumsum(price)"'},
    "y": {"label": 'user_define_fn: "abs" user_define_fn_path: "my/code.py"'},
    "n": {"data": 'extra_label_func { label_name: "n" label_func: "my.code" }'},
}


@pytest.mark.parametrize("name", NOT_UNDERSTOOD)
def test_code_that_is_not_understood_stops_whatever_would_use_it(tmp_path, cli, name):
    config, data = write(tmp_path, "0,1 1,2", **NOT_UNDERSTOOD[name])
    job = tmp_path / "job.yaml"
    job.write_text(json.dumps({"schema": "a.config", "data": "a.csv", "output": "out"}))
    for command in (
        ("check", config, data),
        ("pre_check", "--pipeline_config_path", config, "--data_input_path", data),
        ("read", config, data, "--out", tmp_path / "out"),
        ("score", tmp_path / "model", config, data, "--out", tmp_path / "out.csv"),
        ("run", job, "--day", DAY),
        ("backfill", job, "--from", DAY, "--to", DAY),
    ):
        outcome = cli(*command)
        assert (outcome.status, f"of {name!r} cannot be computed" in outcome.err) == (2, True), command
    with pytest.raises(ConfigError, match=repr(name)):
        ctrprep.read_batches(config, data)
    assert not (tmp_path / "out").exists()

    shown = cli("config", config)
    assert (shown.status, "config_code_not_run" in shown.out, "RawFeature" in shown.out) == (
        0,
        True,
        name != "e",
    )
    assert load_for_listing(config).layout.separator == ","


def test_own_functions_get_what_easyrec_would_give_them(tmp_path):
    files = write(
        tmp_path,
        "click,1 view,4 ,9",
        f'{RAW} max_val: 2 normalizer_fn: "my.scale" }} feature_configs {{ '
        'feature_name: "e" input_names: "price" feature_type: ExprFeature expression: "g(price)"',
        label='user_define_fn: "remap" user_define_fn_path: "a.py" user_define_fn_res_type: INT64',
        data='extra_label_func { label_name: "n" label_func: "my.other" }',
    )
    functions = {
        "my.scale": lambda x: np.negative(x, out=x),
        "g(price)": lambda inputs: np.sqrt(inputs["price"]),
        "remap": np.vectorize({b"click": 1, b"view": 0}.__getitem__),
        "my.other": lambda labels: 3 - labels["y"],
    }
    columns = [read(files, name, functions, skip_bad_rows=True) for name in ("price", "e", "y", "n")]
    assert columns == [[[-0.5], [-2]], [[1], [2]], [[1], [0]], [[2], [3]]]


def test_functions_of_one_name_in_two_files_are_told_apart(tmp_path):
    other = 'label_fields: "z" input_fields { input_name: "z" input_type: INT32 %s }'
    named = 'user_define_fn: "f" user_define_fn_path: "%s.py"'
    files = write(tmp_path, "1,0,1", label=f"input_type: INT32 {named % 'a'}", data=other % (named % "b"))
    functions = {"a.py:f": np.negative, "b.py:f": np.positive}
    assert [read(files, name, functions) for name in "yz"] == [[[-1]], [[1]]]


@pytest.mark.parametrize(
    ("source", "named", "message"),
    [
        ("def scale(x): return x * 2", "my.code: fns.py:scale", None),
        ("def scale(x): return x * 2", "my.code: fns.py:scales", "Did you mean 'scale'?"),
        ("def scale(x): return x * 2", "my.cod: fns.py:scale", "Did you mean 'my.code'?"),
        ("def scale(x): return x * 2", "my.code: scale", "names no function"),
        ("def scale(x): return x * 2", "my.code: other.py:scale", "no such file"),
        ("def scale(x) return x", "my.code: fns.py:scale", "SyntaxError"),
        ("def scale(x): return x.lower()", "my.code: fns.py:scale", "'price' failed with AttributeError"),
        ("def scale(x): return x.sum()", "my.code: fns.py:scale", "of the shape (2,)"),
        ("def scale(x): return x.astype(str)", "my.code: fns.py:scale", "must give numbers"),
        ("def scale(x): return x - x.mean()", "my.code: fns.py:scale", "when it is alone"),
    ],
)
def test_a_file_of_functions(tmp_path, cli, source, named, message):
    files = write(tmp_path, "0,1 1,2", **NOT_UNDERSTOOD["price"])
    (tmp_path / "fns.py").write_text(source)
    (tmp_path / "functions.yaml").write_text(named)
    for command in (("check",), ("read", "--out", tmp_path / "out")):
        outcome = cli(*command, *files, "--functions", tmp_path / "functions.yaml")
        assert (outcome.status, (message or "") in outcome.err) == (2 if message else 0, True), outcome.err
    if not message:
        assert [row["price"] for row in rows_of(ctrprep.open_day(tmp_path / "out").batches(8))] == [[2], [4]]


def test_the_hint_is_a_line_to_paste(tmp_path):
    config, _ = write(tmp_path, "0,1", f"{RAW} normalizer_fn: \"lambda x: f(x, 'a: #')\"")
    with pytest.raises(ConfigError) as refusal:
        load_config(config)
    line = refusal.value.hint.partition("--functions, as ")[2]
    (tmp_path / "fns.py").write_text("from numpy import sqrt")
    (tmp_path / "functions.yaml").write_text(line.replace("FILE.py:NAME", "fns.py:sqrt"))
    assert load_config(config, tmp_path / "functions.yaml").findings == ()
