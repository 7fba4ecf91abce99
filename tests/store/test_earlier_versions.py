"""What a release has stored must open in every later one. The fixtures are never rewritten.

Both days were made from these rows; the second is Parquet, and was accepted in spite of a COPC gate.

    1,u1,1.5,a:2|b:0.5,c|a
    0,u2,2,,b
    0,,3,c:1,a
    1,u1,cheap,,a
"""

import shutil
from datetime import date
from pathlib import Path

import numpy as np
import pytest

import ctrprep
from ctrprep.config.job import load_job
from ctrprep.store.alerts import alert_log
from ctrprep.store.history import History, published_manifest, read_acceptance
from ctrprep.store.layout import Output
from ctrprep.store.owner import OutputTaken, require_own_output
from tests.support.jobs import SampleJob

TENSORFLOWS_ANSWER = [0.80681425, 0.48670918]


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("fixtures") / "version_1", tmp_path / "stored")


@pytest.mark.parametrize("folder", ["prepared/2026-12-01", "prepared/2026-12-02", "read"])
def test_prepared_rows(stored, folder):
    [batch] = ctrprep.open_day(stored / folder).batches()
    assert (batch["click"].values.tolist(), batch["price"].values.tolist()) == (
        [[1], [0], [0]],
        [[1.5], [2], [3]],
    )
    assert (len(batch["user"].values), batch["user"].lod.tolist()) == (2, [0, 1, 2, 2])
    tags, history = batch["tags"], batch["history"]
    assert (tags.values.tolist(), tags.weights.tolist(), tags.lod.tolist()) == (
        [0, 1, 2],
        [2, 0.5, 1],
        [0, 2, 2, 3],
    )
    assert (history.values.tolist(), history.lod.tolist()) == ([2, 0, 1, 0], [0, 2, 3, 4])


def test_the_converted_model(stored):
    model = ctrprep.open_day(stored / "prepared" / "2026-12-01").model
    inputs = {"user": ["u1", "u2"], "price": [1.5, 2]}
    np.testing.assert_allclose(model.predict(inputs)["probs"], TENSORFLOWS_ANSWER, atol=1e-6)
    np.testing.assert_allclose(model.layer(*model.layer_inputs(inputs))[0], TENSORFLOWS_ANSWER, atol=1e-6)


def test_manifests_and_history(stored, cli):
    output, second = Output(str(stored / "prepared")), date(2026, 12, 2)
    manifest = published_manifest(output, second)
    assert (manifest.rows, manifest.bad_rows, manifest.monitors["click_auc"].values["ins_count"]) == (4, 1, 3)
    assert read_acceptance(output, second, manifest.fingerprint).by == "on-call"
    assert [past.profile.rows for past in History(output.profiles).before(date(2026, 12, 3))] == [3, 3]
    days = cli("status", stored / "job.yaml", "--json").json["days"]
    assert [(day["verdict"], day["accepted"]) for day in days] == [("ready", False), ("ready", True)]
    assert cli("prune", stored / "job.yaml", "--keep-days", 2, "--json").json["orphans"] == []


def stored_day(version):
    [past] = History(str(Path(__file__).with_name("fixtures") / version / "profiles")).before(date.max)
    return past


def test_joined_arrays_hold_what_each_column_had():
    apart, joined = (stored_day(version).profile.columns for version in ("version_3", "version_4"))
    assert any(len(column.marks) for column in joined)
    np.testing.assert_equal([*map(vars, joined)], [*map(vars, apart)])
    assert {(column.shares.dtype.name, column.marks.dtype.name) for column in joined} == {
        ("float32", "uint16")
    }


@pytest.mark.parametrize("version", ["version_3", "version_4"])
def test_a_blocked_day_with_links(version):
    past = stored_day(version)
    links = {column.name: [link.is_clear for link in column.links] for column in past.profile.columns}
    assert (past.blocked, past.is_sound, links) == (True, True, {"y": [], "a": [True], "n": [False]})


def test_the_alert_log(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("fixtures") / "alerts_version_1", tmp_path / "out")
    with alert_log(Output(str(folder))) as log:
        assert (log.days[date(2026, 12, 24)].troubles, log.unsent[0].received_by) == (["late"], ["0123abcd"])


def test_an_outputs_owner_of_version_1(tmp_path):
    output = str(Path(__file__).with_name("fixtures") / "owner_version_1")
    job = SampleJob.create(tmp_path, output=output, data="/logs/{day}/*.csv")
    require_own_output(load_job(job.path))
    with pytest.raises(OutputTaken, match="'sample'"):
        require_own_output(load_job(job.configure(output=output).path))
