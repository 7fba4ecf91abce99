"""What the person on call gets from Prefect: named states, forms and alerts."""

import json
import os
import re
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import pytest
from prefect.client.schemas.filters import FlowRunFilter
from prefect.exceptions import PrefectHTTPStatusError
from prefect.flow_engine import run_flow
from prefect.states import Crashed

from ctrprep.config.job import load_job
from ctrprep.deployments.ports import free_port
from ctrprep.deployments.register import deployments_of
from ctrprep.flows import alerting
from ctrprep.flows.accept import accept
from ctrprep.flows.backfill import backfill
from ctrprep.flows.forms import Day
from ctrprep.tasks.tell import alert
from tests.operations.support import SECRET
from tests.support.jobs import DAY, SampleJob
from tests.support.prefect_runs import finished_tasks, last_flow_run
from tests.support.processes import descendants, eventually, is_alive, start_ctrprep

NEXT_DAY = DAY + timedelta(1)


def serve(job):
    return [each.apply() for each in deployments_of(load_job(str(job.path)), "http://127.0.0.1:9")]


@pytest.fixture
def alerted(tmp_path, webhook, monkeypatch, prefect_server, request):
    """A job whose alerts go to the webhook's server."""
    monkeypatch.setattr(alert, "retry_delay_seconds", 0)
    monkeypatch.setenv("ONCALL_URL", webhook.url.replace("http:", "json:"))
    alerts = {"urls": ["${ONCALL_URL}"], "ready_by": "7:00"}
    return SampleJob.create(tmp_path, name=request.node.name, alerts=alerts)


def titles(webhook):
    return [body["title"].split(f"{DAY} ")[1] for body in webhook.bodies]


def test_the_forms_take_every_real_day_and_no_other():
    pattern = Day.__metadata__[0].json_schema_extra["if"]["pattern"]
    for year in (1900, 2000, 2024, 2026):
        real = {str(date(year, 1, 1) + timedelta(number)) for number in range(366)}
        for text in (f"{year}-{month:02}-{day:02}" for month in range(14) for day in range(33)):
            assert (
                bool(re.search(pattern, text))
                == bool(re.search(pattern, text.replace("-", "")))
                == (text in real)
            )


@pytest.mark.slow
def test_runs_are_named_linked_and_found_together(tmp_path, prefect, cli, webhook):
    job = SampleJob.create(tmp_path, name="on call", gates={"min_auc": 0.99}, webhook=webhook.url)
    daily, accepting, filling, _ = serve(job)
    job.deliver()
    assert cli("run", job.path, "--day", DAY).status == 1
    blocked, report = last_flow_run(prefect), f"http://127.0.0.1:9/on%20call/{DAY}/report.html"
    assert (blocked.state.name, webhook.bodies[0]["report_url"]) == ("Blocked", report)
    assert re.search(f"under the minimum.*{report}$", blocked.state.message)
    assert finished_tasks(prefect, blocked, "verdict")["verdict"].state.name == "Blocked"
    assert str(blocked.id) in job.manifest()["links"]["run"]
    assert str(accepting) in job.manifest()["links"]["accept"]

    def submit(flow, deployment, **parameters):
        run = prefect.create_flow_run_from_deployment(deployment, parameters=parameters)
        return run_flow(flow, run, run.parameters, return_type="state").name

    for deployment, wrong in (
        (daily, {"day": "12/24/2026"}),
        (accepting, {"day": str(DAY), "reason": " "}),
        (accepting, {"day": str(DAY)}),
        (filling, {"first": str(DAY), "last": "2026-02-30"}),
    ):
        with pytest.raises(PrefectHTTPStatusError, match=r"was expected|is a required"):
            prefect.create_flow_run_from_deployment(deployment, parameters=wrong)
    assert submit(accept, accepting, day=str(DAY), reason="stale model", by="ops") == "Ready"
    assert job.manifest()["acceptance"].items() >= {"by": "ops", "reason": "stale model"}.items()
    assert submit(backfill, filling, first=str(DAY), last=str(NEXT_DAY)) == "Blocked"
    assert submit(accept, accepting, day=str(NEXT_DAY), reason="it has no files") == "Refused"
    for name in (f"backfill {DAY} to {NEXT_DAY}", f"on call {NEXT_DAY} accept"):
        [run] = prefect.read_flow_runs(flow_run_filter=FlowRunFilter(name={"any_": [name]}))
        assert run.state.message.endswith("Overview: http://127.0.0.1:9/on%20call/")
    assert len(prefect.read_flow_runs(flow_run_filter=FlowRunFilter(tags={"all_": ["ctrprep:on call"]}))) == 6


@pytest.mark.slow
def test_one_alert_for_a_block_and_one_for_the_recovery(alerted, cli, webhook):
    alerted.write("a.csv", ["1,u1,<b>,0.5\n"])
    webhook.status = 503
    outcome = cli("run", alerted.path, "--day", DAY)
    assert (outcome.status, "URL 1 of `alerts` is not sent yet" in outcome.err) == (1, True)
    webhook.status = 200
    assert [cli("run", alerted.path, "--day", DAY, *more).status for more in ([], ["--force"])] == [1, 1]
    alerted.write("a.csv", [])
    alerted.deliver()
    assert [cli("run", alerted.path, "--day", DAY).status for _ in range(2)] == [0, 0]

    assert titles(webhook) == ["is blocked", "is ready now"]
    assert re.search(r"not a number.*a\.csv:1.*\n.*report\.html$", webhook.bodies[0]["message"])
    stored = [path.read_bytes() for path in (alerted.folder / "out").rglob("*") if path.is_file()]
    assert SECRET not in outcome.err + outcome.out + repr(load_job(str(alerted.path))) + str(stored)


def test_the_watcher_alerts_of_a_crash_and_of_lateness_once(alerted, prefect, cli, webhook):
    daily, job = serve(alerted)[0], load_job(str(alerted.path))
    morning = datetime(NEXT_DAY.year, NEXT_DAY.month, NEXT_DAY.day, 6, 59, tzinfo=UTC)
    assert (alerting.watch_for_alerts(job, morning), titles(webhook)) == ([], [])
    prefect.create_flow_run_from_deployment(
        daily, parameters={"day": str(DAY)}, state=Crashed(message="Killed.")
    )
    for minutes in (0, 1, 2):
        assert alerting.watch_for_alerts(job, morning + timedelta(minutes=minutes)) == []
    alerted.deliver()
    assert cli("run", alerted.path, "--day", DAY).status == 0
    alerting.watch_for_alerts(job, morning + timedelta(minutes=3))
    assert titles(webhook) == ["ended with no verdict", "is not ready by 07:00 (UTC)", "is ready now"]


def test_a_run_that_fails_says_so_itself(alerted, cli, webhook, no_retry_delays):
    alerted.deliver()
    (alerted.output() / "manifest.json").mkdir(parents=True)
    assert cli("run", alerted.path, "--day", DAY).status == 3
    assert titles(webhook) == ["ended with no verdict"]


@pytest.mark.parametrize(("url", "words"), [("${NOT_SET}", "NOT_SET"), (f"nothing://{SECRET}", "Apprise")])
def test_serve_refuses_an_alert_url_that_cannot_work(tmp_path, cli, url, words):
    outcome = cli("serve", SampleJob.create(tmp_path, alerts=url).path)
    assert (outcome.status, words in outcome.err, SECRET in outcome.err) == (2, True, False)


@pytest.mark.slow
def test_no_task_stays_running_on_the_embedded_server(tmp_path):
    job = SampleJob.create(tmp_path)
    job.deliver()
    env = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"}
    with start_ctrprep("run", job.path, "--day", DAY, env=env | {"PREFECT_HOME": str(tmp_path)}) as process:
        assert process.wait() == 0
    with closing(sqlite3.connect(tmp_path / "prefect.db")) as database:
        states = dict(database.execute("SELECT name, state_type FROM task_run"))
    assert (set(states.values()), {"announce", "verdict"} <= states.keys()) == ({"COMPLETED"}, True)
    assert json.loads((job.output() / "manifest.json").read_text())["links"]["run"] == ""


@pytest.mark.slow
def test_the_embedded_server_ends_with_a_run_that_is_killed(tmp_path):
    job = SampleJob.create(tmp_path, done_file="_SUCCESS")
    env = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"}
    options = {"env": env | {"PREFECT_HOME": str(tmp_path)}, "stderr": subprocess.PIPE}
    with start_ctrprep("run", job.path, "--day", DAY, **options) as process:
        next(line for line in process.stderr if "Waiting up to" in line)
        servers = [each for each in descendants(process.pid) if each.cmdline()[2:4] == ["-m", "uvicorn"]]
        family = descendants(process.pid)
        process.kill()
    assert len(servers) == 1
    eventually(lambda: not any(map(is_alive, family)))


@pytest.mark.slow
def test_an_alert_comes_once_across_a_restart_of_serve(alerted, webhook):
    alerted.configure(name="restarted", alerts={"urls": "${ONCALL_URL}", "ready_by": "00:00"})

    def serving_until(condition):
        with start_ctrprep(
            "serve", alerted.path, "--reports-port", free_port(), stdout=subprocess.PIPE
        ) as process:
            try:
                next(line for line in process.stdout if "Ctrl-C" in line)
                eventually(condition)
            finally:
                process.terminate()

    log = alerted.folder / "out" / "history" / "alerts.json"
    webhook.status = 503
    serving_until(lambda: webhook.requests)
    webhook.status = 200
    serving_until(lambda: '"unsent": []' in log.read_text())
    alerting.watch_for_alerts(load_job(str(alerted.path)))
    assert ["is not ready by" in body["title"] for body in webhook.bodies] == [True]
