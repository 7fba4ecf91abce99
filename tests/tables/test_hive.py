"""Against Spark's HiveServer2."""

import socket
from pathlib import Path

import pyarrow as pa
import pytest

import ctrprep
from ctrprep.deployments.ports import free_port
from ctrprep.tasks.stages import load_config
from tests.support.jobs import DAY, SCHEMA, codes, statuses
from tests.tables.support import FIELDS, NEXT_DAY, clicks, expected, published

TEXT = "ROW FORMAT DELIMITED FIELDS TERMINATED BY ','"
OPEN_CSV = "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'"


@pytest.mark.parametrize("storage", ["STORED AS TEXTFILE", TEXT, "STORED AS ORC", "STORED AS PARQUET"])
def test_a_table_gives_what_its_csv_gives(job, run, hive, storage):
    hive.create(pa.concat_tables([clicks(), clicks(NEXT_DAY)]), storage)
    job.write("a.csv", [clicks().select(FIELDS).to_pandas().to_csv(header=False, index=False)])
    from_csv, manifest = run(job.configure(output="csv")), run(job.configure(data=hive.data))
    assert published(job) == expected(job, clicks())
    for name, monitor in from_csv["monitors"].items():
        assert manifest["monitors"][name]["values"] == pytest.approx(monitor["values"])
    assert (list(manifest["passes"]), codes(manifest, "warning")) == (["00", "01"], ["no_history"])


def test_changes_to_the_table(job, run, hive):
    hive.create(clicks(), TEXT).overwrite(clicks(seed=1))
    run(job.configure(data=hive.data, drift="off"))
    assert published(job) == expected(job, clicks(seed=1))
    hive.append(clicks(NEXT_DAY))
    hive.execute("ALTER TABLE clicks ADD COLUMNS (later STRING)")
    assert statuses(run(job))["read"] == "reused"

    # One hour is now elsewhere, in another format and with the new column.
    partition = f"PARTITION (dt='{DAY}', hr='02')"
    (moved := job.folder / "moved [a]").mkdir()
    late = clicks(seed=2, hours=1)
    ctrprep.fs.write_atomically(
        f"{moved}/late",
        late.select([3, 5, 1, 0, 2, 4]).to_pandas().to_csv(sep="|", header=False, index=False).encode(),
    )
    hive.execute(f"ALTER TABLE clicks ADD {partition} LOCATION '{moved}'")
    hive.execute(f"ALTER TABLE clicks {partition} SET SERDEPROPERTIES ('field.delim'='|')")
    more = (
        'input_fields { input_name: "later" } input_fields { input_name: "HR" input_type: INT32 } }\nfeature'
    )
    (job.folder / "schema.config").write_text(SCHEMA.replace("}\nfeature", more, 1))
    run(job.configure(data=hive.data, drift="off", keep=["later", "HR"]))
    [batch] = ctrprep.open_day(job.output()).batches(1000)
    pairs = set(zip(batch["later"].values[:, 0], batch["HR"].values[:, 0], strict=True))
    assert (len(batch), pairs) == (800, {(b"", 0), (b"", 1), (str(DAY).encode(), 2)})


def test_an_easyrec_config_needs_no_data(job, run, cli, hive):
    hive.create(pa.concat_tables([clicks(), clicks(NEXT_DAY)]), TEXT)
    database = hive.settings["table"].partition(".")[0]
    server = f'host: "127.0.0.1" port: {hive.settings["port"]} username: "SECRET" database: "{database}"'
    config = job.folder / "schema.config"
    config.write_text(f'hive_train_input {{ {server} table_name: "CLICKS/dt={DAY}" }}' + SCHEMA)
    assert cli("check", config, "--json").json["rows"] == 400
    assert "SECRET" not in str(run(job.configure(data=None), day=NEXT_DAY))
    config.write_text(SCHEMA)
    assert published(job, NEXT_DAY) == expected(job, clicks(NEXT_DAY))


def test_names_and_values_stay_text(job, cli, hive):
    values = ["it\\'s; --", "a/b:c%20", "${env:HOME}"]
    hive.execute("SET spark.sql.variable.substitute=false")
    hive.execute(
        "CREATE TABLE clicks (click INT, price DOUBLE, logged DOUBLE) PARTITIONED BY (`user` STRING)"
    )
    hive.execute("INSERT INTO clicks VALUES " + ", ".join(f"(1, 2, 0.5, '{value}')" for value in values))
    config = job.folder / "schema.config"
    [batch] = ctrprep.read_batches(config, hive.name, keep="user")
    assert sorted(batch.to_pandas().iloc[:, -1]) == sorted(
        value.replace("\\", "").encode() for value in values
    )
    assert [len(batch) for batch in ctrprep.read_batches(config, f"{hive.name}/user=it's; --")] == [1]
    outcome = cli("check", job.folder / "schema.config", f"{hive.name}`; DROP TABLE clicks; --")
    assert (outcome.status, "Nothing in Hive can be named" in outcome.err) == (2, True)


def test_mistakes_and_other_kinds_of_table_are_named(job, run, cli, hive):
    hive.create(clicks(rows=20))
    hive.execute("CREATE VIEW clicks_view AS SELECT * FROM clicks")
    acid = "CLUSTERED BY (a) INTO 1 BUCKETS STORED AS ORC TBLPROPERTIES ('transactional'='true')"
    hive.execute(f"CREATE TABLE clicks_acid (a INT) {acid}")
    hive.execute(
        "CREATE TABLE clicks_seq (click INT, `user` INT, price INT, logged INT) STORED AS SEQUENCEFILE"
    )
    for data, words in {
        hive.name + "z": "Did you mean 'clicks'?",
        hive.name.replace(".clicks", "z.clicks"): "Did you mean 'ads_",
        hive.name + "/dtt=1": "no partition column 'dtt'. Did you mean 'dt'?",
        hive.name + "_view": "is a view",
        hive.name + "_acid": "Hive ACID",
        hive.name + "_seq": "SequenceFileInputFormat",
    }.items():
        outcome = cli("check", job.folder / "schema.config", data)
        assert (outcome.status, words in " ".join(outcome.err.split())) == (2, True), outcome.err
    assert codes(run(job.configure(data=hive.data), day=NEXT_DAY, status=1)) == ["no_files"]


def test_init_and_a_marker_in_the_partition(cli, hive, tmp_path, monkeypatch, inline_flow):
    hive.create(clicks(), TEXT)
    monkeypatch.chdir(tmp_path)
    assert f"--day {DAY}" in cli("init", hive.name, "--label", "click").out
    Path("job.yaml").write_text(Path("job.yaml").read_text() + "done_file: all.ok\n")
    [finding] = cli("run", "job.yaml", "--day", DAY, "--wait", 0, "--json").json["findings"]
    for example in finding["examples"]:
        Path(example["file"]).touch()
    assert len(prepared_rows := cli("run", "job.yaml", "--day", DAY, "--json").json["inputs"]) == 2
    assert sum(file["rows"] for file in prepared_rows) == 400


@pytest.mark.parametrize("is_slow", [False, True])
def test_a_server_that_is_down_or_slow_is_retried_and_changes_nothing(
    job, prefect_server, run, monkeypatch, is_slow
):
    monkeypatch.setattr(load_config, "retry_delay_seconds", 0)
    monkeypatch.setenv("CTRPREP_HIVE_PASSWORD", "hunter2")
    job.deliver()
    before = run(job)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1] if is_slow else free_port()
        data = {"hive": {"host": "127.0.0.1", "port": port, "table": "a.b"}, "timeout_seconds": 0.3}
        error = run(job.configure(data=data), "--wait", 0, status=3)["error"]["message"]
        silent.settimeout(1)
        for _ in range(4 * is_slow):
            silent.accept()[0].close()
    assert ("No answer" if is_slow else "Could not connect") in error and "hunter2" not in error
    assert (job.manifest(), job.is_ready()) == (before, True)


@pytest.mark.parametrize(
    ("storage", "lines"),
    [
        (OPEN_CSV, rb'"1","a\b\\c\"d""e","1","1"'),
        (f"{OPEN_CSV} WITH SERDEPROPERTIES ('escapeChar'='~')", rb'"1","a\b~~c~"d","1","1"'),
        (r"STORED AS TEXTFILE TBLPROPERTIES ('field.delim'='|', 'escape.delim'='~')", b"TRUE|a~|b|1|1"),
    ],
    ids=["OpenCSV", "escapeChar", "table properties"],
)
def test_text_is_read_as_the_server_reads_it(job, hive, storage, lines):
    columns = "click STRING" if OPEN_CSV in storage else "click BOOLEAN"
    columns += ", `user` STRING, price STRING, logged STRING"
    hive.execute(f"CREATE TABLE clicks ({columns}) PARTITIONED BY (hr INT, country STRING) {storage}")
    ctrprep.fs.write_atomically(f"{job.folder}/part-0/a", lines + b"\n")
    hive.execute(f"ALTER TABLE clicks ADD PARTITION (hr='09', country='a b') LOCATION '{job.folder}/part-0'")
    [batch] = ctrprep.read_batches(job.folder / "schema.config", f"{hive.name}/hr=9", keep="user")
    hive.execute("SELECT `user` FROM clicks")
    assert [(cell.decode(),) for cell in batch.to_pandas().iloc[:, -1]] == hive.fetch()
