"""`ctrprep convert`, and the child process behind it."""

import json
import os
import subprocess
import sys

import pytest

from ctrprep import StorageError, load_model
from ctrprep.convert import child, worker
from ctrprep.convert.request import Request
from ctrprep.model.manifest import read_manifest
from tests.support.processes import descendants, is_alive


def python(code):
    return (sys.executable, "-c", code)


def copying(folder, into="model"):
    """A worker that hands over what has already been made in this process."""
    return python(
        f"import shutil, sys; shutil.copytree({str(folder)!r}, sys.argv[1] + '/{into}', dirs_exist_ok=True)"
    )


def test_a_model_is_converted_in_a_child_process(cli, small_model, tmp_path):
    out = tmp_path / "new folder" / "model"
    result = cli(
        "convert", small_model, "--out", out, "--outputs", "probs", "--shape", "price=-1,2", "--json"
    )
    assert (result.status, result.err) == (0, "")
    assert [each["name"] for each in result.json["outputs"]] == ["probs"]
    assert load_model(out).predict({"word": ["a"], "price": [[1, 2]]})["probs"].shape == (1, 1)
    assert list(out.parent.iterdir()) == [out]


def test_a_saved_model_is_converted_without_keras_which_can_still_be_imported(small_model, tmp_path):
    code = """
import pathlib, sys
from ctrprep.convert import request, worker
worker.work(request.Request(sys.argv[1]), pathlib.Path(sys.argv[2]))
print("keras" in sys.modules)
import keras.src.optimizers
"""
    (tmp_path / child.MODEL_FOLDER).mkdir()
    ended = subprocess.run([*python(code), small_model, tmp_path], capture_output=True, text=True, check=True)
    assert ended.stdout.split()[-1] == "False"
    assert read_manifest(tmp_path / child.MODEL_FOLDER).differences


def test_a_child_with_a_head_start_does_the_next_conversion(small_model, tmp_path):
    with child.head_start(str(tmp_path)):
        [workspace] = tmp_path.iterdir()
        assert child.convert(Request(str(small_model)), tmp_path / "model").differences
        assert not workspace.exists()
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_child_that_is_not_needed_leaves_nothing(tmp_path):
    before = set(descendants(os.getpid()))
    with child.head_start(str(tmp_path)):
        [process] = set(descendants(os.getpid())) - before
    assert (is_alive(process), list(tmp_path.iterdir())) == (False, [])


def test_the_childs_refusal_keeps_its_kind(cli, small_model, tmp_path, tmp_path_factory, monkeypatch):
    workspace = tmp_path_factory.mktemp("workspace")
    worker.work(Request(str(small_model), signature="other"), workspace)
    monkeypatch.setattr(child, "WORKER", copying(workspace, into="."))
    result = cli("convert", small_model, "--out", tmp_path / "model")
    assert result.status == 2
    assert "The choices are: serving_default" in result.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import os; print('last words', flush=True); os.kill(os.getpid(), 9)", "signal 9. last words"),
        ("raise SystemExit(0)", "crashed with status 0"),
        ("import time; time.sleep(600)", "did not finish in 2 seconds"),
    ],
    ids=["crash", "no_result", "hang"],
)
def test_a_crash_or_hang_can_be_retried_and_leaves_nothing(small_model, tmp_path, monkeypatch, code, message):
    monkeypatch.setattr(child, "WORKER", python(code))
    with pytest.raises(StorageError, match=message):
        child.convert(Request(str(small_model)), tmp_path / "model", timeout=2 if "sleep" in code else 60)
    assert not list(tmp_path.iterdir())


def test_only_a_converted_model_is_replaced(cli, small_model, converted, tmp_path, monkeypatch):
    out = tmp_path / "out"
    monkeypatch.setattr(child, "WORKER", copying(converted(small_model).folder))
    for _ in range(2):
        result = cli("convert", small_model, "--out", out)
        assert result.status == 0
        assert "Verified against TensorFlow on generated inputs" in result.out

    monkeypatch.setattr(child, "WORKER", python("raise SystemExit(1)"))
    assert cli("convert", small_model, "--out", out).status == 3
    assert read_manifest(out).differences

    (out / "notes.txt").write_text("mine")
    for target in (out, out / "notes.txt", small_model):
        result = cli("convert", small_model, "--out", target)
        assert (result.status, "Give a new or empty folder" in result.err) == (2, True)
    assert (out / "notes.txt").read_text() == "mine"


def test_the_target_may_be_a_url(small_model, converted, tmp_path, monkeypatch):
    model = converted(small_model)
    monkeypatch.setattr(child, "WORKER", copying(model.folder))
    url = f"memory://{tmp_path.name}/model"
    child.convert(Request(str(small_model)), url)
    feed = {"word": ["a"], "price": [[1, 2]]}
    assert load_model(url).predict(feed)["probs"] == model.predict(feed)["probs"]


@pytest.mark.parametrize("shape", ["price", "=1,2", "price=1.5", "price=-2,3", "price=1x2"])
def test_a_malformed_shape(cli, small_model, tmp_path, shape):
    result = cli("convert", small_model, "--out", tmp_path / "model", "--shape", shape)
    assert (result.status, "NAME=-1,13" in result.err) == (2, True)


def test_a_graph_that_makes_no_sense_is_not_retried(tmp_path):
    graph = 'node {name: "x" op: "Placeholder"} node {name: "y" op: "Neg" input: "x"}'
    (tmp_path / "model.pbtxt").write_text(graph)
    worker.work(Request(str(tmp_path / "model.pbtxt")), tmp_path)
    assert json.loads((tmp_path / child.ERROR_FILE).read_text())["kind"] == "ModelError"
