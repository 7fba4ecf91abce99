"""The shared samples of logs as teams keep them."""

import json
import runpy
import shutil
import sys

import pytest

import ctrprep
from ctrprep.columns.batch import Batch

KINDS = {"IdFeature": "id", "RawFeature": "number", "TagFeature": "list", "SequenceFeature": "list"}


def lengths(column):
    return (column.lod[1:] - column.lod[:-1]).tolist()


def holds(cli, expected):
    paths, config = expected.get("paths") or expected["init"], "p.config"
    if "init" in expected:
        outcome, config = cli("init", *expected["init"]), "schema.config"
        if expected.get("init_fails") or "not_label" in expected:
            assert (outcome.status, "--label" in outcome.err) == (2, True)
            assert expected.get("mentions", "") in outcome.err
            return
        assert outcome.status == 0, outcome.err
    schema, checked = ctrprep.load_schema(config), cli("check", config, *paths, "--json").json
    errors = [finding for finding in checked["findings"] if finding["severity"] == "error"]
    kinds = {feature.name: KINDS[feature.type] for feature in schema.features}
    found = checked | {"label": schema.labels[0].name}
    for key in {"verdict", "rows", "bad_rows", "label"} & expected.keys():
        assert found[key] == expected[key], errors
    assert expected.get("features", {}).items() <= kinds.items()
    assert not kinds.keys() & expected.get("not_features", ())
    assert expected.get("column") in [None, *(finding["column"] for finding in errors)]
    assert {*expected.get("lines", ())} <= {each["line"] for f in errors for each in f["examples"]}
    if checked["verdict"] == "ready":
        batch = Batch.concat(list(ctrprep.read_batches(config, paths)))
        assert expected.get("positives") in (None, batch[found["label"]].values.sum())
        for name, first in expected.get("first_lengths", {}).items():
            assert lengths(batch[name])[:8] == first
        ids = sum(lengths(column)[0] for column in batch.columns.values() if column.lod is not None)
        assert ids >= expected.get("first_row_ids", 0)


def test_every_case_holds(cases, cli, tmp_path, monkeypatch):
    failed = {}
    for name, expected in json.loads((cases / "own-logs" / "expected.json").read_text()).items():
        monkeypatch.chdir(shutil.copytree(cases / "own-logs" / name, tmp_path / name))
        try:
            holds(cli, expected)
        except AssertionError as error:
            failed[name] = str(error)
    assert not failed, json.dumps(failed, indent=1)


@pytest.fixture
def build(cases, tmp_path, monkeypatch):
    def run(name):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, "."])
        runpy.run_path(str(cases / "reported" / f"{name}.py"))

    return run


@pytest.mark.parametrize("file", ["comma_space.csv", "python_list.csv"])
def test_a_tag_has_one_id_wherever_it_stands(build, cli, file):
    build("comma_space_tags")
    assert cli("init", file).status == 0
    [batch] = ctrprep.read_batches("schema.config", file)
    assert (len(set(batch["genres"].values)), lengths(batch["genres"])[:4]) == (3, [2, 2, 1, 3])
    assert "tag_spelling" in cli("check", "tags.config", file).out


def test_lists_of_lists(build):
    build("nested_lists")
    [batch] = ctrprep.read_batches("pipeline.config", "day.parquet")
    cats = batch["cats"]
    assert (cats.values.tolist(), cats.lod.tolist()) == ([939, 822, 939, 822], [0, 2, 3])
    assert cats.inner_lod.tolist() == [0, 2, 3, 4]


def test_lists_in_tfrecord(build, cli):
    build("tfrecord_lists")
    [batch] = ctrprep.read_batches("pipeline.config", "day.tfrecord")
    assert batch["vec"].values.tolist() == [[row, 0.5, -1.25] for row in range(4)]
    assert lengths(batch["tags"]) == [2, 1, 0, 3]
    strict = cli(
        "pre_check", "--pipeline_config_path", "pipeline.config", "--data_input_path", "day.tfrecord"
    )
    assert strict.status == 1


@pytest.mark.parametrize(
    ("name", "option"),
    [("leak_in_a_config", "--allow-leak"), ("ids_in_scientific_notation", "--allow-mangled-ids")],
)
def test_a_column_can_be_allowed(cases, cli, name, option):
    folder = cases / "own-logs" / name
    check = "check", folder / "p.config", folder / "d.csv", option
    column = "after" if "leak" in name else "item_id"
    assert [cli(*check, given).status for given in (column, "label", "nothing")] == [0, 1, 2]
