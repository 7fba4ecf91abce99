"""The same rows, and the same faults in them, mean the same in every format."""

from itertools import product

import pytest

from tests.support.formats import LAYOUTS, ROWS_PER_RECORD, make_rows, schema_of, write_rows
from tests.support.scanning import scan_files

FORMATS = list(LAYOUTS)
TYPED = {"tfrecord", "batch_tfrecord", "parquet"}

# What row 13 holds, the code and column of the finding, and whether the row is rejected.
FAULTS = {
    "text for a float": ({"price": "abc"}, "bad_number", "price", True),
    "text for an integer": ({"count": "12x"}, "bad_number", "count", True),
    "fraction for an integer": ({"count": 2.5}, "not_integer", "count", True),
    "nan": ({"price": float("nan")}, "not_finite", "price", True),
    "infinity": ({"weight": float("inf")}, "not_finite", "weight", True),
    "null marker": ({"price": "\\N"}, "null_marker", "price", False),
    "out of range": ({"price": 12.5}, "value_out_of_range", "price", False),
    "label 7": ({"label": 7}, "bad_label", "label", True),
    "no label": ({"label": None}, "missing_label", "label", True),
    "negative weight": ({"weight": -1.0}, "negative_weight", "weight", True),
    "no weight": ({"weight": None}, "empty_weight", "weight", False),
    "text for an id": ({"category": "x"}, "bad_number", "category", True),
    "id beyond buckets": ({"category": "10"}, "id_out_of_range", "category", False),
    "tag without weight": ({"tags": "a:1|b"}, "bad_pair", "tags", True),
    "tag pairs that cancel": ({"tags": "a:1:2|b"}, "bad_pair", "tags", True),
    "hole in a vector": ({"vector": "1||3"}, "vector_hole", "vector", True),
    "long vector": ({"vector": "1|2|3|4"}, "vector_too_long", "vector", True),
    "short vector": ({"vector": "1|2"}, "vector_too_short", "vector", False),
    "misaligned": ({"items": "a|b", "brands": "a"}, "misaligned_sequences", "brands", True),
}


def scan_rows(tmp_path, file_format, rows, **options):
    return scan_files(
        schema_of(file_format), write_rows(tmp_path / file_format, file_format, rows), **options
    )


@pytest.mark.parametrize("file_format", FORMATS[1:])
def test_clean_rows_give_the_same_batches(tmp_path, file_format):
    rows = make_rows(50)
    scan = scan_rows(tmp_path, file_format, rows)
    assert (len(scan.rows), scan.faults) == (50, set())
    assert scan.rows == scan_rows(tmp_path, "csv", rows).rows


# RTPInput is defined to cut the fraction off an integer.
@pytest.mark.parametrize(
    ("file_format", "fault"),
    [pair for pair in product(FORMATS, FAULTS) if pair != ("rtp", "fraction for an integer")],
)
def test_a_fault_is_located_and_has_the_same_effect(tmp_path, file_format, fault):
    change, code, column, is_rejected = FAULTS[fault]
    rows = make_rows(20)
    rows[12] |= change
    scan = scan_rows(tmp_path, file_format, rows)
    line = 12 // ROWS_PER_RECORD + 1 if file_format == "batch_tfrecord" else 13
    assert scan.located == {(line, code, column)}
    assert [line for _, line, _ in scan.rejected] == [line] * is_rejected
    assert (scan.row_counts[file_format], len(scan.rows)) == (20, 20 - is_rejected)
    assert scan.rows == scan_rows(tmp_path, "csv", rows).rows


@pytest.mark.parametrize("file_format", FORMATS)
def test_nothing_depends_on_blocks_splits_or_threads(tmp_path, file_format):
    options = {"row_group_size": 7} if file_format == "parquet" else {}
    for seed, count in enumerate([60, 1, 0, 25]):
        rows = make_rows(count, seed)
        for row, (change, *_) in zip(rows[::3], FAULTS.values(), strict=False):
            row |= change
        write_rows(tmp_path / str(seed), file_format, rows, **options)
    schema = schema_of(file_format)
    expected = scan_files(schema, tmp_path)
    assert dict(expected.row_counts) == {"0": 60, "1": 1, "2": 0, "3": 25}
    assert len(expected.rows) + len(expected.rejected) == 86
    assert scan_files(schema, tmp_path, together=True) == expected
    assert scan_files(schema, tmp_path, together=True, block_bytes=2500, threads=2) == expected
    assert scan_files(schema, tmp_path, block_bytes=1) == expected
    assert scan_files(schema, tmp_path, split_bytes=700) == expected


@pytest.mark.parametrize("file_format", ["csv", "rtp"])
def test_a_line_with_too_few_fields_is_rejected(tmp_path, file_format):
    path = write_rows(tmp_path / "rows", file_format, make_rows(20))
    lines = path.read_bytes().splitlines(keepends=True)
    lines[12] = lines[12][:20] + b"\n"
    path.write_bytes(b"".join(lines))
    scan = scan_files(schema_of(file_format), path, split_bytes=300)
    assert scan.located == {(13, "field_count", None)}


@pytest.mark.parametrize("file_format", sorted(TYPED))
def test_a_file_of_another_format_is_blocked_once(tmp_path, file_format):
    as_typed = scan_files(schema_of(file_format), write_rows(tmp_path / "a", "csv", make_rows(20)))
    as_text = scan_files(schema_of("csv"), write_rows(tmp_path / "b", file_format, make_rows(20)))
    assert [code for _, code, _ in as_typed.located] == [f"not_{file_format.removeprefix('batch_')}"]
    assert as_text.located == {(None, "wrong_file_format", None)}
