"""Drift and metric gates in the flow, acceptance, and what is announced."""

import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.jobs import DAY, codes, statuses
from tests.support.prefect_runs import events_of
from tests.support.processes import eventually

NEXT_DAY = DAY + timedelta(days=1)


def test_drift_blocks_until_it_is_accepted_and_then_is_normal(job, run, cli):
    job.deliver(rows=3000)
    run(job)
    job.deliver(NEXT_DAY, rows=1000)
    blocked = run(job, day=NEXT_DAY, status=1)
    assert [finding["column"] for finding in blocked["findings"] if finding["severity"] == "error"] == [
        "rows"
    ]

    accepted = cli(
        "accept", job.path, "--day", NEXT_DAY, "--reason", "one region left", "--by", "ops", "--json"
    ).json
    assert (accepted["verdict"], codes(accepted), job.is_ready(NEXT_DAY)) == ("ready", [], True)
    assert (accepted["acceptance"]["by"], accepted["acceptance"]["reason"]) == ("ops", "one region left")
    assert set(codes(blocked)) <= set(codes(accepted, "warning"))
    assert statuses(accepted)["precheck"] == "reused"
    assert run(job, day=NEXT_DAY)["acceptance"] == accepted["acceptance"]

    job.deliver(NEXT_DAY + timedelta(days=1), rows=1000)
    assert run(job, day=NEXT_DAY + timedelta(days=1))["acceptance"] is None


def test_an_acceptance_covers_only_the_data_that_was_seen(job, run, cli):
    accept = ("accept", job.path, "--day", DAY, "--reason", "a weak model is expected")
    job.configure(gates={"min_auc": 0.99}).deliver()
    assert "no verdict" in cli(*accept).err
    assert codes(run(job, status=1)) == ["auc_below_minimum"]
    assert cli(*accept).status == 0

    job.deliver(seed=1)
    assert codes(run(job, status=1)) == ["auc_below_minimum"]
    job.deliver(seed=2)
    assert "has changed" in cli(*accept).err


@pytest.mark.parametrize("lines", [None, ["1,u1,2,0.5\n", "0,u1\n"]], ids=["missing", "malformed"])
def test_faulty_data_cannot_be_accepted(job, run, cli, lines):
    if lines:
        job.write("part.csv", lines)
    run(job, status=1)
    outcome = cli("accept", job.path, "--day", DAY, "--reason", "in a hurry")
    assert (outcome.status, job.is_ready()) == (1, False)
    assert "cannot be accepted" in outcome.err


@pytest.fixture
def webhook():
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.answers.pop(0))
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.bodies, server.url = [], f"http://127.0.0.1:{server.server_port}/hook/s3cret"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_finished_days_are_announced(job, run, cli, prefect, webhook):
    webhook.answers = [503, 200, 200, 404]
    job.configure(name="announced", webhook=webhook.url)
    run(job, status=1)
    job.deliver()
    run(job)
    refused = cli("run", job.path, "--day", DAY)

    expected = [("ctrprep.day.blocked", False), ("ctrprep.day.ready", False), ("ctrprep.day.ready", True)]
    assert [(body["event"], body["repeat"]) for body in webhook.bodies] == expected[:1] + expected
    assert webhook.bodies[-1]["folder"] == str(job.output())
    eventually(lambda: len(events_of(prefect, "announced")) == 3)
    assert [
        (event["event"], event["payload"]["repeat"]) for event in events_of(prefect, "announced")
    ] == expected
    assert refused.status == 0
    assert "The webhook answered 404" in refused.err
    assert "s3cret" not in refused.err + refused.out + json.dumps(job.manifest())
