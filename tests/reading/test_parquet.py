from decimal import Decimal
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks import criteo_data, formats
from ctrprep import fs
from ctrprep.check.split import check_split
from ctrprep.config.load import load_schema
from ctrprep.fs.remote_file import RemoteFile
from ctrprep.sources.listing import find_files
from ctrprep.sources.splits import plan_splits, whole_files
from tests.support.formats import make_rows, schema_of, write_rows
from tests.support.scanning import scan_files

SCHEMA = schema_of("parquet")
USER = UUID("123e4567-e89b-12d3-a456-4266141740ff")
SMALL = ["0.000000000000000000", "-0.000000010000000000", "-120.500000000000000000"]


def scan_with(tmp_path, **columns):
    """Three rows, with some columns replaced or, by None, left out."""
    table = pa.Table.from_pylist(make_rows(3))
    arrays = dict(zip(table.column_names, table.columns, strict=True)) | columns
    pq.write_table(pa.table({name: a for name, a in arrays.items() if a is not None}), tmp_path / "a")
    scan = scan_files(SCHEMA, tmp_path / "a")
    assert scan == scan_files(SCHEMA, tmp_path / "a", block_bytes=1)
    return scan


@pytest.mark.parametrize(
    ("name", "array", "cells"),
    [
        ("label", pa.array([True, False, True]), ["1", "0", "1"]),
        ("label", pa.array([1, 0, 1], pa.uint8()), ["1", "0", "1"]),
        ("price", pa.array(np.array([1.5, 0, 2], np.float16)), ["1.5", "0", "2"]),
        ("price", pa.array([Decimal("1.50"), None, Decimal(3)]), ["1.5", "", "3"]),
        ("count", pa.array([7, None, -3], pa.int32()), ["7", "", "-3"]),
        ("user", pa.array([7, None, 8]), ["7", "", "8"]),
        ("user", pa.array(["a", None, "a"]).dictionary_encode(), ["a", "", "a"]),
        ("user", pa.array([b"a", b"", b"c"], pa.large_binary()), ["a", "", "c"]),
        ("user", pa.array([0, 1, None], pa.date32()), ["1970-01-01", "1970-01-02", ""]),
        ("user", pa.array(["{}", None, "[1]"], pa.json_()), ["{}", "", "[1]"]),
        ("user", pa.array([None, USER.bytes, bytes(16)], pa.uuid()), ["", str(USER), str(UUID(int=0))]),
        (
            "user",
            pa.ListArray.from_arrays([0, 1, 1, 2], pa.array([USER.bytes] * 2, pa.uuid())),
            [str(USER), "", str(USER)],
        ),
        ("user", pa.array(map(Decimal, SMALL), pa.decimal128(38, 18)), SMALL),
        (
            "user",
            pa.array([Decimal(0), None, Decimal(-7)], pa.decimal256(50, 8)),
            ["0.00000000", "", "-7.00000000"],
        ),
        ("user", pa.array([Decimal(0), None, Decimal(-7)], pa.decimal128(9, 0)), ["0", "", "-7"]),
        ("price", pa.array(map(Decimal, SMALL), pa.decimal128(38, 18)), ["0", "-1e-8", "-120.5"]),
        ("user", pa.nulls(3), ["", "", ""]),
        ("category", pa.array([[1], [], None]), ["1", "", ""]),
        ("tags", pa.array([["a:1", "b:2"], None, ["c:3", None]]), ["a:1|b:2", "", "c:3|"]),
        ("vector", pa.array([[1.0, 2, 3]] * 3, pa.list_(pa.float32(), 3)), ["1|2|3"] * 3),
        ("vector", pa.array([[1.0, 2, 3], [4.0], [5.0, None, 7]]), ["1|2|3", "4", "5||7"]),
        ("vector", pa.array([[1, 2, 3], [1] * 4, None], pa.large_list(pa.int8())), ["1|2|3", "1|1|1|1", ""]),
    ],
    ids=lambda value: str(value.type) if isinstance(value, pa.Array) else "",
)
def test_a_column_of_any_type_reads_as_its_text_would(tmp_path, name, array, cells):
    scan, expected = scan_with(tmp_path, **{name: array}), scan_with(tmp_path, **{name: pa.array(cells)})
    assert scan.rows == expected.rows
    assert scan.rows
    assert {(line, column) for line, _, column in scan.located} <= {(a, b) for a, _, b in expected.located}


def test_a_missing_or_nested_column_blocks_the_file_once(tmp_path):
    scan = scan_with(tmp_path, user=None, tags=pa.array([{"a": 1}] * 3), unused=pa.array([[[1]]] * 3))
    assert (scan.rows, scan.located) == (
        [],
        {(None, "column_absent", "user"), (None, "column_unusable", "tags")},
    )


def test_a_large_file_is_shared_out_by_row_groups(tmp_path):
    path = write_rows(tmp_path / "a", "parquet", make_rows(100), row_group_size=10)
    listing = find_files(path, SCHEMA.layout)
    split_bytes = path.stat().st_size // 4 + 1
    assert len(plan_splits(SCHEMA.layout, listing.files, split_bytes)) == 4
    assert scan_files(SCHEMA, path, split_bytes=split_bytes) == scan_files(SCHEMA, path)


def test_a_url_reads_like_a_local_file(tmp_path):
    path = write_rows(tmp_path / "a", "parquet", make_rows(30), row_group_size=10)
    assert scan_files(SCHEMA, path.as_uri(), split_bytes=2000) == scan_files(SCHEMA, path)


def test_a_cut_off_file_is_blocked(tmp_path):
    path = write_rows(tmp_path / "a", "parquet", make_rows(20))
    path.write_bytes(path.read_bytes()[:-1])
    assert scan_files(SCHEMA, path, split_bytes=500).located == {(None, "parquet_cut_off", None)}


def test_a_damaged_row_group_is_located(tmp_path):
    rows = make_rows(30)
    rows[24]["label"] = 7
    path = write_rows(tmp_path / "a", "parquet", rows, row_group_size=10, write_page_checksum=True)
    chunk = pq.read_metadata(path).row_group(1).column(2)
    content = bytearray(path.read_bytes())
    content[chunk.dictionary_page_offset + chunk.total_compressed_size - 1] ^= 1
    path.write_bytes(content)
    scan = scan_files(SCHEMA, path)
    assert (len(scan.rows), scan.located) == (19, {(11, "parquet_corrupt", None), (25, "bad_label", "label")})


def repeated_rows(count=20_000):
    """So many that the strings, which repeat, are read as codes."""
    return pa.Table.from_pylist(make_rows(50)).take(np.arange(count) % 50)


@pytest.mark.parametrize(
    "users",
    [["a", None, "", "b" * 9], [None], [""], ["x" * 200, "y"], ["1.0E7", "12", "13.0"]],
    ids=["gaps", "null", "empty", "long", "mangled"],
)
def test_coded_strings_are_checked_as_plain_ones_are(tmp_path, users):
    table = repeated_rows()
    column = pa.array(users, pa.string()).take(np.arange(len(table)) % len(users))
    table, found = table.set_column(table.column_names.index("user"), "user", column), []
    for is_coded in (True, False):
        pq.write_table(table, tmp_path / "a", use_dictionary=is_coded)
        check = check_split(SCHEMA, whole_files(find_files(tmp_path / "a", SCHEMA.layout).files))
        counts = {name: sketch.counts.tolist() for name, sketch in check.sketches.items()}
        faults = [(fault.rule, fault.count, fault.sightings) for fault in check.faults]
        found.append((check.ranges[0].row_digest, check.empty_cells, counts, faults))
    assert found[0] == found[1]


def test_damage_in_a_large_row_group_is_located_as_closely_as_in_a_small_one(tmp_path):
    table = repeated_rows().append_column("noise", pa.array(np.arange(20_000)))
    table = table.drop_columns("count").rename_columns({"noise": "count"})
    pq.write_table(table, tmp_path / "a", use_dictionary=["user"], data_page_size=1, write_page_checksum=True)
    chunk = pq.read_metadata(tmp_path / "a").row_group(0).column(table.num_columns - 1)
    content = bytearray((tmp_path / "a").read_bytes())
    content[chunk.data_page_offset + chunk.total_compressed_size - 20] ^= 1
    (tmp_path / "a").write_bytes(content)
    scan = scan_files(SCHEMA, tmp_path / "a")
    assert len(scan.rows) == 2 * 8192
    assert (2 * 8192 + 1, "parquet_corrupt", None) in scan.located


def test_a_code_beyond_the_dictionary_is_damage(tmp_path):
    table = repeated_rows()
    users = pa.array(["a", "b", "c"]).take(np.arange(len(table)) % 3)
    table = table.set_column(place := table.column_names.index("user"), "user", users)
    pq.write_table(table, tmp_path / "a", compression="none")
    chunk = pq.read_metadata(tmp_path / "a").row_group(0).column(place)
    content = bytearray((tmp_path / "a").read_bytes())
    content[chunk.dictionary_page_offset + chunk.total_compressed_size - 3] = 0xFF
    (tmp_path / "a").write_bytes(content)
    assert "parquet_corrupt" in {code for _, code, _ in scan_files(SCHEMA, tmp_path / "a").located}


@pytest.mark.parametrize("form", ["parquet", "orc", "avro"])
def test_a_remote_file_is_downloaded_once_for_its_digest_and_its_rows(tmp_path, monkeypatch, form):
    formats.write(path := tmp_path / f"a.{form}", criteo_data.tables(3000))
    schema = load_schema(f"{path}.config")
    fs.write_atomically(url := f"memory://{tmp_path.name}/{path.name}", path.read_bytes())
    sizes, read = [], RemoteFile.read
    monkeypatch.setattr(RemoteFile, "read", lambda *given: sizes.append(len(got := read(*given))) or got)
    assert scan_files(schema, url) == scan_files(schema, path)
    assert 1 <= sum(sizes) / path.stat().st_size < 1.1
