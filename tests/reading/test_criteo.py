from dataclasses import replace

import numpy as np
import pytest

from ctrprep.config.schema import Feature, FeatureType, Field, FieldType, Label, Layout, Schema
from ctrprep.sources.listing import find_files
from tests.support.scanning import scan_files

DENSE, CATEGORIES = [f"f{n}" for n in range(1, 14)], [f"c{n}" for n in range(1, 27)]
SCHEMA = Schema(
    Layout("criteo_binary"),
    (Label("label"),),
    (
        Field("label", FieldType.INT32),
        *(Field(name, FieldType.FLOAT) for name in DENSE),
        *(Field(name, FieldType.INT64) for name in CATEGORIES),
    ),
    (
        *(Feature(name, FeatureType.RAW, (name,)) for name in DENSE),
        *(Feature(name, FeatureType.ID, (name,), num_buckets=1000) for name in CATEGORIES),
    ),
)


def make_tables(rows, seed=0):
    random = np.random.default_rng(seed)
    return {
        "label": random.integers(0, 2, (rows, 1), np.int32),
        "dense": random.random((rows, 13), np.float32),
        "category": random.integers(0, 1000, (rows, 26), np.int32),
    }


def write_part(folder, name, tables):
    for kind, table in tables.items():
        path = folder / name.format(kind)
        path.parent.mkdir(exist_ok=True)
        table.tofile(path)


def test_rows_and_faults_are_those_of_the_same_csv(tmp_path):
    tables = make_tables(30)
    tables["label"][3], tables["dense"][7, 1], tables["category"][9, 25] = 7, np.nan, 1000
    write_part(tmp_path, "bin/0_{}.bin", tables)
    np.savetxt(tmp_path / "a.csv", np.hstack(list(tables.values())), "%.9g", ",")
    expected = scan_files(replace(SCHEMA, layout=Layout("csv")), tmp_path / "a.csv")
    scan = scan_files(SCHEMA, tmp_path / "bin")
    assert (scan.rows, scan.located) == (expected.rows, expected.located)
    assert {(line, column) for line, _, column in scan.located} == {(4, "label"), (8, "f2"), (10, "c26")}
    assert scan == scan_files(SCHEMA, tmp_path / "bin", split_bytes=700, block_bytes=400, threads=2)


@pytest.mark.parametrize("name", ["train_{part}_{{}}.bin", "{{}}/part-{part}"])
def test_parts_pair_up_in_sorted_order(tmp_path, name):
    parts = [make_tables(5, seed) for seed in range(2)]
    for number, tables in enumerate(parts):
        write_part(tmp_path, name.format(part=number), tables)
    rows = scan_files(SCHEMA, tmp_path, together=True).rows
    assert [row["c1"] for row in rows] == np.vstack([tables["category"][:, :1] for tables in parts]).tolist()


def test_three_files_of_any_name_are_told_apart_by_size(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    write_part(folder, "{}.bin", dict(zip("yzx", make_tables(5).values(), strict=True)))
    assert len(scan_files(SCHEMA, folder).rows) == 5


def test_an_incomplete_part_is_blocked(tmp_path):
    write_part(tmp_path, "0_{}.bin", make_tables(5) | {"dense": make_tables(4)["dense"]})
    assert scan_files(SCHEMA, tmp_path).located == {(None, "criteo_sizes_disagree", None)}
    (tmp_path / "0_dense.bin").unlink()
    assert [finding.code for finding in find_files(tmp_path, SCHEMA.layout).findings] == ["criteo_unpaired"]


def test_a_field_that_the_format_lacks_is_named(tmp_path):
    write_part(tmp_path, "0_{}.bin", make_tables(5))
    schema = replace(
        SCHEMA, fields=(*SCHEMA.fields, Field("weight", FieldType.FLOAT)), sample_weight="weight"
    )
    assert scan_files(schema, tmp_path).located == {(None, "column_absent", "weight")}
