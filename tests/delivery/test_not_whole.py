"""Files that are unfinished, damaged or missing, and folders that belong to a table."""

import gzip
import uuid
from pathlib import Path

import fsspec
import numpy as np
import pytest

import ctrprep
from ctrprep.config.schema import Field, FieldType, Label, Layout, Schema
from ctrprep.sources.listing import find_files
from tests.support.deliveries import errors, places, without
from tests.support.jobs import SCHEMA
from tests.support.scanning import scan_files

VISIBLE = [
    "b.csv._COPYING_",
    "b.csv.tmp",
    "b.csv.TMP",
    "b.csv.part",
    "b.csv.inprogress",
    "b.csv.1a2b3c4d.partial",
]
HIDDEN = [".b.csv.Xk3f9Q", f".b.csv.inprogress.{uuid.UUID(int=1)}", "_temporary/0/task_1/b.csv", ".b.csv.tmp"]
ANY_BUDGET = ("--max-bad-row-rate", 1)


@pytest.mark.parametrize("pattern", ["", "/*", "/*.csv", "/**/*.csv"])
@pytest.mark.parametrize("name", VISIBLE + HIDDEN)
def test_an_unfinished_file_blocks_until_the_day_is_marked_as_done(logs, name, pattern):
    [finding] = logs.check({"a.csv": logs.lines(50), name: logs.lines(9)}, pattern=pattern)
    assert (errors([finding]), places(finding)) == (["unfinished_file"], [(name.partition("/")[0], None)])
    findings = logs.check({"a.csv": logs.lines(50), name: logs.lines(9), "_SUCCESS": b""}, pattern=pattern)
    assert [found["code"] for found in findings] == ["leftover_file"] * (name in VISIBLE)
    assert (logs.is_ready, logs.rows) == (True, 50)


@pytest.mark.parametrize("others", [["a.csv.done"], ["a.done"], ["00/_SUCCESS"]])
def test_a_marker_of_one_file_or_folder_does_not_speak_for_another(logs, others):
    files = {"a.csv": logs.lines(50), "b.csv.tmp": b"", **dict.fromkeys(others, b"")}
    assert errors(logs.check(files)) == ["unfinished_file"]


def test_leftovers_beside_the_marker_of_their_own_file_and_in_a_folder(logs):
    for others in (["a.csv.tmp", "a.csv.done"], ["01.tmp/b.csv", "_SUCCESS"]):
        [finding] = logs.check({"a.csv": logs.lines(50), **dict.fromkeys(others, logs.lines(5))})
        assert (finding["code"], logs.rows) == ("leftover_file", 50)


def test_a_new_folder_with_only_a_hidden_draft(logs):
    assert errors(logs.check({"00/a.csv": logs.lines(50), "01/.a.csv.tmp": b""})) == ["unfinished_file"]


def test_names_that_only_look_unfinished(logs):
    clutter = dict.fromkeys([".DS_Store", ".a.csv.crc", ".a.csv.sha256", ".a.csv.swp"], b"x")
    logs.record({"0.part": logs.lines(500), "tmp.csv": logs.lines(500), **clutter})
    for pattern, names in (
        ("/*.csv", ["a.csv", "notes.txt.tmp"]),
        ("/*.tmp", ["a.tmp"]),
        ("/a.tmp", ["a.tmp"]),
    ):
        assert logs.check({name: logs.lines(1000) for name in names}, pattern=pattern) == []


def test_files_that_the_shell_has_named(logs, cli):
    day = logs.write({"a.csv": logs.lines(50), "b.csv.tmp": logs.lines(50)})
    paths = sorted(Path(f"logs/{day}").iterdir())
    assert errors(cli("check", "p.config", *paths, "--json").json["findings"]) == ["unfinished_file"]
    with pytest.raises(ctrprep.DataError, match="still being written"):
        ctrprep.read_batches("p.config", paths)


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("pattern", ["", "/**/*.csv", "/{folder}", "/{folder}/*"])
@pytest.mark.parametrize(
    ("kind", "folder", "sign"),
    [
        ("Delta Lake", "dt=1/hour=0", "_delta_log/00000000000000000000.json"),
        ("Iceberg", "data/dt=1", "metadata/00001-a.metadata.json"),
        ("Hudi", "2024/03/04", "2024/03/04/.hoodie_partition_metadata"),
        ("Hudi", "dt=1", ".hoodie/hoodie.properties"),
        ("Hive ACID", "dt=1/delta_0000001_0000001_0000", "dt=1/base_0000002/000000_0"),
    ],
)
def test_a_tables_folder_is_refused_by_name(tmp_path, kind, folder, sign, pattern, remote):
    root = f"memory://{uuid.uuid4().hex}/table" if remote else str(tmp_path)
    for name in (f"{folder}/a.csv", sign):
        with fsspec.open(f"{root}/{name}", "wb") as file:
            file.write(b"1\n")
    [finding] = find_files(root + pattern.format(folder=folder), Layout("csv")).findings
    assert (finding.code, finding.is_error, kind in finding.message) == ("table_folder", True, True)


def test_folders_that_only_sound_like_a_tables(logs):
    names = ["delta_20240303_20240304/a.csv", "base_20240304/a.csv", "metadata/a.csv", "data/dt=1/a.csv"]
    logs.record({name: logs.lines(500) for name in names})


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("zeros", [40, 512, 20_000])
def test_zeroed_bytes_block_whatever_the_budget(logs, zeros, pack):
    lines = logs.lines(3000)
    content, start = "".join(lines).encode(), len("".join(lines[:700]))
    findings = logs.check(
        {"a.csv": pack(content[:start] + bytes(zeros) + content[start + zeros :])}, *ANY_BUDGET
    )
    assert [places(found) for found in findings if found["code"] == "zeroed_bytes"] == [[("a.csv", 701)]]
    assert not logs.is_ready


def test_a_hole_inside_one_cell_and_one_longer_than_a_line_may_be(logs):
    for line in ("1,u" + "\0" * 600 + "7,100,0.5\n", "\0" * 17 * 2**20):
        assert errors(logs.check({"a.csv": [*logs.lines(50), line]}, *ANY_BUDGET)) == ["zeroed_bytes"]
    logs.record({"a.csv": [line.replace(",u", ",u" + "\0" * 100) for line in logs.lines(50)]})


@pytest.mark.parametrize(("codec", "dictionary"), [("snappy", False), ("none", True)])
def test_a_hole_in_parquet_that_reads_as_values(logs, codec, dictionary):
    import pyarrow as pa
    import pyarrow.parquet as pq

    def stored(prices, **options):
        table = pa.table({"click": np.arange(40_000) % 2, "user": ["u"] * 40_000, "price": prices})
        pq.write_table(table, sink := pa.BufferOutputStream(), **options)
        return sink.getvalue().to_pybytes()

    Path("p.config").write_text(SCHEMA.replace("data_config {", "data_config { input_type: ParquetInput"))
    content = stored(logs.random.random(40_000), compression=codec, use_dictionary=dictionary)
    assert "zeroed_bytes" in errors(logs.check({"a": content[:100_000] + bytes(9000) + content[109_000:]}))
    for options in ({"compression": "none", "use_dictionary": False}, {"compression": codec}):
        prices = np.append(np.zeros(30_000), logs.random.random(10_000))
        assert errors(logs.check({"a": stored(prices, **options)})) == []


def test_a_hole_in_criteos_binary_files(tmp_path):
    categories = np.arange(1, 26 * 200 + 1, dtype=np.int32).reshape(200, 26)
    categories[100:150] = 0
    for name, table in (
        ("label", np.zeros(200, "i4")),
        ("dense", np.zeros((200, 13), "f4")),
        ("cat", categories),
    ):
        table.tofile(tmp_path / f"{name}.bin")
    schema = Schema(Layout("criteo_binary"), (Label("label"),), (Field("label", FieldType.INT32),))
    assert scan_files(schema, tmp_path).located == {(101, "zeroed_bytes", None)}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("rest", ["1", "1,u12", "1,u12,100,1e", '1,"u,12,1'])
def test_a_file_that_ends_in_mid_row_blocks_whatever_the_budget(logs, rest, pack):
    [finding] = logs.check({"a.csv": pack(("".join(logs.lines(99)) + rest).encode())}, *ANY_BUDGET)
    assert (errors([finding]), places(finding)) == (["cut_in_row"], [("a.csv", 100)])
    assert not logs.is_ready


@pytest.mark.parametrize("last", ["1,u12,100,0.5", "1,u12,cheap,0.5", "1,u12,100,0.5,more", "1,u12\n"])
def test_a_whole_last_line_is_at_worst_a_bad_row(logs, last):
    logs.check({"a.csv": [*logs.lines(99), last]}, *ANY_BUDGET)
    assert logs.is_ready


@pytest.mark.parametrize(("rows", "codes"), [(300, ["cut_in_row"]), (500, [])])
def test_a_cut_that_leaves_a_readable_row_shows_beside_its_siblings(logs, rows, codes):
    files = logs.shards()
    files["part-00001.csv"] = "".join(files["part-00001.csv"][:rows]).encode()[:-2]
    assert errors(logs.check(files)) == codes


@pytest.mark.parametrize("name", ["part-{:05}-of-00004.csv", "x_{}_of_4", "train-{:05}-of-00004-1a2b.csv"])
def test_names_say_how_many_shards_there_are(logs, name):
    files = logs.shards(name=name)
    for broken in (without(files, 3), files | {name.format(3): b""}):
        [finding] = logs.check(broken)
        assert (errors([finding]), places(finding)) == (["shard_missing"], [(name.format(3), None)])


def test_shards_that_are_all_there(logs):
    logs.record({f"part-{number}-of-4": logs.lines(500) for number in (1, 2, 3, 4)})
    logs.record({f"host{number}/part-{number}-of-4": logs.lines(500) for number in range(4)})
    assert logs.check(logs.shards(8, 4000, "part-{}-of-8"), pattern="/part-[0-3]*") == []


def test_one_hour_lacks_a_shard(logs):
    files = logs.shards(name="00/part-{}-of-4") | logs.shards(name="01/part-{}-of-4")
    assert "01/part-1-of-4 is missing" in logs.check(without(files, 5))[0]["message"]


@pytest.mark.parametrize("lost", [0, 10, 23])
@pytest.mark.parametrize("name", ["DAY{:02}.csv", "hour={:02}/a.csv", "part-{:05}-RUN-c000.csv"])
def test_one_file_of_those_that_every_day_had(logs, name, lost):
    def day(rows):
        return logs.shards(24, rows, name.replace("RUN", str(uuid.UUID(bytes=logs.random.bytes(16)))))

    logs.record(day(2400), day(2700), day(2200))
    [finding] = logs.check(without(day(2500), lost))
    assert (errors([finding]), len(finding["examples"])) == (["drift_files"], 1)
    assert name.replace("DAY", "").replace("RUN", "\n").format(lost).split("/")[0].split()[0] in str(finding)


def test_an_hour_whose_number_of_files_varies(logs):
    def day(hours):
        counts = logs.random.integers(1, 4, 6)
        return {k: v for h in hours for k, v in logs.shards(counts[h], 300, f"{h}/{{}}.csv").items()}

    logs.record(*(day(range(6)) for _ in range(3)))
    assert errors(logs.check(day([0, 1, 2, 4, 5]))) == ["drift_files"]


def test_files_whose_names_never_recur_are_counted(logs):
    def day():
        return {f"{logs.random.bytes(4).hex()}.csv": logs.lines(500) for _ in range(4)}

    logs.record(day(), day())
    assert errors(logs.check(without(day(), 0))) == ["drift_files"]


def test_fewer_files_on_purpose(logs):
    logs.record(logs.shards(), logs.shards(), logs.shards(rows=1700), logs.shards(3), logs.shards(1))


def test_a_writer_that_fills_each_file_needs_fewer_on_a_quiet_day(logs):
    for rows in (2200, 2300, 2100, 1700):
        lines = logs.lines(rows)
        logs.record({f"part-{first // 500}": lines[first : first + 500] for first in range(0, rows, 500)})


def test_a_shard_that_is_gone_for_good_is_accepted_once(logs):
    logs.record(logs.shards(), logs.shards())
    logs.check(without(logs.shards(), 1), "--accept")
    logs.record(without(logs.shards(), 1))
