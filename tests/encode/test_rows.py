"""Numeric fields, labels and weights, and what a block says about its rows."""

import gc
import weakref

import numpy as np
import pytest

from ctrprep.columns.block import ReadOptions
from ctrprep.columns.text import Text
from ctrprep.config.schema import Field, FieldType, Label, LabelKind, Layout
from ctrprep.errors import UsageError
from ctrprep.features.inputs import InputRows, Values
from ctrprep.features.rows import RowEncoder
from tests.support.text_blocks import (
    chunk_of,
    faults_of,
    feature,
    parse,
    parse_cells,
    parser_of,
    rows_of,
    schema_of,
)

COUNT = Field("a", FieldType.INT32, "5")


def test_a_numeric_field_is_checked_even_if_no_feature_uses_it():
    cells = ["007", " 7 ", "", "\\N", "3.0", "3.5", "2147483648", "nan", "x"]
    block = parse_cells(schema_of([COUNT]), *cells, raw_columns=("a",))
    assert block.raw["a"].tolist() == [7, 7, 5, 5, 3]
    assert block.raw["a"].dtype == np.int32
    assert block.empty_cells == {"y": 0, "a": 2}
    assert [(fault.rule.code, fault.lines.tolist(), fault.values) for fault in block.faults] == [
        ("null_marker", [3], ("\\N",)),
        ("loose_integer", [4], ("3.0",)),
        ("not_integer", [5], ("3.5",)),
        ("integer_overflow", [6], ("2147483648",)),
        ("not_finite", [7], ("nan",)),
        ("bad_number", [8], ("x",)),
    ]


def test_strict_rejects_untidy_rows_but_not_those_that_training_takes():
    schema = schema_of([COUNT], feature("ID", num_buckets=6))
    block = parse(schema, "0,3.0\n\n0,NULL\n0,9\n", strict=True)
    assert (block.rejected_lines.tolist(), len(block.batch)) == ([0, 2], 1)


def test_a_rejected_row_keeps_every_error_and_no_warning():
    block = parse(schema_of([COUNT, Field("b", FieldType.FLOAT)]), "7,3.0,x\r\n1,3.0,1\r\n")
    assert faults_of(block) == {
        ("bad_label", "y"): [0],
        ("bad_number", "b"): [0],
        ("loose_integer", "a"): [1],
    }
    assert block.rejected_text.to_list() == [b"7,3.0,x"]


def test_features_that_share_a_field_report_its_fault_once():
    schema = schema_of(["a"], feature("RAW"), feature("RAW", name="g", boundaries=(1,)))
    (fault,) = parse_cells(schema, *"uvwxyz").faults
    assert (fault.lines.tolist(), fault.values) == (list(range(6)), tuple("uvwxy"))


def test_in_a_long_cell_the_offending_piece_is_shown():
    (fault,) = parse_cells(schema_of(["a"], feature("TAG", num_buckets=5)), "1|" * 100 + "oops").faults
    assert fault.values == ("oops",)


@pytest.mark.parametrize(
    ("field", "label", "good", "faults"),
    [
        (Field("y", FieldType.INT32), Label("y"), {"1": [1]}, {"7": "bad_label", "-1": "bad_label"}),
        (Field("y", FieldType.FLOAT), Label("y"), {"1.0": [1]}, {"0.5": "bad_label", "\\N": "missing_label"}),
        (
            Field("y"),
            Label("y", LabelKind.REAL),
            {"-2.5": [-2.5]},
            {"": "missing_label", "inf": "not_finite"},
        ),
        (Field("y"), Label("y", LabelKind.CLASS, 3), {"2": [2]}, {"3": "bad_label", "1.5": "bad_label"}),
        (Field("y", FieldType.INT64), Label("y", LabelKind.CLASS), {"900": [900]}, {"-1": "bad_label"}),
        (
            Field("y"),
            Label("y", dim=2, separator="|"),
            {"0|1": [0, 1]},
            {"1": "label_width", "1|2": "bad_label"},
        ),
    ],
)
def test_labels(field, label, good, faults):
    block = parse(
        schema_of([field, "a"], labels=[label]), "".join(f"{cell},x\n" for cell in [*faults, *good])
    )
    assert rows_of(block.batch["y"]) == list(good.values())
    assert block.batch["y"].values.dtype == (np.int64 if "INT" in field.type else np.float32)
    assert {line: code for (code, _), lines in faults_of(block).items() for line in lines} == dict(
        enumerate(faults.values())
    )


def test_an_empty_label_with_a_default_is_kept_with_a_warning():
    block = parse(schema_of([Field("y", FieldType.INT32, "1"), "a"]), ",x\n")
    assert (rows_of(block.batch["y"]), faults_of(block)) == ([[1]], {("default_label", "y"): [0]})


@pytest.mark.parametrize(("default", "filled"), [(None, 0), ("1", 1)])
def test_sample_weights(default, filled):
    block = parse_cells(
        schema_of([Field("a", FieldType.FLOAT, default)], sample_weight="a"), "0", "", "-1", "2.5"
    )
    assert rows_of(block.batch["a"]) == [[0], [filled], [2.5]]
    assert faults_of(block) == {("empty_weight", "a"): [1], ("negative_weight", "a"): [2]}


def test_an_unknown_raw_column_is_a_usage_error():
    with pytest.raises(UsageError, match="Did you mean 'user'"):
        parser_of(schema_of(["user"]), raw_columns=("usr",))


def test_a_block_with_faults_is_freed_without_a_garbage_collection():
    parser, chunk = parser_of(schema_of([COUNT])), chunk_of("0,x\n")
    parser(chunk_of("0,x\n"))
    data = weakref.ref(chunk.data)
    gc.disable()
    try:
        parser(chunk)
        del chunk
        assert data() is None
    finally:
        gc.enable()


def encode(schema, values, **options):
    rows = len(values.values) if values.lod is None else len(values.lod) - 1
    columns = {"y": Values(np.zeros(rows, np.int8)), "a": values}
    return RowEncoder(schema, ReadOptions(**options)).encode(InputRows(columns, rows, np.arange(rows)))


def test_typed_numbers_must_fit_their_field():
    numbers = np.array([1, 2.5, 2**31, np.nan, np.nan])
    block = encode(schema_of([COUNT], feature("RAW")), Values(numbers, missing=np.arange(5) == 4))
    assert rows_of(block.batch["f"]) == [[1], [5]]
    assert faults_of(block) == {
        ("not_integer", "a"): [1],
        ("integer_overflow", "a"): [2],
        ("not_finite", "a"): [3],
    }
    assert block.rejected_text.to_list() == [b"0\t2.5", b"0\t2147483648", b"0\tnan"]


def test_an_empty_or_missing_list_takes_the_default():
    lists = Values(np.array([1, 2, 9, 3]), np.array([0, 2, 2, 3, 4]), np.array([False, False, True, False]))
    block = encode(
        schema_of([Field("a", default="4|4")], feature("TAG", num_buckets=5)), lists, raw_columns=("a",)
    )
    assert rows_of(block.batch["f"]) == [[1, 2], [4, 4], [4, 4], [3]]
    assert block.raw["a"].to_list() == [b"1|2", b"4|4", b"4|4", b"3"]


def test_empty_items_of_a_list_are_no_tags_but_are_steps():
    schema = schema_of(
        ["a"], feature("TAG", hash_buckets=1000), feature("SEQUENCE", name="g", hash_buckets=1000)
    )
    batch = encode(schema, Values(Text.from_strings(["a", ""]), np.array([0, 2]))).batch
    assert (rows_of(batch["f"]), rows_of(batch["g"])) == ([[939]], [[939, 263]])


@pytest.mark.parametrize(
    ("input_type", "ids"), [("ParquetInput", [[3], [2], [9]]), ("ParquetInputV3", [[3], [0], []])]
)
def test_the_first_parquet_inputs_take_ids_modulo_the_buckets(input_type, ids):
    schema = schema_of([COUNT], feature("ID", num_buckets=10), layout=Layout("parquet", input_type))
    block = encode(schema, Values(np.array([3, 12, -1])))
    assert rows_of(block.batch["f"]) == ids
    assert 1 in faults_of(block)["id_out_of_range", "a"]


@pytest.mark.parametrize(("warns", "warnings"), [(True, {("value_out_of_range", "a"): [1]}), (False, {})])
def test_a_reader_that_wants_no_warnings_loses_the_same_rows(warns, warnings):
    schema = schema_of([COUNT], feature("RAW", min_value=2, max_value=6))
    block = encode(schema, Values(np.array([3, 10, 2.5])), warns=warns)
    assert rows_of(block.batch["f"]) == [[0.25], [2]]
    assert faults_of(block) == {("not_integer", "a"): [2], **warnings}
