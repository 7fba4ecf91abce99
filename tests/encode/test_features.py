"""What each feature type makes of a cell, and which cells it objects to."""

import numpy as np
import pytest

from ctrprep.config.formulas.expression import Expression
from ctrprep.config.schema import FeatureType, Field, FieldType
from ctrprep.features.combined import MAX_COMBINATIONS
from tests.support.text_blocks import faults_of, feature, parse_cells, rows_of, schema_of

# TensorFlow's ids among 1000 buckets.
A, B, C, NOTHING, SEVEN, ZERO = 939, 822, 872, 263, 88, 735
HASHED = {"hash_buckets": 1000}
RAW_STEPS = {"item_type": FeatureType.RAW}
REJECTED = None
LOG = Expression("log", (Expression("name", name="x"),))


def field(kind, default=None):
    return Field("a", FieldType[kind], default)


# A field, a feature, and for each cell what it gives and the codes of its faults.
ONE_INPUT = {
    "hashed text": ("a", feature("ID", **HASHED), {"a": [[A]], "": [[]], "007": [[884]], "中文": [[955]]}),
    "hashed default": (field("STRING", "b"), feature("ID", **HASHED), {"a": [[A]], "": [[B]], '""': [[B]]}),
    "hashed integer": (
        field("INT64"),
        feature("ID", **HASHED),
        {"007": [[SEVEN]], "": [[ZERO]], "-1": [[430]]},
    ),
    "hashed float": (
        field("FLOAT"),
        feature("ID", precision=2, **HASHED),
        {"1.5": [[519]], "1.499": [[519]]},
    ),
    "hashed without limit": ("a", feature("ID", hash_buckets=2**63 - 1), {"abc": [[2640714258260161385]]}),
    "vocabulary": (
        "a",
        feature("ID", vocabulary=("x", "y", "x")),
        {"x": [[0]], "y": [[1]], "": [[]], "Y": [[0], "vocabulary_miss"]},
    ),
    "vocabulary with an unknown default": (
        field("STRING", "none"),
        feature("ID", vocabulary=("x",)),
        {"": [[0]]},
    ),
    "buckets": (
        "a",
        feature("ID", num_buckets=10),
        {
            "9": [[9]],
            "-1": [[]],
            "10": [[0], "id_out_of_range"],
            "-2": [[0], "id_out_of_range"],
            "4.0": [[4], "loose_integer"],
            "": [[], "empty_number"],
            "NULL": [[], "null_marker"],
            "3000000000": [[0], "id_out_of_range", "id_beyond_int32"],
            "4.5": [REJECTED, "not_integer"],
            "shoes": [REJECTED, "bad_number"],
        },
    ),
    "buckets without limit": (
        field("INT64"),
        feature("ID", num_buckets=10, unbounded_ids=True),
        {"5000000000": [[5 * 10**9]], "-3": [[0], "id_out_of_range"]},
    ),
    "scaled number": (
        field("FLOAT"),
        feature("RAW", min_value=2, max_value=6),
        {"3": [[0.25]], "6": [[1]], "": [[-0.5]], "10": [[2], "value_out_of_range"]},
    ),
    "double beyond float32": (
        field("DOUBLE"),
        feature("RAW"),
        {"2": [[2]], "1e39": [REJECTED, "not_finite"]},
    ),
    "number in text": (
        field("STRING", "4"),
        feature("RAW"),
        {"1.5": [[1.5]], "": [[4]], "\\N": [[4], "null_marker"], "1|2": [REJECTED, "bad_number"]},
    ),
    "normalizer after scaling": (
        field("INT32"),
        feature("RAW", max_value=4, normalizer=LOG),
        {"4": [[0]], "0": [[-np.inf], "computed_not_finite"]},
    ),
    "boundaries after the normalizer": (
        field("FLOAT"),
        feature("RAW", normalizer=LOG, boundaries=(0, 1)),
        {"0.5": [[0]], "1": [[1]], "3": [[2]], "-1": [[2], "computed_not_finite"]},
    ),
    "vector": (
        "a",
        feature("RAW", dim=3),
        {
            "1|2|3": [[1, 2, 3]],
            "1|2|3|": [[1, 2, 3]],
            "1|2": [[1, 2, 0], "vector_too_short"],
            "": [[0, 0, 0], "vector_too_short"],
            "1||3": [REJECTED, "vector_hole"],
            "|2|3": [REJECTED, "vector_hole"],
            "1|2|3|4": [REJECTED, "vector_too_long"],
            "1|\\N|3": [REJECTED, "bad_number"],
            "1|inf|3": [REJECTED, "not_finite"],
        },
    ),
    "vector lined up with spaces": ("a", feature("RAW", dim=2, separator=" "), {" 1  2": [[1, 2]]}),
    "pooled vectors": (
        "a",
        feature("RAW", dim=2, step_separator=";", combiner="min"),
        {"1|5;2|3": [[1, 3]], "": [[0, 0], "vector_too_short"], "1|2;3|4|5": [REJECTED, "vector_too_long"]},
    ),
    "tags": ("a", feature("TAG", separator="|;", **HASHED), {"a;b||a|": [[A, B, A]], "": [[]], "|": [[]]}),
    "tag buckets": (
        "a",
        feature("TAG", num_buckets=5),
        {"1|4": [[1, 4]], "": [[]], "1|-1": [[1, 0], "id_out_of_range"], "1|x": [REJECTED, "bad_number"]},
    ),
    "weighted tags": (
        "a",
        feature("TAG", kv_separator=":", **HASHED),
        {
            "a:0|b:-1": [[A, B]],
            "a|b:1": [REJECTED, "bad_pair"],
            "a:1:7|8": [REJECTED, "bad_pair"],
            "a:": [REJECTED, "bad_number"],
            "a:nan": [REJECTED, "not_finite"],
        },
    ),
    "sequence": (
        "a",
        feature("SEQUENCE", separator="||", **HASHED),
        {"a||||b": [[A, NOTHING, B]], "": [[NOTHING]]},
    ),
    "sequence cut short": ("a", feature("SEQUENCE", max_steps=2, **HASHED), {"a|b|c": [[A, B]], "c": [[C]]}),
    "steps of several ids": (
        "a",
        feature("SEQUENCE", step_separator=";", max_steps=2, **HASHED),
        {"a;b||c": [[[A, B], []]], "c": [[[C]]]},
    ),
    "sequence buckets": (
        "a",
        feature("SEQUENCE", num_buckets=5),
        {"1|5": [[1, 0], "id_out_of_range"], "": [[0], "empty_number"], "1||2": [REJECTED, "bad_number"]},
    ),
    "sequence of numbers": (
        "a",
        feature("SEQUENCE", sequence_length=3, max_value=2, **RAW_STEPS),
        {"1|7": [[1, 7, 0]], "1|2|3|4": [REJECTED, "sequence_too_long"]},
    ),
    "sequence of vectors": (
        "a",
        feature("SEQUENCE", sequence_length=2, dim=2, step_separator=";", **RAW_STEPS),
        {
            "1;2|3;4": [[1, 2, 3, 4]],
            "1": [[1, 0, 0, 0], "vector_too_short"],
            "1;2;3": [REJECTED, "vector_too_long"],
        },
    ),
    "text passed through": ("a", feature("PASS_THROUGH"), {"hi": [list(b"hi")], "": [[]]}),
    "integer passed through": (field("INT64"), feature("PASS_THROUGH"), {str(2**53 + 1): [[2**53 + 1]]}),
    "boolean": (
        field("BOOL", "True"),
        feature("RAW"),
        {"false": [[0]], "TRUE": [[1]], "1": [[1]], "": [[1]], "2": [REJECTED, "bad_number"]},
    ),
}
QUOTIENT = Expression("divide", (Expression("name", name="a"), Expression("name", name="b")))
TWO_INPUTS = {
    "weights in a second field": (
        feature("TAG", "a", "b", **HASHED),
        {
            "a|b,1|2": [[A, B]],
            "a|b,1": [REJECTED, "tag_weight_count"],
            "a,1|2": [REJECTED, "tag_weight_count"],
        },
    ),
    "cross": (feature("COMBO", "a", "b", **HASHED), {"a,b": [[986]], "b,a": [[100]], "a,": [[550]]}),
    "cross with the split input first": (
        feature("COMBO", "a", "b", input_separators=("", "|"), **HASHED),
        {"b,a|c": [[986, 751]], "b,": [[]]},
    ),
    "cross too large": (
        feature("COMBO", "a", "b", input_separators=("|", "|"), **HASHED),
        {
            "a,b": [[986]],
            f"{'a|' * 1000},{'b|' * (MAX_COMBINATIONS // 1000 + 1)}": [REJECTED, "too_many_combinations"],
        },
    ),
    "joined": (feature("COMBO", "a", "b", join_separator="b", **HASHED), {"a,c": [[385]], ",": [[B]]}),
    "joined after splitting": (
        feature("COMBO", "a", "b", join_separator="0", input_separators=("|", "|"), **HASHED),
        {"0|0,7": [[884, 884]], "1.5,": [[]]},
    ),
    "lookup": (
        feature("LOOKUP", "a", "b", kv_separator=":", max_matches=2, **HASHED),
        {
            "k,k:a|j:b|k:c": [[A, C]],
            "x,k:a": [[]],
            "k,": [[]],
            "k,k:a|k:b|k:c": [REJECTED, "too_many_matches"],
            "k,k:a|b": [REJECTED, "bad_pair"],
        },
    ),
    "expression": (
        feature("EXPR", "a", "b", expression=QUOTIENT),
        {"1,4": [[0.25]], "1,0": [[np.inf], "computed_not_finite"], "1,x": [REJECTED, "bad_number"]},
    ),
}
CASES = {name: (schema_of([source], encoded), cells) for name, (source, encoded, cells) in ONE_INPUT.items()}
CASES |= {name: (schema_of(["a", "b"], encoded), cells) for name, (encoded, cells) in TWO_INPUTS.items()}


@pytest.mark.parametrize(("schema", "cells"), CASES.values(), ids=CASES)
def test_cells_give_these_values_and_faults_together_and_alone(schema, cells):
    for chosen in [list(cells), *([cell] for cell in cells), []]:
        block = parse_cells(schema, *chosen)
        outcomes = [cells[cell] for cell in chosen]
        assert rows_of(block.batch["f"]) == [values for values, *_ in outcomes if values is not REJECTED]
        found = {(line, code) for (code, _), lines in faults_of(block).items() for line in lines}
        assert found == {(line, code) for line, (_, *codes) in enumerate(outcomes) for code in codes}
        assert faults_of(parse_cells(schema, *chosen, faults_only=True)) == faults_of(block)


@pytest.mark.parametrize(("schema", "cells"), CASES.values(), ids=CASES)
def test_the_form_of_a_column_does_not_depend_on_its_rows(schema, cells):
    def form(*chosen):
        column = parse_cells(schema, *chosen).batch["f"]
        parts = column.values, column.lod, column.weights, column.inner_lod
        return [None if part is None else (part.dtype, part.shape[1:]) for part in parts]

    assert all(form(cell) == form() for cell in cells)


def test_weights_stay_with_their_tags_when_a_row_is_rejected():
    schema = schema_of(["a"], feature("TAG", kv_separator=":", **HASHED))
    column = parse_cells(schema, "a:1|b:2", "a:3|b", "c:4").batch["f"]
    assert (rows_of(column), rows_of(column, "weights")) == ([[A, B], [C]], [[1, 2], [4]])


def test_an_embedded_sequence_of_vectors_has_its_values_as_weights():
    steps = feature("SEQUENCE", sequence_length=3, dim=2, step_separator=";", embedding_dim=4, **RAW_STEPS)
    column = parse_cells(schema_of(["a"], steps), "1;2|3;4").batch["f"]
    assert rows_of(column, "weights") == [[[1, 2], [3, 4], [0, 0]]]
    assert rows_of(column) == [[[0, 0], [1, 1], [0, 0]]]


def test_further_inputs_are_passed_through_under_numbered_names():
    schema = schema_of([field("FLOAT"), Field("b", FieldType.INT32)], feature("PASS_THROUGH", "a", "b"))
    batch = parse_cells(schema, "1.5,2").batch
    assert (rows_of(batch["f"]), rows_of(batch["f_1"])) == ([[1.5]], [[2]])


def test_sequences_are_aligned_in_each_row_and_before_they_are_cut():
    items = feature("SEQUENCE", "a", name="items", max_steps=1, **HASHED)
    shops = feature("SEQUENCE", "b", name="shops", step_separator=";", **HASHED)
    schema = schema_of(["a", "b"], items, shops, aligned_sequences=(("items", "shops"),))
    block = parse_cells(schema, "a|b,a;b|c", "a|b|c,a|b", "a|b,a|b|c", ",")
    assert faults_of(block) == {("misaligned_sequences", "b"): [1, 2]}
    assert len(block.batch) == 2
