"""Delta Lake and Iceberg."""

import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import ctrprep
from ctrprep.deployments.ports import free_port
from ctrprep.fs.local import Local
from ctrprep.stages import read
from tests.support.jobs import DAY, SCHEMA, codes, statuses
from tests.tables.support import FIELDS, NEXT_DAY, clicks, expected, prepared, published

pytestmark = pytest.mark.filterwarnings("ignore:Delete operation did not match")


def rows_of(job, lake, partition=f"dt={DAY}"):
    return prepared(ctrprep.read_batches(job.folder / "schema.config", f"{lake.name}/{partition}"))


def check(cli, job, data, *options, status=0):
    outcome = cli("check", job.folder / "schema.config", data, *options, *["--json"] * (status < 2))
    assert outcome.status == status, outcome.out + outcome.err
    return outcome.json if status < 2 else " ".join(outcome.err.split())


def assert_only_live_rows_are_prepared(job, run, lake):
    lake.create(pa.concat_tables([clicks(), clicks(NEXT_DAY)]))
    job.write("a.csv", [clicks().select(FIELDS).to_pandas().to_csv(header=False, index=False)])
    from_csv = run(job.configure(output="csv"))
    manifest = run(job.configure(data=lake.data, drift="off"))
    assert published(job) == expected(job, clicks())
    for name, monitor in from_csv["monitors"].items():
        assert manifest["monitors"][name]["values"] == pytest.approx(monitor["values"])
    assert (list(manifest["passes"]), codes(manifest)) == (["00", "01"], [])
    assert manifest["tables"][0]["snapshot"] == lake.snapshot()

    lake.overwrite(clicks(seed=1))
    lake.delete("logged > 0.5")
    lake.append(clicks(seed=2))
    lake.compact()
    run(job)
    live = pa.concat_tables([clicks(seed=1).filter(pc.field("logged") <= 0.5), clicks(seed=2)])
    assert published(job) == expected(job, live)

    lake.append(clicks(NEXT_DAY, seed=3))
    again = run(job)
    assert [statuses(again)[name] for name in ("precheck", "read")] == ["reused"] * 2
    assert again["stages"]["report"]["reused_splits"] == again["stages"]["report"]["splits"]


def test_only_live_rows_are_prepared(job, run, lake):
    assert_only_live_rows_are_prepared(job, run, lake)


def test_only_live_rows_are_prepared_from_s3(job, run, s3_lake):
    assert_only_live_rows_are_prepared(job, run, s3_lake)


@pytest.mark.slow
def test_credentials_come_from_a_block_and_are_written_nowhere(job, run, s3_lake, monkeypatch, prefect):
    from prefect.blocks.system import Secret

    s3_lake.create(clicks())
    values = [os.environ["AWS_ENDPOINT_URL"], "dummy", os.environ["AWS_SECRET_ACCESS_KEY"], "us-east-1"]
    names = ["AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"]
    if "iceberg" in s3_lake.data:
        names = ["s3.endpoint", "s3.access-key-id", "s3.secret-access-key", "s3.region"]
    Secret(value=dict(zip(names, values, strict=True))).save("lake", overwrite=True)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert run(job.configure(data=s3_lake.data | {"credentials": "lake"}))["rows"] == 400
    written = [path for path in (job.folder / "out").rglob("*") if path.is_file()]
    assert [path for path in written if values[2].encode() in path.read_bytes()] == []
    assert (
        "no Secret block"
        in run(job.configure(data=s3_lake.data | {"credentials": "no"}), status=2)["error"]["message"]
    )


def test_a_file_that_holds_two_days_gives_each_its_rows_and_lines(job, run, cli, lake):
    rows = pa.concat_tables([clicks(NEXT_DAY), clicks()]).combine_chunks()
    lake.create(
        rows.set_column(0, "click", pa.array([*rows["click"].to_pylist()[:-1], 7], pa.int32())), by=()
    )
    lake.append(clicks(NEXT_DAY + timedelta(1)))
    job.configure(
        data=lake.data,
        drift="off",
        gates={"max_bad_row_rate": 0.01},
        checks=[{"name": "a", "rows": "logged > 0"}],
    )
    [finding] = (manifest := run(job))["findings"]
    assert (manifest["rows"], len(manifest["inputs"]), finding["examples"][0]["line"]) == (400, 1, 800)
    assert published(job) == expected(job, clicks()[:-1])
    assert (run(job, day=NEXT_DAY)["findings"], published(job, NEXT_DAY)) == (
        [],
        expected(job, clicks(NEXT_DAY)),
    )
    (own := job.folder / "own.yaml").write_text("- {name: dear, rows: 'price is null or price < 8.9'}")
    findings = check(cli, job, f"{lake.name}/dt={DAY}", "--checks", own, status=1)["findings"]
    [failed] = [each for each in findings if each["code"] == "check_failed"]
    assert (
        failed["examples"][0]["line"]
        == 401 + pc.index(pc.greater_equal(clicks()["price"], 8.9), True).as_py()
    )


def test_rows_that_are_only_marked_as_deleted_stay_deleted(job, run, lake):
    rows, gone = clicks(rows=20_000), [0, 5, 8191, 8192, 19_000]
    lake.create(rows, by=["dt"])
    job.configure(data=lake.data, split_mb=0.02)
    run(job)
    lake.delete_positions(gone)
    assert run(job)["rows"] == len(rows) - len(gone)
    assert published(job) == expected(job, rows.take([row for row in range(len(rows)) if row not in gone]))


def test_renamed_and_added_columns_of_iceberg(job, iceberg):
    from pyiceberg.types import DoubleType

    old = clicks()
    iceberg.create(
        old.rename_columns(["click", "visitor", "logged", "price", "dt", "hr"]).append_column(
            "user", old["dt"]
        )
    )
    with iceberg.table().update_schema() as change:
        change.delete_column("user").rename_column("visitor", "USER").delete_column("logged")
        change.rename_column("price", "chance")
    with iceberg.table().update_schema() as change:
        change.rename_column("chance", "logged").add_column("price", DoubleType())
    iceberg.append((new := clicks(seed=1)).rename_columns({"user": "USER"}))
    old = old.set_column(2, "price", pa.nulls(len(old), pa.float64()))
    assert rows_of(job, iceberg) == expected(job, pa.concat_tables([old, new]))


def test_renamed_and_added_columns_of_delta(job, delta):
    rows = clicks().rename_columns({"user": "visitor", "price": "cost"})
    delta.create(rows, configuration={"delta.columnMapping.mode": "name"})
    metadata = delta.actions("metaData")[-1]
    schema = json.loads(metadata["schemaString"].replace('"visitor"', '"user"'))
    mapped = {"delta.columnMapping.id": 99, "delta.columnMapping.physicalName": "col-99"}
    schema["fields"].append({"name": "price", "type": "double", "nullable": True, "metadata": mapped})
    settings = metadata["configuration"] | {"delta.columnMapping.maxColumnId": "99"}
    delta.commit({"metaData": metadata | {"schemaString": json.dumps(schema), "configuration": settings}})
    assert rows_of(job, delta) == expected(job, clicks().set_column(2, "price", pa.nulls(400, pa.float64())))


@pytest.mark.parametrize("partition", ["ts={day}", "TS_DAY={day:%Y%m%d}", "ts={day}, hr='01'"])
def test_a_day_of_icebergs_hidden_partitions(job, run, iceberg, partition):
    start = datetime.combine(DAY, datetime.min.time(), UTC) - timedelta(hours=1)
    rows = clicks(rows=1560).append_column("ts", pa.array(start + timedelta(minutes=n) for n in range(1560)))
    iceberg.create(rows, by=[("ts", "day", "ts_day")])
    run(job.configure(data=iceberg.data | {"partition": partition}))
    of_day = rows[60:1500]
    assert published(job) == expected(
        job, of_day.filter(pc.field("hr") == "01") if "hr" in partition else of_day
    )


def test_partition_columns_are_fields_and_their_values_stay_text(job, lake):
    values = ["a/b %20c", "it's", None, "x=1"]
    rows = clicks(rows=8).set_column(1, "user", pa.array(values * 2)).append_column("n", pa.array([3] * 8))
    lake.create(rows, by=["n", "user"])
    assert rows_of(job, lake, "N=03") == expected(job, rows)
    assert rows_of(job, lake, "user=it's") == expected(job, rows.take([1, 5]))


@pytest.mark.parametrize("path", ["dt={day}", "dt={day}/hr={pass}/", "dt={day}/*/*.parquet"])
def test_a_delta_folder_is_a_path_like_any_other(job, run, delta, path):
    delta.create(pa.concat_tables([clicks(), clicks(NEXT_DAY)])).overwrite(clicks(seed=1))
    manifest = run(job.configure(data=f"{delta.name}/{path}"))
    assert (published(job), list(manifest["passes"])) == (expected(job, clicks(seed=1)), ["00", "01"])
    assert len(rows_of(job, delta, "")) == 800


def test_init_writes_the_job_for_a_table(lake, cli, tmp_path, monkeypatch, inline_flow):
    tags = pa.array([["a", f"t{n % 7}"] for n in range(800)])
    lake.create(pa.concat_tables([clicks(), clicks(NEXT_DAY)]).append_column("tags", tags))
    monkeypatch.chdir(tmp_path)
    outcome = cli("init", lake.name)
    assert f"ctrprep run job.yaml --day {NEXT_DAY}" in outcome.out, outcome.err
    assert 'partition: "dt={day}"' in Path("job.yaml").read_text()
    assert '"tags" feature_type: TagFeature' in Path("schema.config").read_text()
    assert cli("run", "job.yaml", "--day", DAY, "--json").json["rows"] == 400
    read = cli("read", "schema.config", f"{lake.name}/dt={DAY}", "--out", "read", "--json").json
    assert (read["rows"], read["tables"][0]["snapshot"]) == (400, lake.snapshot())


def test_mistakes_are_named(job, run, cli, lake):
    lake.create(clicks())
    typo = {key: value.replace("clicks", "clikcs") for key, value in lake.data.items()}
    assert "clicks'?" in run(job.configure(data=typo), status=2)["error"]["hint"]
    assert "Did you mean 'dt'?" in check(cli, job, f"{lake.name}/dtt=1", status=2)
    assert codes(run(job.configure(data=lake.data), day=NEXT_DAY, status=1)) == ["no_files"]
    (job.folder / "schema.config").write_text(SCHEMA.replace('"price"', '"prize"'))
    assert "Did you mean 'price'?" in run(job, status=2)["error"]["hint"]


def test_features_that_cannot_be_honoured_are_refused_by_name(job, cli, delta, iceberg):
    iceberg.create(clicks(), by=["dt"]).delete_positions([1], content=2)
    assert "has equality deletes" in check(cli, job, iceberg.name, status=2)
    features = {"readerFeatures": ["timeTravelAhead"], "writerFeatures": ["timeTravelAhead"]}
    delta.create(clicks()).commit({"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})
    assert "timeTravelAhead" in check(cli, job, delta.name, status=2)


def test_a_live_file_that_is_gone_blocks_a_day_that_is_not_published(job, run, lake):
    lake.create(clicks())
    Path(run(job.configure(data=lake.data))["inputs"][0]["path"]).unlink()
    assert run(job)["rows"] == 400
    assert codes(run(job.configure(data=lake.data, output="new"), status=1)) == ["table_file_lost"]


@pytest.mark.parametrize("vacuum", [False, True])
def test_a_commit_in_mid_run(job, run, delta, monkeypatch, vacuum):
    delta.create(clicks(), by=["dt"])
    write_split = read.write_split

    def commit_first(*arguments, **options):
        if delta.snapshot() == "0":
            delta.overwrite(clicks(seed=1))
            delta.table().vacuum(0, dry_run=not vacuum, enforce_retention_duration=False)
        return write_split(*arguments, **options)

    monkeypatch.setattr(read, "write_split", commit_first)
    [table] = run(job.configure(data=delta.data))["tables"]
    assert table["snapshot"] == (delta.snapshot() if vacuum else "0")
    assert published(job) == expected(job, clicks(seed=int(vacuum)))


def test_storage_that_fails_does_not_make_a_table_a_folder(job, prefect_server, run, delta, monkeypatch):
    delta.create(clicks())
    status, failed = Local.status, []

    def fail_once(self, path):
        if path.endswith("_delta_log") and not failed:
            failed.append(path)
            raise ctrprep.StorageError("Storage failed.")
        return status(self, path)

    monkeypatch.setattr(Local, "status", fail_once)
    assert (run(job.configure(data=f"{delta.name}/dt={{day}}"), "--wait", 0)["rows"], len(failed)) == (400, 1)
