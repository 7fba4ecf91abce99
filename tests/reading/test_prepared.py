import gzip
import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctrprep
from ctrprep.prepared import batches as prepared_batches
from ctrprep.prepared.batches import iter_batches
from ctrprep.prepared.writer import write_split
from ctrprep.scan import loop
from ctrprep.sources.listing import find_files
from ctrprep.sources.splits import whole_files
from tests.support.formats import LAYOUTS, make_rows, schema_of, write_rows
from tests.support.scanning import rows_of

SCHEMA = schema_of("csv")
READERS = {"arrow": lambda path: pa.ipc.open_file(path).read_all(), "parquet": pq.read_table}


def prepare(source, folder, schema=SCHEMA, **options):
    """In small chunks, so that a few rows make many."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop, "BLOCK_BYTES", 600)
        part = write_split(
            schema, whole_files(find_files(source, schema.layout).files), str(folder), **options
        )
    return f"{folder}/{part.files[0]}"


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    """Three parts, one of them empty, whose `count.raw` numbers the rows from 0 to 96."""
    folder, rows = tmp_path_factory.mktemp("day"), make_rows(97)
    sources = [
        write_rows(folder / f"{n}.csv", "csv", part) for n, part in enumerate([rows[:60], [], rows[60:]])
    ]
    return [prepare(source, folder, stem=source.stem, keep=["count"]) for source in sources]


def numbers(batches):
    return [batch["count.raw"].values[:, 0].tolist() for batch in batches]


@pytest.mark.parametrize("file_format", READERS)
@pytest.mark.parametrize("place", ["local", "url"])
def test_prepared_batches_are_those_of_the_raw_files(tmp_path, file_format, place):
    source = write_rows(tmp_path / "a.csv", "csv", make_rows(50))
    folder = tmp_path / "out" if place == "local" else f"memory://{uuid.uuid4().hex}"
    path = prepare(source, folder, file_format=file_format, keep=["user", "price"], threads=2)
    batches = list(iter_batches([path], 16))
    expected = list(ctrprep.read_batches(SCHEMA, source, 16, keep=["user", "price"]))
    assert list(map(len, batches)) == [16, 16, 16, 2]
    assert rows_of(batches) == rows_of(expected)
    for name, column in expected[0].columns.items():
        assert batches[0][name].values.dtype == column.values.dtype


@pytest.mark.parametrize("file_format", READERS)
def test_plain_pyarrow_opens_columns_that_are_no_wider_than_needed(tmp_path, file_format):
    rows = make_rows(20)
    path = prepare(write_rows(tmp_path / "a", "csv", rows), tmp_path, file_format=file_format, keep=["user"])
    table = READERS[file_format](path)
    assert dict(zip(table.column_names, table.schema.types, strict=True)) == {
        "price": pa.float32(),
        "count": pa.int64(),
        "user": pa.int32(),
        "category": pa.int32(),
        "tags": pa.list_(pa.struct({"id": pa.int32(), "weight": pa.float32()})),
        "vector": pa.list_(pa.float32(), 3),
        "projected": pa.list_(pa.float32(), 3),
        "items": pa.list_(pa.int32()),
        "brands": pa.list_(pa.list_(pa.int32())),
        "label": pa.int8(),
        "weight": pa.float32(),
        "user.raw": pa.binary(),
    }
    assert table["user"].is_null().to_pylist() == [row["user"] is None for row in rows]
    assert table.schema.metadata[b"ctrprep.format_version"] == b"1"


@pytest.mark.parametrize("source_format", LAYOUTS)
def test_every_part_has_the_same_schema_whatever_its_rows_hold(tmp_path, source_format):
    rows = make_rows(8)
    parts = [rows, [], [row | {"user": None, "tags": None} for row in rows], [rows[0] | {"label": 7}]]
    paths = [
        prepare(
            write_rows(tmp_path / str(n), source_format, part), tmp_path, schema_of(source_format), stem=n
        )
        for n, part in enumerate(parts)
    ]
    assert len({pa.ipc.open_file(path).schema for path in paths}) == 1
    assert sum(map(len, iter_batches(paths))) == 16


def test_a_bad_file_leaves_no_part(tmp_path):
    source = write_rows(tmp_path / "a", "csv", make_rows(50))
    source.write_bytes(gzip.compress(source.read_bytes())[:-8])
    with pytest.raises(ctrprep.DataError, match="ends in the middle"):
        prepare(source, tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())


@settings(max_examples=40)
@given(st.sampled_from([1, 2, 7, 12, 16, 24, 200]), st.integers(1, 8), st.none() | st.integers(0, 9))
def test_shares_are_disjoint_complete_and_equal_in_batch_count(day, batch_size, world_size, seed):
    shares = [numbers(iter_batches(day, batch_size, seed, rank, world_size)) for rank in range(world_size)]
    delivered = [number for share in shares for batch in share for number in batch]
    assert (delivered if seed is None else sorted(delivered)) == list(range(97))
    assert len({len(share) for share in shares}) == 1
    for share in shares:
        assert all(len(batch) == batch_size for batch in share[:-2])
        assert all(len(batch) <= batch_size and (batch or batch_size == 1) for batch in share)


def test_a_rank_without_rows_gets_an_empty_batch(day):
    assert numbers(iter_batches(day, 4, rank=99, world_size=100)) == [[]]


@pytest.mark.parametrize("seed", [None, 3])
def test_workers_take_turns_at_the_batches_of_a_share(day, seed, monkeypatch):
    monkeypatch.setattr(prepared_batches, "_SHUFFLED_CHUNKS", 2)
    share = numbers(iter_batches(day, 8, seed, 1, 2))
    for worker in range(3):
        assert numbers(iter_batches(day, 8, seed, 1, 2, every=(worker, 3))) == share[worker::3]


def test_a_shuffle_is_seeded_mixes_the_parts_and_keeps_rows_whole(day):
    (first,), (again,), (other,) = (numbers(iter_batches(day, 97, seed)) for seed in (0, 0, 1))
    assert first == again != other
    assert np.count_nonzero(np.diff(first) == 1) < 10
    assert abs(np.corrcoef(first, np.arange(97))[0, 1]) < 0.4
    in_order = rows_of(iter_batches(day))
    assert rows_of(iter_batches(day, 10, 0)) == [in_order[number] for number in first]


@pytest.mark.parametrize("arguments", [(0,), (8, -1), (8, None, 2, 2), (8, None, -1, 2)])
def test_senseless_arguments_are_refused_at_once(day, arguments):
    with pytest.raises(ctrprep.UsageError):
        iter_batches(day, *arguments)


def test_files_that_are_not_this_format_are_refused(day, tmp_path):
    table = READERS["arrow"](day[0])
    (tmp_path / "cut").write_bytes(Path(day[0]).read_bytes()[:-10])
    pq.write_table(table.replace_schema_metadata({"ctrprep.format_version": "2"}), tmp_path / "newer")
    pq.write_table(table.replace_schema_metadata(), tmp_path / "foreign")
    pq.write_table(table.drop_columns("user"), tmp_path / "other")
    messages = {
        "cut": "not a whole",
        "newer": "version 2",
        "foreign": "not prepared",
        "other": "columns differ",
    }
    for name, message in messages.items():
        with pytest.raises(ctrprep.NewerFormatError if name == "newer" else ctrprep.DataError, match=message):
            iter_batches([day[0], str(tmp_path / name)])
