"""Passes under Prefect: which runs are started, and a real click log that is delivered hour by hour."""

import os
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pandas as pd
import pytest
from prefect.events import emit_event
from prefect.states import Completed, Running

from ctrprep.deployments.ports import free_port
from ctrprep.flows import passes
from ctrprep.flows.arrival import PASSES_AT_ONCE, request_due_days
from tests.operations.support import payloads_of, queued, register, work_off
from tests.support.passes import PassJob
from tests.support.processes import eventually, start_ctrprep

pytestmark = pytest.mark.slow

TODAY = datetime.now(UTC).date()
YESTERDAY = TODAY - timedelta(1)


def waiting(prefect, deployment):
    return [run.parameters.get("pass_name", "day") for run in queued(prefect, deployment)]


def test_the_watcher_starts_whole_passes_in_order_and_then_their_day(tmp_path, prefect):
    job = PassJob.create(tmp_path, name=tmp_path.name)
    loaded, deployment = register(job)
    names = [str(number) for number in range(8, 9 + PASSES_AT_ONCE)]
    for name in names:
        job.land(name, YESTERDAY)

    def watch():
        request_due_days(loaded)
        return waiting(prefect, deployment)

    assert watch() == watch() == names[:-1]
    assert {state.name for state in work_off(prefect, deployment)} == {"Ready"}
    assert watch() == [names[-1], "day"]
    work_off(prefect, deployment)
    assert watch() == []
    assert [each.get("pass") for each in payloads_of(prefect, loaded.name)] == [*names, None]

    job.land("9", YESTERDAY, seed=1)
    assert watch() == ["9", "day"]


def test_a_pass_waits_for_those_that_were_started_before_it(tmp_path, prefect, monkeypatch):
    job = PassJob.create(tmp_path, name="in-order")
    loaded, deployment = register(job)
    for name in ("08", "09"):
        job.land(name, TODAY)
    request_due_days(loaded)
    first, waits = queued(prefect, deployment)[0], []
    prefect.set_flow_run_state(first.id, Running())

    def end_the_first(_):
        waits.append(job.output(TODAY).exists())
        prefect.set_flow_run_state(first.id, Completed())

    monkeypatch.setattr(passes, "time", SimpleNamespace(sleep=end_the_first))
    assert [state.name for state in work_off(prefect, deployment)] == ["Ready"]
    assert waits == [False]


def test_notify_starts_the_whole_passes_and_no_day_that_is_still_filling(tmp_path, prefect, cli):
    job = PassJob.create(tmp_path, name=tmp_path.name)
    _, deployment = register(job)
    job.land("08", TODAY)
    job.land("09", TODAY, done=False)
    first, again = (cli("notify", job.path, "--day", TODAY, "--json").json for _ in range(2))
    assert [each["passes"]["08"]["started"] for each in (first, again)] == [True, False]
    assert waiting(prefect, deployment) == ["08"]
    work_off(prefect, deployment)
    assert "pass 08 is ready already" in cli("notify", job.path, "--day", TODAY, "--pass", "08").out
    assert cli("notify", job.path, "--day", TODAY, "--pass", "8").status == 2


def test_an_arrival_event_may_name_a_pass(tmp_path, prefect):
    _, deployment = register(PassJob.create(tmp_path, name="by-event"))

    def asked_for(**payload):
        resource = {"prefect.resource.id": "ctrprep.dataset.by-event"}
        emit_event("ctrprep.data.arrived", resource, payload={"day": str(TODAY), **payload})
        return {*waiting(prefect, deployment)}

    eventually(lambda: "09" in asked_for(**{"pass": "09"}))  # a new trigger misses the first events
    eventually(lambda: asked_for() == {"09", ""})


@pytest.fixture
def kuairand(cases, tmp_path):
    """A job for the log, and the rows of each of its days by hour."""
    log = pd.read_parquet(cases / "real-days" / "kuairand.parquet", dtype_backend="pyarrow")
    days = [{f"{hour:02}": own for hour, own in rows.groupby("hour")} for _, rows in log.groupby("day")]
    settings = {"name": "kuairand", "schema": str(cases / "real-days" / "kuairand.config"), "monitors": None}
    return PassJob.create(tmp_path, **settings), settings, days


def as_lines(rows):
    return [rows.drop(columns="day").to_csv(index=False)]


def test_hardly_any_pass_of_a_real_log_is_blocked(kuairand, cli, inline_flow):
    job, _, days = kuairand
    statuses = []
    for number, hours in enumerate(days):
        day = datetime(2022, 4, 25).date() + timedelta(number)
        for name, rows in hours.items():
            job.land(name, day, lines=as_lines(rows))
            statuses.append(cli("run", job.path, "--day", day, "--pass", name).status)
    assert (len(statuses), {*statuses} <= {0, 1}) == (14 * 24, True)
    assert sum(statuses) <= 0.01 * len(statuses)


def test_under_serve_an_emptied_column_is_alerted_once_before_the_next_pass_lands(kuairand, webhook):
    job, settings, days = kuairand
    job.configure(**settings, alerts=webhook.url.replace("http", "json"))
    env = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"}
    ports = "--port", free_port(), "--reports-port", free_port()
    with (job.folder / "log").open("w") as log:
        env["PREFECT_HOME"] = str(job.folder / "prefect")
        server = start_ctrprep("serve", job.path, *ports, env=env, stdout=log, stderr=log)

    def land(name):
        rows = days[0][name]
        job.land(name, TODAY, lines=as_lines(rows.assign(author_id="") if name >= "09" else rows))
        overview = job.folder / "out" / "index.html"  # which a run writes after its alerts
        eventually(lambda: overview.exists() and f"passes/{name}/" in overview.read_text(), seconds=400)
        return [(body["title"], body["message"]) for body in webhook.bodies]

    try:
        assert land("08") == []
        [(title, text)] = alerts = land("09")
        assert title == f"kuairand {TODAY} pass 09 is blocked"
        assert text.startswith("author_id has a value in 0% of the rows")
        assert land("10") == alerts
    finally:
        server.terminate()
        server.wait()
        print((job.folder / "log").read_text())
