"""What is registered with a server, and what commands do without one."""

import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from unittest.mock import Mock

import httpx
import pytest
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.events import emit_event
from prefect.flow_engine import run_flow
from prefect.settings import PREFECT_API_URL, PREFECT_CLIENT_MAX_RETRIES, temporary_settings
from prefect.states import Scheduled
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from ctrprep.config.job import load_job
from ctrprep.deployments.ports import free_port
from ctrprep.deployments.register import crash_automation, deployment_of, register_automation
from ctrprep.deployments.server import local_server
from ctrprep.deployments.train_when_ready import train, when_ready
from ctrprep.flows.daily import daily
from tests.operations.support import runs_of
from tests.support.jobs import DAY, SampleJob
from tests.support.prefect_runs import last_flow_run
from tests.support.processes import eventually, start_ctrprep


def test_a_run_that_starts_late_prepares_the_day_that_it_was_scheduled_for(tmp_path, prefect):
    job = SampleJob.create(tmp_path, name="late", schedule={"timezone": "Asia/Shanghai", "lag_days": 1})
    job.deliver(DAY)
    due = datetime(DAY.year, DAY.month, DAY.day, 18, 30, tzinfo=UTC)
    deployment = deployment_of(load_job(str(job.path))).apply()
    flow_run = prefect.create_flow_run_from_deployment(deployment, state=Scheduled(scheduled_time=due))

    assert run_flow(daily, flow_run, flow_run.parameters, return_type="state").is_completed()
    assert job.is_ready(DAY)
    assert prefect.read_flow_run(flow_run.id).name == f"late {DAY}"


@pytest.mark.slow
def test_the_example_trains_once_for_a_ready_day(tmp_path, prefect, cli):
    job = SampleJob.create(tmp_path, name="trained")
    trigger = when_ready("trained")
    deployment = train.to_deployment(
        "train", triggers=[trigger], entrypoint_type=EntrypointType.MODULE_PATH
    ).apply()
    days = [DAY, DAY + timedelta(days=1)]
    for day in days:
        job.deliver(day)
    assert [cli("run", job.path, "--day", day).status for day in (days[0], *days)] == [0, 0, 0]

    def folders():
        return sorted(run.parameters["folder"] for run in runs_of(prefect, deployment))

    eventually(lambda: len(set(folders())) == 2)
    assert folders() == [str(job.output(day)) for day in days]


@pytest.mark.slow
def test_a_server_on_sqlite_refuses_no_run_while_others_are_written(tmp_path):
    env = os.environ | {"PREFECT_HOME": str(tmp_path), "PREFECT_SERVER_UI_ENABLED": "false"}
    with (
        local_server("127.0.0.1", free_port(), env) as (address, _),
        httpx.Client(base_url=f"{address}/api", timeout=120) as api,
    ):
        flow = api.post("/flows/", json={"name": "train"}).json()["id"]
        deployment = api.post("/deployments/", json={"name": "train", "flow_id": flow}).json()["id"]

        def start_run(number):
            return api.post(
                f"/deployments/{deployment}/create_flow_run", json={"name": str(number)}
            ).status_code

        with ThreadPoolExecutor(4) as pool:
            assert Counter(pool.map(start_run, range(100))) == {201: 100}
        assert api.post("/flow_runs/count").json() == 100


@pytest.mark.slow
def test_a_dead_run_is_marked_crashed(tmp_path, prefect):
    impatient = crash_automation()
    impatient.trigger.within = timedelta(seconds=10)  # the least that Prefect allows
    register_automation(crash_automation())
    register_automation(impatient)
    [automation] = prefect.read_automations_by_name(impatient.name)
    job = SampleJob.create(tmp_path, done_file="_SUCCESS")
    try:
        with start_ctrprep("run", job.path, "--day", DAY, stderr=subprocess.PIPE) as process:
            next(line for line in process.stderr if "Waiting up to" in line)
            flow_run = last_flow_run(prefect)
            beats = {
                "event": {"name": ["prefect.flow-run.heartbeat"]},
                "resource": {"id": [f"prefect.flow-run.{flow_run.id}"]},
            }
            eventually(
                lambda: prefect.request("POST", "/events/filter", json={"filter": beats}).json()["total"]
            )
            process.kill()
        eventually(lambda: prefect.read_flow_run(flow_run.id).state.is_crashed())
        assert "No heartbeat" in prefect.read_flow_run(flow_run.id).state.message
    finally:
        prefect.delete_automation(automation.id)


@pytest.mark.slow
def test_a_pool_has_what_serve_registers_and_its_worker_prepares_a_day(tmp_path, prefect):
    job = SampleJob.create(tmp_path, name="my-job", schedule={"cron": "30 2 * * *"})
    text = (files("ctrprep.deployments") / "prefect.yaml").read_text()
    (tmp_path / "prefect.yaml").write_text(text.replace("/srv/ctrprep/job.yaml", str(job.path)))
    template = ProcessWorker.get_default_base_job_template()
    prefect.create_work_pool(WorkPoolCreate(name="ctrprep", type="process", base_job_template=template))
    subprocess.run(
        [sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--all"], cwd=tmp_path, check=True
    )

    served = deployment_of(load_job(str(job.path)))
    pooled = prefect.read_deployment_by_name("ctrprep/my-job")
    assert (pooled.parameters, pooled.work_pool_name) == (served.parameters, "ctrprep")
    assert pooled.schedules[0].schedule.model_dump() == served.schedules[0].schedule.model_dump()
    [automation] = prefect.read_resource_related_automations(f"prefect.deployment.{pooled.id}")
    expected = served.triggers[0]
    assert (automation.trigger.expect, automation.actions[0].parameters) == (
        expected.expect,
        expected.parameters,
    )
    assert automation.trigger.match.root == {"prefect.resource.id": "ctrprep.dataset.my-job"}
    for name in ("watch", "accept", "give-up", "backfill"):
        assert prefect.read_deployment_by_name(f"ctrprep-{name}/my-job").parameters == served.parameters

    job.deliver()
    run = prefect.create_flow_run_from_deployment(pooled.id, parameters={"day": str(DAY)})
    for deployment in (pooled, prefect.read_deployment_by_name("ctrprep-watch/my-job")):
        prefect.pause_deployment(deployment.id)
    worker = [
        "-m",
        "prefect",
        "worker",
        "start",
        "--pool",
        "ctrprep",
        "--run-once",
        "--install-policy",
        "never",
    ]
    subprocess.run([sys.executable, *worker], cwd=tmp_path, check=True, timeout=300)
    assert (prefect.read_flow_run(run.id).state.name, job.is_ready()) == ("Ready", True)


@pytest.mark.slow
def test_jobs_with_awkward_names_are_registered_apart_and_can_be_notified(tmp_path, prefect, cli):
    names = ["odd", "odd#2", "odd?x", "odd.py", "..", "点击 率"]
    jobs = [SampleJob.create(tmp_path / str(number), name=name) for number, name in enumerate(names)]
    first, again = ([deployment_of(load_job(str(job.path))).apply() for job in jobs] for _ in range(2))
    assert first == again
    for name, job, deployment in zip(names, jobs, first, strict=True):
        assert prefect.read_deployment(deployment).name == name
        assert cli("notify", job.path, "--day", DAY, "--json").json["started"]
        [run] = runs_of(prefect, deployment)
        assert run.parameters == {"job": str(job.path), "day": str(DAY)}


def test_an_arrival_event_starts_a_run_whatever_its_day_is_sent_as(tmp_path, prefect):
    deployment = deployment_of(load_job(str(SampleJob.create(tmp_path, name="numbered").path))).apply()
    probe = "2000-01-01"

    def send(payload):
        emit_event(
            "ctrprep.data.arrived", {"prefect.resource.id": "ctrprep.dataset.numbered"}, payload=payload
        )

    def is_listening():
        """The server loads a new trigger some time after it has stored it, and misses events until then."""
        send({"day": probe})
        return runs_of(prefect, deployment)

    def days():
        return sorted(day for run in runs_of(prefect, deployment) if (day := run.parameters["day"]) != probe)

    eventually(is_listening)
    for payload in ({"day": 20240305}, {"day": "2024-03-06"}, {"date": "2024-03-07"}, {"day": "3/8/2024"}):
        send(payload)
    eventually(lambda: len(days()) == 4)
    assert days() == ["2024-03-06", "20240305", "none given", "none given"]


def test_notify_says_so_when_no_job_is_served(tmp_path, cli, prefect_server):
    outcome = cli("notify", SampleJob.create(tmp_path, name="unserved").path, "--day", DAY)
    assert (outcome.status, "no job named 'unserved'" in outcome.err) == (3, True)


@pytest.mark.parametrize("command", ["notify", "run"])
def test_a_server_that_is_down_gives_status_3(tmp_path, cli, command):
    url = f"http://127.0.0.1:{free_port()}/api"
    with temporary_settings({PREFECT_API_URL: url, PREFECT_CLIENT_MAX_RETRIES: 0}):
        outcome = cli(command, SampleJob.create(tmp_path).path, "--day", DAY)
    assert (outcome.status, f"{url} cannot be reached" in outcome.err) == (3, True)


@pytest.mark.parametrize(
    ("settings", "options", "mentions"),
    [
        ({}, ["--host", "0.0.0.0"], "without a password"),
        ({"schedule": {"cron": "61 2 * * *"}}, [], "not a cron"),
    ],
)
def test_serve_refuses_before_it_starts_anything(tmp_path, cli, settings, options, mentions):
    with temporary_settings(restore_defaults=[PREFECT_API_URL]):
        outcome = cli("serve", SampleJob.create(tmp_path, **settings).path, *options)
    assert (outcome.status, mentions in outcome.err) == (2, True)


def test_a_server_has_no_analytics_whoever_starts_it(monkeypatch):
    start = Mock(side_effect=InterruptedError)  # a real one would call out, were this to fail
    monkeypatch.setattr("ctrprep.deployments.server.child_process", start)
    with pytest.raises(InterruptedError), local_server("127.0.0.1", free_port(), env={}):
        pass
    _, _, env = start.call_args.args
    assert (env["PREFECT_SERVER_ANALYTICS_ENABLED"], env["DO_NOT_TRACK"]) == ("false", "1")
