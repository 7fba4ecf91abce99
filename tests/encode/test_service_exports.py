"""Each `input_type` reads cells as EasyRec's reader of that name does."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ctrprep
from ctrprep.config.load import inspect_config
from tests.support.configs import located
from tests.support.scanning import scan_files

BUCKETS = 1_000_003


@pytest.fixture(scope="module")
def hashed():
    import tensorflow as tf

    return lambda *words: tf.strings.to_hash_bucket_fast(words, BUCKETS).numpy().tolist()


def write(folder, data, word="", number='default_val: "7"'):
    (folder / "a.config").write_text(
        f"""data_config {{ {data}
          label_fields: "y"
          input_fields {{ input_name: "y" input_type: INT32 }}
          input_fields {{ input_name: "word" {word} }}
          input_fields {{ input_name: "number" input_type: INT64 {number} }}
        }}
        feature_configs {{ input_names: "word" hash_bucket_size: {BUCKETS} }}
        feature_configs {{ input_names: "number" num_buckets: 100 }}"""
    )
    return folder / "a.config"


def read(folder, content, data, **fields):
    """Each row's ids of the word and of the number. No row may have a fault."""
    if isinstance(content, str):
        (folder / "data").write_text(content)
    else:
        pq.write_table(pa.table({"y": [1] * len(content["word"]), **content}), folder / "data")
    scan = scan_files(ctrprep.load_schema(write(folder, data, **fields)), folder / "data", strict=True)
    assert not scan.faults
    return [(row["word"], row["number"]) for row in scan.rows]


def test_kafka_takes_quotes_as_characters_and_fills_defaults(tmp_path, hashed):
    rows = read(tmp_path, '1,5" nail,\n0,"x",3\n0,,3\n', "input_type: KafkaInput", word='default_val: "d"')
    assert rows == [(hashed('5" nail'), [7]), (hashed('"x"'), [3]), (hashed("d"), [3])]


def test_datahub_takes_quotes_as_characters_and_fills_no_defaults(tmp_path, hashed):
    rows = read(tmp_path, '0,"x",3\n0,,3\n', "input_type: DataHubInput", word='default_val: "d"')
    assert rows == [(hashed('"x"'), [3]), ([], [3])]


@pytest.mark.parametrize("default", ["", "d"])
@pytest.mark.parametrize(
    ("input_type", "content"),
    [
        ("OdpsInputV3", '1,NULL,NULL\n1,null,3\n1,"NULLS",3\n'),
        ("HiveParquetInput", {"word": ["NULL", "null", "NULLS"], "number": ["NULL", "3", "3"]}),
        ("HiveParquetInput", {"word": ["NULL", "null", "NULLS"], "number": [float("nan"), 3, 3]}),
    ],
)
def test_the_text_null_is_an_empty_cell(tmp_path, hashed, input_type, content, default):
    rows = read(tmp_path, content, f"input_type: {input_type}", word=f'default_val: "{default}"')
    assert rows == [(hashed(default) if default else [], [7]), (hashed("null"), [3]), (hashed("NULLS"), [3])]


@pytest.mark.parametrize("input_type", ["CSVInput", "HiveInput", "OdpsInputV2"])
def test_elsewhere_null_is_a_word(tmp_path, hashed, input_type):
    assert read(tmp_path, "1,NULL,3\n", f"input_type: {input_type}") == [(hashed("NULL"), [3])]


@pytest.mark.parametrize("input_type", ["OdpsRTPInput", "HiveRTPInput"])
@pytest.mark.parametrize(
    ("selected", "line"),
    [
        ("y,features", "1;a,3"),
        ("", "1;a,3"),
        ("y, word,features", "1;a;3"),
        ("y,word,day,features", "1;a;20261224;3"),
    ],
)
def test_every_selected_column_but_the_last_is_an_outer_one(tmp_path, hashed, input_type, selected, line):
    rows = read(tmp_path, f"{line}\n", f'input_type: {input_type} selected_cols: "{selected}"')
    assert rows == [(hashed("a"), [3])]


def test_only_hive_quotes_its_outer_columns(tmp_path, hashed):
    data = 'selected_cols: "y,word,features" input_type: '
    assert read(tmp_path, '1;"a;""b";"3"\n', f"{data} HiveRTPInput") == [(hashed('a;"b'), [3])]
    assert read(tmp_path, '1;"a";3\n', f"{data} OdpsRTPInput") == [(hashed('"a"'), [3])]


@pytest.mark.parametrize(
    "data",
    ['input_type: OdpsRTPInput selected_cols: "word,features"', 'input_type: KafkaInput separator: "||"'],
)
def test_a_layout_that_the_reader_could_not_use_is_an_error(tmp_path, data):
    assert located(inspect_config(write(tmp_path, data))) == [("config_invalid_setting", 1)]


def test_ignore_val_gives_no_id(tmp_path, hashed):
    fields = {"word": 'ignore_val: "-"', "number": 'ignore_val: "9" default_val: "9"'}
    data = "input_type: ParquetInputV3"
    rows = read(tmp_path, {"word": ["-", "a", None], "number": [3, 9, None]}, data, **fields)
    assert rows == [([], [3]), (hashed("a"), []), ([], [])]
    rows = read(tmp_path, {"word": [["a", "-"], None], "number": [[9, 3, 9], [9]]}, data, **fields)
    assert rows == [(hashed("a"), [3]), ([], [])]
    assert read(tmp_path, {"word": ["a"], "number": [0]}, data, number='ignore_val: "0"') == [
        (hashed("a"), [0])
    ]
