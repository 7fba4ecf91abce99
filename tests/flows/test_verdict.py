"""Drift and metric gates in the flow, and acceptance."""

from datetime import timedelta

import pytest

from tests.support.jobs import DAY, codes, statuses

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
