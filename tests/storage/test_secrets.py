"""A URL's secrets reach its server, and nothing else."""

import json
import os
import pickle
import posixpath
import re
import sqlite3
import subprocess
import sys
import traceback
from datetime import timedelta
from itertools import product
from pathlib import Path

import pytest

import ctrprep
from ctrprep import StorageError, UsageError, fs
from ctrprep.config.job import load_job
from ctrprep.deployments.ports import free_port
from ctrprep.deployments.server import local_server
from ctrprep.fs.urls import with_secrets
from ctrprep.prepared.files import replaceable
from ctrprep.sources.listing import separate_paths
from ctrprep.sources.source import source_of
from ctrprep.sources.walk import match_files
from ctrprep.store.stage import StageOutput, key_of
from tests.support import store_mocks
from tests.support.jobs import DAY, SCHEMA, SampleJob, log_lines, statuses
from tests.support.prefect_runs import events_of
from tests.support.processes import component, eventually

ROWS = "".join(log_lines(50, 0)).encode()


@pytest.mark.parametrize(
    ("given", "public"),
    [
        ("https://me:PLANTED@h/a.csv", "https://h/a.csv"),
        ("https://PLANTED@h:8443/a@b", "https://h:8443/a@b"),
        ("https://me:PL/ANT?ED#@h/a", "https://h/a"),
        ("https://me:PLANT@ED@[::1]:80/a", "https://[::1]:80/a"),
        ("https://h/a?X-Amz-Date=1&X-Amz-Signature=PLANTED", "https://h/a"),
        ("https://h/a?sp=r,w&sig=PLAN%2FTED&sv=1", "https://h/a"),
        ("https://h/get?token=PLANTED&file=a.csv&Expires=1", "https://h/get?file=a.csv"),
        ("https://h/get?d={day:%Y%m%d}&api_key=PLANTED", "https://h/get?d={day:%Y%m%d}"),
        ("sftp://me:PLANTED@h:22/logs/0?/*", "sftp://me@h:22/logs/0?/*"),
        ("s3://KEY:PLAN/TED@bucket/hour=0?/min=1", "s3://bucket/hour=0?/min=1"),
        ("abfs://box@account/a?sv=1&sig=PLANTED", "abfs://box@account/a"),
        ("tcp://me:PLANTED@h:8786", "tcp://h:8786"),
        ("https://me:PLANTED@h/a, https://h/b?sig=PLANTED", "https://h/a, https://h/b"),
        ("zip://a.csv::https://me:PLANTED@h/a.zip", "zip://a.csv::https://h/a.zip"),
    ],
)
def test_secrets_are_taken_out_and_put_back(given, public):
    assert fs.location(given) == fs.location(public) == public
    assert with_secrets(pickle.loads(pickle.dumps(fs.location(given)))) == given
    assert with_secrets(public) == public


@pytest.mark.parametrize(
    "path",
    [
        "logs/a@b?c=d",
        "s3://bucket/a@b/d?y/dt=1:2",
        "s3://bucket/a?versionId=3",
        "hdfs://me@namenode:8020/a@b",
        "https://h:8080/get?day=20240305&format=csv",
        "file:///a:b@c",
    ],
)
def test_a_path_without_secrets_stays_as_it_is(path):
    assert fs.location(path) == with_secrets(path) == path


def test_a_path_made_from_a_url_has_its_secrets_on_its_server_alone():
    url = fs.location("s3://A:PLANTED@bucket/logs/a.csv")
    for path, expected in [
        (fs.join(posixpath.dirname(url), "5", "b.csv"), "s3://A:PLANTED@bucket/logs/5/b.csv"),
        (str(url).rpartition("/")[0] + "/", "s3://A:PLANTED@bucket/logs/"),
        (
            StageOutput(key="", folder=url[:-6], facts={}, reused=True).path("b"),
            "s3://A:PLANTED@bucket/logs/b",
        ),
        (replaceable(url, "kept"), "s3://A:PLANTED@bucket/logs/a.csv"),
        (url.replace("bucket", "other"), "s3://other/logs/a.csv"),
        (url.removesuffix("/logs/a.csv") + "-2/a", "s3://bucket-2/a"),
        (fs.derived("http://bucket/a", url), "http://bucket/a"),
    ]:
        assert with_secrets(path) == expected
        assert "PLANTED" not in f"{path} {path!r} {json.dumps(path)} {vars(fs.Url(path))}"
    assert key_of(url) == key_of("s3://bucket/logs/a.csv")


def test_each_member_of_a_comma_list_keeps_its_own_secrets():
    given = ["a.csv", "s3://A:one@bucket/a", "s3://bucket/b", "zip://c::s3://B:two@bucket/c", "d.csv"]
    assert [*map(with_secrets, separate_paths(", ".join(given), comma_lists=True))] == given


@pytest.mark.parametrize(
    "url", ["https://h/get?d={day}&sig=3", "s3://key:4@logs-{day}/a", "https://h/?d={day}"]
)
def test_a_day_pattern_keeps_its_secrets(tmp_path, url):
    pattern = load_job(str(SampleJob(tmp_path).configure(data=url).path)).data[0].glob(DAY)
    assert fs.location(pattern) == pattern
    assert with_secrets(pattern) == url.format(day=DAY)


def test_jobs_in_one_process_do_not_share_the_keys_of_one_bucket(s3, tmp_path):
    s3.fill({f"{DAY}/a.csv": ROWS, f"{DAY}/_SUCCESS": b""})
    jobs, used = {}, []
    for key, login in {"FIRST": "FIRST:one@", "SECOND": "SECOND:two@", "dummy": ""}.items():
        job = SampleJob.create(tmp_path / key)
        job.configure(data=f"s3://{login}bucket/top/{{day}}/", done_file="_SUCCESS")
        jobs[key] = load_job(str(job.path))
    s3.server.refuse = lambda request: used.append(request.headers["Authorization"])
    for key, job in jobs.items():
        used.clear()
        with source_of(job, DAY) as source:
            assert source.awaited(unattended=True) is None
            (file,) = pickle.loads(pickle.dumps(source.listing(ctrprep.load_schema(job.schema_file)))).files
        assert fs.read_bytes(file.path) == ROWS
        assert {re.search(r"Credential=(\w+)", header)[1] for header in used} == {key}


def test_a_web_servers_cookie_stays_with_the_login_that_earned_it():
    class Sessions(store_mocks.Web):
        def respond(self):
            is_known = self.login == "me:PLANTED" or "Cookie" in self.headers
            self.answer(200, b"rows", **{"Set-Cookie": "session=1"}) if is_known else self.answer(401)

    with store_mocks.serving(Sessions) as server:
        address = server.address.replace("127.0.0.1", "localhost")  # cookies are kept only for names
        assert fs.file_size(f"http://me:PLANTED@{address}/a") == 4
        with pytest.raises(StorageError, match="401"):
            fs.file_size(f"http://{address}/a")


def test_files_that_only_hidden_parts_tell_apart_are_not_taken_for_one():
    given = ["https://h/get?k=PLANTED1&sig=1", "https://h/get?k=PLANTED2&sig=2"]
    public = fs.locations(given)
    assert ("PLANTED" in repr(public), [*map(with_secrets, public)]) == (False, given)
    assert fs.location("https://h/get?k=PLANTED1&sig=3") == public[0]
    with pytest.raises(UsageError, match="twice"):
        fs.locations(["https://a:1x@h/export", "https://b:2x@h/export"])
    assert len(set(fs.locations(["https://a:1x@h/export", "https://b:2x@h/export#2"]))) == 2


def signed(web, name, secret="PLANTED"):
    """The URL of a file that the server gives only for this password and this signature."""
    web.server.refuse = lambda request: (
        (request.login, request.query.get("sig"))
        != (
            f"me:{secret}/@",
            secret,
        )
        and 403
    )
    return f"{web.root.replace('://', f'://me:{secret}%2F@@')}/{name}?sig={secret}"


def test_commands_and_functions_show_no_secret(web, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    web.fill({"a.config": SCHEMA.encode(), "a.csv": ROWS + b"bad\n", "m.yaml": b"monitors: 1"})
    schema, data = signed(web, "a.config"), signed(web, "a.csv")
    outcomes = [
        cli("check", schema, data, "--rejected", "rejected.csv", "--max-bad-row-rate", 0.5),
        cli("read", schema, data, "--out", "out", "--max-bad-row-rate", 0.5, "--json"),
        cli("init", data, f"--schema={schema}"),
        cli("check", schema, signed(web, "gone.csv")),
        cli("config", schema, data),
        cli("check", schema, data.replace("sig=", "sig=wrong")),
    ]
    assert [outcome.status for outcome in outcomes] == [0, 0, 0, 1, 2, 3]
    assert f"{web.root}/a.csv" in Path("rejected.csv").read_text()
    assert "Put yours back" in Path("job.yaml").read_text()
    shown = [repr(outcomes), *everything_in(tmp_path)]
    for call in (
        lambda: list(ctrprep.read_batches(schema, data)),
        lambda: list(ctrprep.read_batches(schema, data.replace("sig=", "sig=wrong"))),
        lambda: ctrprep.Monitors.from_yaml(signed(web, "m.yaml")),
        lambda: ctrprep.open_day(signed(web, "day")),
        lambda: ctrprep.load_model(signed(web, "model")),
    ):
        with pytest.raises(ctrprep.CtrprepError) as caught:
            call()
        shown += traceback.format_exception(caught.value)
    assert [text for text in shown if "PLANTED" in text] == []


@pytest.mark.parametrize("status", [403, 503])
def test_a_drivers_error_shows_no_secret(web, status):
    url = signed(web.fill({"a.csv": ROWS}), "a.csv")
    web.server.refuse = lambda request: "Range" in request.headers and status
    with pytest.raises(StorageError, match=str(status)) as caught, fs.open_file(url) as file:
        file.read(5)
    assert "PLANTED" not in "".join(traceback.format_exception(caught.value))
    assert isinstance(caught.value.__cause__, PermissionError) == (status == 403)


@pytest.mark.parametrize("line", ["data:{}", "threads: {}", "{}: 1", "done_file: {}/{{dya}}"])
def test_a_mistake_in_the_job_shows_no_secret(tmp_path, cli, line):
    text = line.format("https://me:PLANTED{" + "x" * 60 + "@h/a")
    usual = "" if line == "data:{}" else "schema: a.config\ndata: a\noutput: out\n"
    (tmp_path / "job.yaml").write_text(usual + text)
    outcome = cli("status", tmp_path / "job.yaml")
    assert (outcome.status, "PLANTED" in outcome.err) == (2, False)


@pytest.mark.parametrize(
    ("place", "root"),
    [
        ("s3", "s3://OWNKEY:PLAN/TED@bucket/top"),
        ("oss", "oss://OWNKEY:PLANTED@bucket/top"),
        ("oss", "oss://bucket\x01id=OWNKEY\x02key=PLANTED\x02host={}/top"),
    ],
    indirect=["place"],
)
def test_an_object_stores_keys_may_be_in_the_url(place, root):
    place.fill({"a": b"1"}).server.refuse = lambda request: "OWNKEY" not in str(request.headers) and 403
    assert [path for path, _ in match_files(root.format(place.server.address))] == [f"{place.root}/a"]


def everything_in(folder):
    """Each file's name and bytes, as text."""
    return [f"{path} {path.read_bytes()!r}" for path in folder.rglob("*") if path.is_file()]


def test_a_day_from_sftp_to_sftp_and_to_oss(sftp_url, oss, cli, tmp_path, prefect_server):
    for name, content in {
        "0/a.csv": ROWS,
        "1/a.csv": "".join(log_lines(70, 1)).encode(),
        "_SUCCESS": b"",
    }.items():
        fs.write_atomically(f"{sftp_url}/logs/{DAY}/{name}", content)
    job = SampleJob.create(tmp_path / "job")
    for output in (f"{sftp_url}/out", oss.root):
        job.configure(data=f"{sftp_url}/logs/{{day}}/", done_file="_SUCCESS", output=output)
        assert cli("run", job.path, "--day", DAY).status == 0
        assert sum(map(len, ctrprep.open_day(f"{output}/{DAY}").batches())) == 120

    job.configure(data=f"{sftp_url.replace('@', 'PLANTED@')}/logs/{{day}}/")
    refused = cli("check", job.folder / "schema.config", load_job(str(job.path)).data[0].glob(DAY))
    assert (refused.status, "Authentication" in refused.err, "PLANTED" in refused.err) == (3, True, False)


@pytest.mark.slow
def test_every_command_keeps_the_password_of_its_paths(sftp_url, cli, tmp_path, inline_flow, monkeypatch):
    """A path that had lost it would be refused by the server."""
    monkeypatch.chdir(tmp_path)
    logs, out, days = f"{sftp_url}/logs", f"{sftp_url}/out", [DAY, DAY + timedelta(1)]
    for seed, (day, hour) in enumerate(product(days, "01")):
        rows = "".join([*log_lines(300, seed), "bad\n"]).encode()
        fs.write_atomically(f"{logs}/{day}/{hour}/part-00000-of-00001.csv", rows)
        fs.write_atomically(f"{logs}/{day}/{hour}/_SUCCESS", b"")
    fs.write_atomically(schema := f"{sftp_url}/a.config", SCHEMA.encode())
    job = SampleJob.create(
        tmp_path / "job",
        schema=schema,
        data=f"{logs}/{{day}}/{{pass}}/",
        done_file="_SUCCESS",
        output=out,
        rows={"where": "price > 2", "holdout": {"by": "user", "share": 0.2}},
        checks=[{"name": "once", "unique": ["user", "price", "logged"], "action": "warn"}],
        gates={"max_bad_row_rate": 0.1},
    )
    rate, data = ("--max-bad-row-rate", 0.1), f"{logs}/{DAY}/0/,{logs}/{DAY}/1/**"
    for command in [
        ("backfill", job.path, "--from", days[0], "--to", days[1]),
        ("run", job.path, "--day", days[1], "--force"),
        ("status", job.path),
        ("replay", job.path),
        ("prune", job.path, "--keep-days", 2),
        ("check", schema, data, *rate, f"--rejected={sftp_url}/rejected.csv"),
        *[("read", schema, data, *rate, "--out", f"{sftp_url}/read")] * 2,
        ("init", f"{logs}/{{day}}/", "--schema", schema),
    ]:
        outcome = cli(*command)
        assert outcome.status == 0, (command[0], outcome.err)
    window = pickle.loads(pickle.dumps(ctrprep.open_days(out, last=2)))
    assert sum(map(len, window.batches())) == window.rows > 0
    assert ctrprep.open_day(f"{sftp_url}/read").export_multislot(f"{sftp_url}/export").rows == 600


def test_a_new_password_redoes_no_stage(web, cli, tmp_path, prefect_server):
    web.fill({f"{DAY}/a.csv": ROWS, f"{DAY}/_SUCCESS": b"", "a.config": SCHEMA.encode()})
    job, manifests = SampleJob.create(tmp_path), []
    for secret in ("PLANTED1", "PLANTED2"):
        urls = {"data": signed(web, "{day}/a.csv", secret), "schema": signed(web, "a.config", secret)}
        job.configure(**urls, done_file="_SUCCESS")
        manifests.append(cli("run", job.path, "--day", DAY, "--json").json)
    assert manifests[0]["verdict"] == "ready"
    assert (statuses(manifests[1])["precheck"], statuses(manifests[1])["read"]) == ("reused", "reused")
    assert "PLANTED" not in repr(load_job(str(job.configure(webhook="http://h/PLANTED").path)))


@pytest.mark.slow
def test_secrets_in_every_url_of_a_job_are_found_nowhere(web, sftp_url, cases, tmp_path):
    """With a model, on Dask, and with a Prefect server whose database and log are this test's own."""
    import httpx

    case, home, port = cases / "easyrec-models" / "mmoe_two_labels", tmp_path / "seen", free_port()
    fs.copy_folder(str(case / "saved_model"), f"{sftp_url}/model")
    monitors = "monitors: [{name: own, method: AucCalculator, phase: JOINING, label: LABEL, target: LABEL}]"
    schema = (case / "pipeline.config").read_bytes()
    label = ctrprep.load_schema(case / "pipeline.config").labels[0].name
    web.fill({"a.config": schema, "m.yaml": monitors.replace("LABEL", label).encode(), f"{DAY}.done": b""})
    web.fill({f"{DAY}/a.csv": (case / "data.csv").read_bytes() + b"bad\n"})
    env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    env |= {"PREFECT_HOME": str(home), "TMPDIR": str(home), "PREFECT_LOGGING_LEVEL": "DEBUG"}
    env |= {"PREFECT_RESULTS_PERSIST_BY_DEFAULT": "true"}
    home.mkdir()
    server_env = {"PREFECT_SERVER_API_AUTH_STRING": "me:PLANTED", "PREFECT_SERVER_UI_ENABLED": "false"}

    with (
        store_mocks.serving(Receiver) as hook,
        local_server("127.0.0.1", port, os.environ | env | server_env),
    ):
        job = SampleJob(tmp_path).configure(
            schema=signed(web, "a.config"),
            monitors=signed(web, "m.yaml"),
            data=signed(web, "{day}/*.csv"),
            done_file=signed(web, "{day}.done"),
            model=f"{sftp_url}/model",
            output=f"{sftp_url}/out",
            webhook=f"http://me:PLANTED@{hook.address}/PLANTED?token=PLANTED",
            dask=component("CTRPREP_TEST_DASK", "Dask cluster").replace("://", "://me:PLANTED@"),
            gates={"max_bad_row_rate": 0.01},
        )

        def run(password="PLANTED"):
            command = [sys.executable, "-m", "ctrprep", "run", job.path, "--day", str(DAY)]
            api = {"PREFECT_API_URL": f"http://me:{password}@127.0.0.1:{port}/api"}
            return subprocess.run(command, env=env | api, capture_output=True, text=True)

        runs = [run(), run("PLANTED-wrong")]
        allowed = web.server.refuse
        web.server.refuse = lambda request: 503 if request.name.endswith(".csv") else allowed(request)
        runs.append(run())
        assert [each.returncode for each in runs] == [0, 3, 3], runs[0].stderr[-3000:]
        with httpx.Client(base_url=f"http://127.0.0.1:{port}/api", auth=("me", "PLANTED")) as client:
            eventually(lambda: events_of(client, "sample"))

    assert [request.split()[1] for request in hook.requests] == ["/PLANTED?token=PLANTED"]
    with sqlite3.connect(home / "prefect.db") as database:
        rows = list(database.iterdump())
    output = everything_in(Path("/", sftp_url.split("/", 3)[3], "out"))
    places = {"database": rows, "output": output, "webhook": [*map(repr, hook.files.values())]}
    places["console"] = [each.stdout + each.stderr for each in runs]
    assert all(any(f"{DAY}" in text for text in texts) for texts in places.values())
    assert all(
        any(f"{web.root}/{DAY}/a.csv" in text for text in places[name]) for name in ("database", "output")
    )
    places["Prefect's files"] = everything_in(home)
    assert not [text for text in everything_in(home / "storage") if "pickle" in text]  # it would hide them
    password = sftp_url.partition("@")[0].rpartition(":")[2]
    for name, texts in places.items():
        assert not [text[:300] for text in texts if "PLANTED" in text or password in text], name


class Receiver(store_mocks.Web):
    def respond(self):
        self.files[len(self.files)] = json.loads(self.body)
        self.answer(200 if self.login == "me:PLANTED" else 401)
