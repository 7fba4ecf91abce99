from dataclasses import replace

import numpy as np
import pytest

from ctrprep.columns.text import Text
from ctrprep.config.schema import FieldType
from ctrprep.formats.tfrecord import frames as tfrecord_frames
from ctrprep.formats.tfrecord.examples import BYTES, FLOAT, INT64, ExampleParser
from tests.support.formats import (
    FIELDS,
    example,
    make_rows,
    schema_of,
    sequence_example,
    write_records,
    write_rows,
)
from tests.support.scanning import scan_files

SCHEMA, BATCHED = schema_of("tfrecord"), schema_of("batch_tfrecord")
ROWS = make_rows(6)


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


def columns_of(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


@pytest.mark.parametrize("compression", ["GZIP", "ZLIB"])
def test_compression_is_told_from_content(tmp_path, compression):
    plain = scan_files(SCHEMA, write_rows(tmp_path / "a", "tfrecord", ROWS))
    packed = scan_files(SCHEMA, write_rows(tmp_path / "b", "tfrecord", ROWS, compression=compression))
    assert (packed.rows, packed.faults, packed.digests["b"]) == (plain.rows, set(), plain.digests["a"])


@pytest.mark.parametrize("length", [0x8B1F, 0x9C78], ids=["gzip", "zlib"])
def test_a_first_length_that_looks_like_compression_is_a_length(tmp_path, length):
    padding = 2**15 - len(example(ROWS[0] | {"unused": "x" * 2**15}))
    record = example(ROWS[0] | {"unused": "x" * (length + padding)})
    assert len(record) == length
    assert len(scan_files(SCHEMA, write_records(tmp_path / "a", [record])).rows) == 1


def test_any_changed_byte_fails_a_checksum(tmp_path):
    first, content = len(example(ROWS[0])) + 16, write_rows(tmp_path / "a", "tfrecord", ROWS[:2]).read_bytes()
    for position in [*range(first, first + 20), *range(len(content) - 13, len(content))]:
        (tmp_path / "a").write_bytes(
            content[:position] + bytes([content[position] ^ 4]) + content[position + 1 :]
        )
        scan = scan_files(SCHEMA, tmp_path)
        assert (len(scan.rows), scan.located) == (1, {(2, "record_checksum", None)})


@pytest.mark.parametrize(("compression", "code"), [("", "record_cut_off"), ("ZLIB", "compression_cut_off")])
def test_a_cut_off_file_is_located(tmp_path, compression, code):
    path = write_rows(tmp_path / "a", "tfrecord", ROWS, compression=compression)
    path.write_bytes(path.read_bytes()[:-20])
    scan = scan_files(SCHEMA, path)
    assert scan.located == {(len(scan.rows) + 1, code, None)}
    assert 0 < len(scan.rows) < len(ROWS)


def test_an_oversized_record_is_refused(tmp_path):
    path = write_records(tmp_path / "a", [bytes(tfrecord_frames.MAX_RECORD_BYTES + 1)], "GZIP")
    assert scan_files(SCHEMA, path).located == {(1, "record_too_long", None)}


def test_a_record_that_is_no_example_is_rejected_and_kept(tmp_path):
    records = [example(ROWS[0]), b"\xff\xff", sequence_example(columns_of(ROWS)), example(ROWS[1])[:-1]]
    scan = scan_files(SCHEMA, write_records(tmp_path / "a", records))
    codes = {(2, "record_malformed", None), (3, "record_of_other_input", None), (4, "record_malformed", None)}
    assert scan.located == codes
    assert [text for *_, text in scan.rejected] == records[1:]


def test_several_values_for_a_field_are_rejected(tmp_path):
    scan = scan_files(
        SCHEMA, write_rows(tmp_path / "a", "tfrecord", [ROWS[0] | {"user": ["a", "b"]}, ROWS[1]])
    )
    assert (len(scan.rows), scan.located) == (1, {(1, "record_value_count", "user")})


def test_a_value_of_another_kind_is_read_as_meant_unless_strict(tmp_path):
    rows = [ROWS[0] | {"price": 5, "category": 3}, ROWS[1] | {"price": "2.5"}, ROWS[2]]
    path = write_rows(tmp_path / "a", "tfrecord", rows)
    scan = scan_files(SCHEMA, path)
    assert scan.rows == scan_files(schema_of("csv"), write_rows(tmp_path / "b", "csv", rows)).rows
    places = {(1, "price"), (1, "category"), (2, "price")}
    assert scan.located == {(line, "record_value_kind", column) for line, column in places}
    assert len(scan_files(SCHEMA, path, strict=True).rejected) == 2


def test_an_absent_field_takes_its_default(tmp_path):
    schema = replace(
        SCHEMA, fields=tuple(replace(f, default="5") if f.name == "price" else f for f in FIELDS)
    )
    rows = [ROWS[0] | {"price": None}, ROWS[1] | {"price": []}]
    scan = scan_files(schema, write_rows(tmp_path / "a", "tfrecord", rows))
    assert [row["price"] for row in scan.rows] == [[0.5], [0.5]]


def test_feature_lists_of_uneven_length_reject_the_record(tmp_path):
    columns = columns_of(ROWS[:3])
    without_user = {name: values for name, values in columns.items() if name != "user"}
    records = map(sequence_example, [columns, columns | {"user": ["a", "b"]}, without_user])
    scan = scan_files(BATCHED, write_records(tmp_path / "a", records))
    assert scan.located == {(2, "record_steps_uneven", None)}
    assert (scan.row_counts["a"], len(scan.rejected)) == (9, 3)
    assert scan.rows[3:] == [row | {"user": []} for row in scan.rows[:3]]


def test_a_step_holds_input_shape_values(tmp_path):
    fields = tuple(replace(f, type=FieldType.FLOAT, shape=3) if f.name == "vector" else f for f in FIELDS)
    record = sequence_example(columns_of(ROWS[:3]) | {"vector": [[1.0, 2.0, 3.0], [1.0], [4.0, 5.0, 6.0]]})
    scan = scan_files(replace(BATCHED, fields=fields), write_records(tmp_path / "a", [record]))
    assert [row["vector"] for row in scan.rows] == [[1, 2, 3], [4, 5, 6]]
    assert scan.located == {(1, "record_value_count", "vector")}


def test_values_are_those_that_tensorflow_parses():
    import tensorflow as tf

    def entry(name, kind, content):
        return field(1, field(1, field(1, name) + field(2, field(kind, content))))

    records = [
        example({"i": [0, -1, 2**63 - 1, -(2**63), 300], "f": [1.5, -0.0, 3e38], "s": ["", "中文"], "x": 1}),
        b"",
        entry(b"i", INT64, b"\x08\x05\x08\x96\x01") + entry(b"f", FLOAT, b"\x0d\x00\x00\x80\x3f"),  # unpacked
        example({"i": 1, "s": "a"}) + example({"i": [2, 3]}),  # joined messages merge
    ]
    kinds = {"i": (INT64, tf.int64), "f": (FLOAT, tf.float32), "s": (BYTES, tf.string)}
    expected = tf.io.parse_example(records, {name: tf.io.RaggedFeature(kinds[name][1]) for name in kinds})
    parsed = ExampleParser(kinds).parse(Text.from_strings(records))
    assert not parsed.malformed.any()
    for name, (kind, _) in kinds.items():
        feature = parsed.features[name][kind]
        values = feature.values.to_list() if kind == BYTES else feature.values.tolist()
        assert values == expected[name].values.numpy().tolist()
        np.testing.assert_array_equal(feature.lod, expected[name].row_splits)
