import gzip

import numpy as np
import pytest

import ctrprep
from tests.support.formats import make_rows, schema_of, write_rows
from tests.support.scanning import rows_of, scan_files

SCHEMA = schema_of("csv")


@pytest.fixture
def faulty(tmp_path):
    rows = make_rows(20)
    rows[12]["price"], rows[15]["label"] = "abc", 7
    return write_rows(tmp_path / "faulty.csv", "csv", rows)


@pytest.mark.parametrize("threads", [1, 2])
def test_batches_origin_files_in_order_with_int64_ids(tmp_path, threads):
    paths = [write_rows(tmp_path / name, "csv", make_rows(10, seed)) for seed, name in enumerate("ba")]
    batches = list(ctrprep.read_batches(SCHEMA, paths, batch_size=8, threads=threads))
    assert list(map(len, batches)) == [8, 8, 4]
    assert rows_of(batches) == scan_files(SCHEMA, paths).rows
    for batch in batches:
        assert (
            batch["user"].values.dtype == batch["user"].lod.dtype == batch["label"].values.dtype == np.int64
        )
        assert batch["vector"].values.dtype == batch["tags"].weights.dtype == np.float32
        assert (batch["vector"].values.shape, batch["vector"].lod) == ((len(batch), 3), None)


def test_a_bad_row_raises_with_its_place(faulty):
    with pytest.raises(ctrprep.DataError, match=r"faulty\.csv:13: .*'abc'") as raised:
        list(ctrprep.read_batches(SCHEMA, faulty))
    assert (raised.value.file, raised.value.line, raised.value.column) == (str(faulty), 13, "price")


def test_bad_rows_can_be_skipped_and_counted(faulty):
    batches = ctrprep.read_batches(SCHEMA, faulty, skip_bad_rows=True)
    assert sum(map(len, batches)) == 18
    assert (batches.skipped.count, batches.skipped.by_code) == (2, {"bad_number": 1, "bad_label": 1})


def test_rows_that_were_kept_with_a_warning_are_counted(tmp_path):
    rows = [row | {"category": "10"} for row in make_rows(3)]
    batches = ctrprep.read_batches(SCHEMA, write_rows(tmp_path / "a", "csv", rows))
    assert next(batches)["category"].values.tolist() == [0, 0, 0]
    assert batches.warnings == {("id_out_of_range", "category"): 3}


def test_a_bad_file_raises_even_when_rows_are_skipped(faulty):
    faulty.write_bytes(gzip.compress(faulty.read_bytes())[:-8])
    with pytest.raises(ctrprep.DataError, match="ends in the middle"):
        list(ctrprep.read_batches(SCHEMA, faulty, skip_bad_rows=True))


def test_raw_columns_can_be_kept(tmp_path):
    rows = make_rows(5)
    (batch,) = ctrprep.read_batches(SCHEMA, write_rows(tmp_path / "a", "csv", rows), keep=["user", "count"])
    assert batch["user.raw"].values.tolist() == [[(row["user"] or "").encode()] for row in rows]
    assert batch["count.raw"].values.tolist() == [[row["count"]] for row in rows]


def test_mistakes_are_reported_before_the_first_batch(faulty):
    with pytest.raises(ctrprep.DataError, match=r"nope\.csv"):
        ctrprep.read_batches(SCHEMA, [faulty, "nope.csv"])
    with pytest.raises(ctrprep.UsageError, match="Did you mean 'user'"):
        ctrprep.read_batches(SCHEMA, faulty, keep="usr")
    with pytest.raises(ctrprep.UsageError, match="batch_size"):
        ctrprep.read_batches(SCHEMA, faulty, batch_size=0)
