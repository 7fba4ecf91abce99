"""One real `ctrprep serve`, with its own server, and every way of starting a run."""

import re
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
from ctrprep.deployments.ports import free_port
from tests.operations.support import give_verdict, own_server_env, reload_until, run_from_a_shell, serving
from tests.support.jobs import DAY, SampleJob, log_lines, statuses
from tests.support.processes import descendants, eventually, is_alive

pytestmark = pytest.mark.slow

# Most of the time, the date here is not the date in UTC.
ZONE = "Pacific/Kiritimati"
TODAY = datetime.now(UTC).date()
SHELL_DAYS = [DAY + timedelta(number) for number in range(3)]


@dataclass
class Served:
    process: subprocess.Popen
    port: int
    api: httpx.Client
    job: SampleJob  # takes arrivals and runs from the UI
    nightly: SampleJob
    log: Path
    by_hand: SampleJob  # was run from a shell before `serve` started; its last two days are blocked
    pages: str

    def deployment(self, name):
        return self.api.get(f"/deployments/name/ctrprep/{name}").json()

    def ended(self, run_id):
        return eventually(lambda: (run := self.api.get(f"/flow_runs/{run_id}").json())["end_time"] and run)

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
    checks = [{"name": "cheap", "rows": "price < 9.2", "action": "warn"}]
    by_hand = SampleJob.create(folder / "by-hand", name="by-hand", checks=checks)
    schedule = {"cron": "30 2 1 1 *", "timezone": ZONE, "lag_days": 2}
    nightly = SampleJob.create(folder / "nightly", name="nightly", schedule=schedule)
    for age in (1, 9):
        job.deliver(TODAY - timedelta(days=age), done=True)
    for day, unit in zip(SHELL_DAYS, ("", "e2", "e2"), strict=True):
        rows = (line.rpartition(",") for line in log_lines(2000, day.day))
        by_hand.write("a.csv", [f"{up_to_price}{unit},{logged}" for up_to_price, _, logged in rows], day)
    env, log = own_server_env(folder), folder / "log"
    assert run_from_a_shell(by_hand, SHELL_DAYS[0], SHELL_DAYS[-1], env) == 1
    with (
        serving([job, nightly, by_hand], port, pages_port, env, log) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}/api", timeout=60) as api,
    ):
        yield Served(process, port, api, job, nightly, log, by_hand, f"http://127.0.0.1:{pages_port}")


@pytest.fixture
def page(browser, served):
    """The overview of the job that was run from a shell."""
    page = browser.new_page()
    page.set_default_timeout(180_000)
    page.goto(served.pages)
    page.get_by_role("link", name="by-hand").click()
    return page


def submit(page, **fields):
    for label, text in fields.items():
        page.get_by_label(label).first.fill(text)
    with page.expect_response("**/create_flow_run") as submitted:
        page.get_by_role("button", name="Submit").press("Enter")  # a notice may lie over it
    assert submitted.value.ok
    return submitted.value.json()["id"]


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
    logs = served.api.post("/logs/filter", json={"logs": {"flow_run_id": {"any_": [blocked["id"]]}}}).text
    assert "No data file matches" in logs
    assert not re.search("FailedRun|Traceback|unexpected exception", logs + served.log.read_text())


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


def test_days_run_from_a_shell_get_ready_by_clicks_alone(served, page):
    _, blocked, alike = SHELL_DAYS
    assert page.inner_text("h1") == "2 days blocked"
    page.locator("#blocked").get_by_role("link", name=str(blocked)).click()
    report = page.url
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the failing rows").click()
    assert len(download.value.path().read_text().splitlines()) == 1 + 2000

    page.get_by_role("link", name="Accept it in the browser").click()
    page.get_by_text("Why the day is fit").wait_for()
    run = served.ended(submit(page, reason="<b>in cents now</b>", by="ops"))
    assert (run["state_name"], run["parameters"]["shown"] != "") == ("Ready", True)
    page.goto(report)
    assert (page.inner_text("h1"), page.inner_text(".reason")) == (
        "Ready to train",
        "Accepted by ops: <b>in cents now</b>",
    )
    page.get_by_role("link", name="Run in Prefect").click()
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text(f"ctrprep-by-hand-{blocked}").first.click()
    page.goto(page.get_by_role("link", name="Overview").first.get_attribute("href"))
    assert page.inner_text("h1") == "Every day is ready"
    page.locator("#trends svg a").nth(2).click()
    assert (page.inner_text("h1"), str(alike) in page.url) == ("Ready to train", True)


def test_a_wrong_day_is_answered_in_words_and_a_refusal_leads_back(served, page):
    overview = page.url
    page.get_by_role("link", name="Backfill").click()
    page.get_by_label("first").fill("2026-12-32")
    page.get_by_label("last").fill("2024-01-01")
    page.get_by_role("button", name="Submit").click()
    page.get_by_text("A day of the calendar, such as 2026-12-24").first.wait_for()
    assert "\\d" not in page.inner_text("body")

    page.goto(overview)
    page.get_by_role("link", name="Backfill").click()
    run = served.ended(submit(page, first="2024-01-02", last="2024-01-01"))
    assert (run["state_name"], run["state"]["message"].endswith(overview)) == ("Refused", True)
    [link] = served.api.post("/artifacts/filter", json={"flow_runs": {"id": {"any_": [run["id"]]}}}).json()
    assert link["data"] == f"[Open the overview]({overview})"


def test_a_run_with_a_broken_job_file_is_named_shown_and_given_up(served, page):
    day, intact = DAY - timedelta(1), served.by_hand.path.read_text()
    page.get_by_role("link", name="Run a day").click()
    served.by_hand.path.write_text(f"{intact}gatez: none")
    try:
        assert served.ended(submit(page, day=str(day)))["name"] == f"by-hand {day}"
        page.goto(f"{served.pages}/by-hand/")
    finally:
        served.by_hand.path.write_text(intact)
    row = page.locator("#blocked .day-list > div", has_text=str(day))
    assert re.search("(?s)failed.*Unknown key 'gatez'", row.inner_text())
    row.get_by_role("link", name="Give it up").click()
    submit(page, reason="before our time", by="ops")
    page.goto(f"{served.pages}/by-hand/")
    reload_until(page, "#days", "Given up by ops: before our time")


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
