"""One real `ctrprep serve`, with its own server, and every way of starting a run."""

import os
import signal
import socket
import subprocess
import uuid
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx
import pytest

from ctrprep.config.job import load_job
from tests.operations.support import give_verdict
from tests.support.jobs import DAY, SampleJob, statuses
from tests.support.processes import descendants, eventually, free_port, is_alive, start_ctrprep

pytestmark = pytest.mark.slow

# Most of the time, the date here is not the date in UTC.
ZONE = "Pacific/Kiritimati"
TODAY = datetime.now(UTC).date()


@dataclass
class Served:
    process: subprocess.Popen
    port: int
    api: httpx.Client
    job: SampleJob  # takes arrivals and runs from the UI
    nightly: SampleJob
    log: Path
    gated: SampleJob  # whose days are all blocked
    pages: str

    def deployment(self, name):
        return self.api.get(f"/deployments/name/ctrprep/{name}").json()

    def runs(self, day):
        return self.api.post(
            "/flow_runs/filter", json={"flow_runs": {"name": {"any_": [f"sample {day}"]}}}
        ).json()

    def finished_runs(self, day, count=1):
        def look():
            ended = [run for run in self.runs(day) if run["end_time"]]
            return len(ended) >= count and sorted(ended, key=lambda run: run["created"])

        return eventually(look)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder, port, pages_port = tmp_path_factory.mktemp("served"), free_port(), free_port()
    job = SampleJob.create(folder / "sample", done_file="_SUCCESS", drift="off")
    gated = SampleJob.create(folder / "gated", name="gated", gates={"min_auc": 0.99})
    schedule = {"cron": "30 2 1 1 *", "timezone": ZONE, "lag_days": 2}
    nightly = SampleJob.create(folder / "nightly", name="nightly", schedule=schedule)
    for age in (1, 9):
        job.deliver(TODAY - timedelta(days=age), done=True)
    env = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"}
    env["PREFECT_HOME"] = str(folder / "prefect")
    log = folder / "log"
    with log.open("w") as file:
        process = start_ctrprep(
            "serve",
            job.path,
            nightly.path,
            gated.path,
            "--port",
            port,
            "--reports-port",
            pages_port,
            env=env,
            stdout=file,
            stderr=file,
        )
    try:
        eventually(lambda: f"UI: http://127.0.0.1:{port}" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        url = f"http://127.0.0.1:{port}/api"
        with httpx.Client(base_url=url, timeout=60) as api:
            yield Served(process, port, api, job, nightly, log, gated, f"http://127.0.0.1:{pages_port}")
    finally:
        process.terminate()
        process.wait()
        print(log.read_text())


@pytest.fixture
def notify(served, cli):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    def send(day):
        with temporary_settings({PREFECT_API_URL: f"http://127.0.0.1:{served.port}/api"}):
            outcome = cli("notify", served.job.path, "--day", day, "--json")
        assert outcome.status == 0, outcome.err
        return outcome.json

    return send


def test_the_watcher_prepares_a_day_that_landed_while_it_was_down(served):
    yesterday = TODAY - timedelta(days=1)
    assert [run["state_type"] for run in served.finished_runs(yesterday)] == ["COMPLETED"]
    assert served.job.manifest(yesterday)["day"] == str(yesterday)
    assert not served.job.output(TODAY - timedelta(days=9)).exists()


def test_the_schedule_prepares_the_day_of_its_own_time_zone(served):
    deployment = served.deployment("nightly")
    [schedule] = deployment["schedules"]
    assert (schedule["schedule"]["cron"], schedule["schedule"]["timezone"]) == ("30 2 1 1 *", ZONE)

    # Nobody waits for New Year: the registered schedule is moved to a few seconds from now.
    due = datetime.now(ZoneInfo(ZONE)) + timedelta(seconds=3)
    day = due.date() - timedelta(days=2)
    served.nightly.deliver(day)
    soon = {"cron": f"{due.minute} {due.hour} {due.day} {due.month} * {due.second}", "timezone": ZONE}
    path = f"/deployments/{deployment['id']}"
    served.api.patch(f"{path}/schedules/{schedule['id']}", json={"schedule": soon}).raise_for_status()
    served.api.post(
        f"{path}/schedule", json={"start_time": (due - timedelta(seconds=1)).isoformat(), "max_runs": 1}
    ).raise_for_status()
    eventually(lambda: served.nightly.is_ready(day))
    assert [path.name for path in (served.nightly.folder / "out").glob("2*")] == [str(day)]


def test_notify_starts_a_day_once_and_again_after_a_failure(served, notify):
    served.job.write("_SUCCESS", [])
    first, repeat = notify(DAY), notify(DAY)
    assert (first["started"], repeat["started"], repeat["flow_run"]) == (True, False, first["flow_run"])
    [blocked] = served.finished_runs(DAY)
    assert blocked["state_type"] == "FAILED"
    assert "No data file matches" in blocked["state"]["message"]

    served.job.deliver()
    assert notify(DAY)["started"]
    assert served.finished_runs(DAY, 2)[1]["state_type"] == "COMPLETED"
    assert notify(DAY) == {"day": str(DAY), "flow_run": None, "started": False}
    assert "FailedRun" not in served.log.read_text()


def test_the_days_without_a_verdict_are_named(served):
    give_verdict(load_job(str(served.job.path)), TODAY - timedelta(days=400))
    span = f"without a verdict: {TODAY - timedelta(days=366)} to {TODAY - timedelta(days=4)}."
    eventually(lambda: span in served.log.read_text())


def test_an_event_starts_its_day(served):
    day = date(2024, 4, 1)
    served.job.deliver(day, done=True)
    event = {
        "id": str(uuid.uuid4()),
        "occurred": datetime.now(UTC).isoformat(),
        "event": "ctrprep.data.arrived",
        "resource": {"prefect.resource.id": "ctrprep.dataset.sample"},
        "payload": {"day": 20240401},
    }
    served.api.post("/events", json=[event]).raise_for_status()
    assert [run["state_type"] for run in served.finished_runs(day)] == ["COMPLETED"]
    assert served.job.is_ready(day)


def test_the_form_in_the_ui_starts_its_day(served, browser):
    day = date(2024, 5, 1)
    served.job.deliver(day, done=True)
    page = browser.new_page()
    page.set_default_timeout(120_000)
    ui = f"http://127.0.0.1:{served.port}/v2"
    page.goto(f"{ui}/deployments/deployment/{served.deployment('sample')['id']}/run")
    page.get_by_text("The data day, as 2026-12-24").wait_for()
    page.get_by_text("Redo every stage").wait_for()
    page.get_by_label("day").fill(str(day))
    with page.expect_response("**/create_flow_run") as submitted:
        page.get_by_role("button", name="Submit").click()
    assert submitted.value.ok

    [run] = served.finished_runs(day)
    assert (run["state_type"], statuses(served.job.manifest(day))["read"]) == ("COMPLETED", "ran")
    page.goto(f"{ui}/runs/flow-run/{run['id']}?tab=TaskRuns")
    page.get_by_text("precheck 1 of 2").first.wait_for()
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text(f"ctrprep-sample-{day}").first.click()
    page.get_by_text("pass_auc").first.wait_for()


def test_from_the_overview_to_the_run_and_back_and_an_acceptance(served, browser):
    page, day = browser.new_page(), date(2024, 5, 2)
    page.set_default_timeout(90_000)
    page.goto(served.pages)
    page.get_by_role("link", name="gated").click()
    assert page.inner_text("h1") == "No days yet"

    served.gated.deliver(day)
    request = f"/deployments/{served.deployment('gated')['id']}/create_flow_run"
    assert served.api.post(request, json={"parameters": {"day": "12/24/2026"}}).is_client_error
    run = served.api.post(request, json={"parameters": {"day": str(day)}}).json()
    eventually(lambda: served.api.get(f"/flow_runs/{run['id']}").json()["state_name"] == "Blocked")
    page.reload()
    page.locator("#blocked").get_by_role("link", name=str(day)).click()
    report = page.url
    page.get_by_role("link", name="Run in Prefect").click()
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text(f"ctrprep-gated-{day}").first.click()
    assert page.get_by_role("link", name="Open the report").first.get_attribute("href") == report

    page.goto(report)
    page.get_by_role("link", name="Accept it in the browser").click()
    page.get_by_text("Why the day is fit").wait_for()
    page.get_by_label("reason").fill("<b>a holiday</b>")
    page.get_by_label("by").first.fill("ops")
    page.get_by_role("button", name="Submit").click()
    eventually(lambda: served.gated.is_ready(day))
    page.goto(f"{served.pages}/gated/")
    assert "Accepted by ops: <b>a holiday</b>" in page.inner_text("#days")


def test_sigterm_stops_all_that_was_started_even_a_run(served, notify):
    day = date(2024, 6, 1)
    notify(day)
    eventually(lambda: any(run["state_type"] == "RUNNING" for run in served.runs(day)))
    started = descendants(served.process.pid)
    assert len(started) >= 5

    served.process.send_signal(signal.SIGTERM)
    assert served.process.wait() == 0
    eventually(lambda: not any(map(is_alive, started)), seconds=10)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", served.port))
