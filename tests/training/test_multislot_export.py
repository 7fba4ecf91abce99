import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ctrprep import UsageError, open_day, read_batches
from ctrprep.formats.reading.files import describe
from ctrprep.prepared.batches import iter_batches
from ctrprep.prepared.multislot_export import export_multislot
from ctrprep.prepared.writer import write_split
from ctrprep.sources.splits import whole_files
from tests.support.formats import make_rows, schema_of, write_rows
from tests.support.scanning import rows_of

LEAST = float(np.float32(1.0000001e-6))


def load_with_paddle(*folders):
    command = [sys.executable, Path(__file__).with_name("load_with_paddle.py"), *folders]
    output = subprocess.check_output(command, env=os.environ | {"FLAGS_enable_pir_api": "0"}, timeout=300)
    return json.loads(output.splitlines()[-1])


@pytest.fixture
def zeros(tmp_path):
    """A prepared file with ids, weights and step sizes of 0."""
    changes = [
        {"category": "0", "tags": "a:0|b:2|a:-1e-9|b:1e-6", "brands": "a#b||a", "vector": "0|3|0"},
        {"category": "-1", "tags": None, "brands": "||", "vector": "0|0|0"},
    ]
    rows = [row | each | {"items": "a|b|a"} for row, each in zip(make_rows(2), changes, strict=True)]
    source = describe(str(write_rows(tmp_path / "zeros.csv", "csv", rows)))
    return [
        str(tmp_path / write_split(schema_of(), whole_files([source]), str(tmp_path), stem="zeros").files[0])
    ]


def test_both_datasets_keep_every_zero_by_default(zeros, cli, tmp_path, caplog):
    export = export_multislot(zeros, str(tmp_path / "features"))
    (tmp_path / "rows.txt").write_text(f"1 1 3 {2**64 - 1} 1 {2**63 - 1} 1 5\n1 0 1 0 1 0\n")
    (tmp_path / "slots.yaml").write_text("{format: multislot, label: y, slots: [y, ids, one]}")
    assert cli("read", tmp_path / "slots.yaml", tmp_path / "rows.txt", "--out", tmp_path / "day").status == 0
    slots = export_multislot(open_day(tmp_path / "day").files, str(tmp_path / "slots"))

    for result, folder, wanted in ((export, "features", [1, 1, LEAST]), (slots, "slots", [0, 0, 0])):
        described = json.loads((tmp_path / folder / "_slots.json").read_text())
        keys = ("id_offset", "step_size_offset", "least_weight")
        assert [getattr(result, key) for key in keys] == [described[key] for key in keys] == wanted
    assert "drop" not in caplog.text

    features, slots = load_with_paddle(tmp_path / "features", tmp_path / "slots")
    assert slots["InMemoryDataset"] == slots["QueueDataset"]
    assert slots["QueueDataset"] == {"y": [[1], [0]], "ids": [[-1, 1, 2**63 - 1], [0]], "one": [[5], [0]]}
    assert features["InMemoryDataset"] == features["QueueDataset"]
    wanted = {  # `a` is 39 and `b` is 22
        "category": [[1], [0]],
        "tags": [[40, 23, 40, 23], [0]],
        "tags.weights": [[LEAST, 2, -LEAST, LEAST], [0]],
        "brands": [[40, 23, 40], [0]],
        "brands.step_sizes": [[3, 1, 2], [1, 1, 1]],
        "projected": [[1, 2, 3], [1, 2, 3]],
        "projected.weights": [[LEAST, 3, LEAST], [LEAST] * 3],
        "vector": [[0, 3, 0], [0, 0, 0]],
    }
    assert {name: features["InMemoryDataset"][name] for name in wanted} == wanted


def test_an_explicit_offset_changes_only_the_ids(zeros, tmp_path, caplog):
    export = export_multislot(zeros, str(tmp_path / "out"), columns=["tags", "brands"], id_offset=1)
    assert Path(export.files[0]).read_text().splitlines() == [
        "4 40 23 40 23 4 0 2 -1e-9 0.000001 3 40 23 40 3 2 0 1",
        "1 0 1 0 1 0 3 0 0 0",
    ]
    assert (export.id_offset, export.step_size_offset, export.least_weight) == (1, 0, 0)
    assert "zeros in 'brands.step_sizes', 'tags.weights'." in caplog.text


@pytest.mark.parametrize("folder", ["prepared/2026-12-01", "prepared/2026-12-02", "read"])
def test_features_of_format_version_1_get_the_offset(tmp_path, folder):
    day = open_day(Path(__file__).parents[1] / "store/fixtures/version_1" / folder)
    export = export_multislot(day.files, str(tmp_path), columns=["history"])
    assert Path(export.files[0]).read_text() == "2 3 1\n1 2\n1 1\n"


def test_paddle_loads_the_export_value_for_value(prepared_files, tmp_path):
    export = export_multislot(prepared_files, str(tmp_path), id_offset=1)
    loaded = load_with_paddle(tmp_path)[0]["InMemoryDataset"]

    rows = rows_of(iter_batches(prepared_files))
    assert export.rows == len(rows) == 101
    assert set(loaded) == {slot.name for slot in export.slots}
    for name in ("label", "weight", "price", "vector"):
        assert loaded[name] == [row[name] for row in rows]
    for name in ("count", "user", "category", "items"):
        assert loaded[name] == [[value + 1 for value in row[name]] or [0] for row in rows]
    assert loaded["tags"] == [[value + 1 for value, _ in row["tags"]] or [0] for row in rows]
    assert loaded["tags.weights"] == [[weight for _, weight in row["tags"]] or [0] for row in rows]
    assert loaded["brands"] == [[value + 1 for step in row["brands"] for value in step] for row in rows]
    assert loaded["brands.step_sizes"] == [list(map(len, row["brands"])) for row in rows]


def test_slot_data_survives_a_round_trip_bit_for_bit(cli, tmp_path):
    random = np.random.default_rng(0)
    ids = random.integers(0, 2**64 - 1, (5000, 3), np.uint64, endpoint=True)
    floats = random.integers(0, 0x7F800000, (5000, 2), np.uint32).view(np.float32) * np.float32([1, -1])
    lines = [
        f"1 {row % 2} {row % 3 + 1} {' '.join(map(str, ids[row, : row % 3 + 1]))} 2 {x!r} {y!r}\n"
        for row, (x, y) in enumerate(floats.tolist())
    ]
    (tmp_path / "rows.txt").write_text("".join(lines))
    schema = tmp_path / "schema.yaml"
    schema.write_text("{format: multislot, label: y, slots: [y, ids, {name: x, type: dense, dim: 2}]}")
    assert cli("read", schema, tmp_path / "rows.txt", "--out", tmp_path / "day").status == 0

    open_day(tmp_path / "day").export_multislot(tmp_path / "an export")

    assert rows_of(read_batches(schema, tmp_path / "an export")) == rows_of(
        read_batches(schema, tmp_path / "rows.txt")
    )


def test_columns_are_chosen_and_ordered(prepared_files, tmp_path):
    export = export_multislot(prepared_files, str(tmp_path), columns=["category", "label"])
    assert Path(export.files[0]).read_text().startswith("1 1 1 0\n1 2 1 1\n1 3 1 0\n")
    assert [(slot.name, slot.dtype, slot.dim) for slot in export.slots] == [
        ("category", "int64", None),
        ("label", "int64", 1),
    ]


@pytest.mark.parametrize("columns", [["lable"], ["user.raw"], [], "label"])
def test_unfit_columns_are_refused(prepared_files, tmp_path, columns):
    with pytest.raises(UsageError, match="column"):
        export_multislot(prepared_files, str(tmp_path / "out"), columns=columns)
    assert not (tmp_path / "out").exists()


def test_nothing_is_overwritten_and_a_failure_leaves_nothing(prepared_files, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("not prepared data")
    with pytest.raises(UsageError, match="not empty"):
        export_multislot(prepared_files, str(tmp_path))
    with pytest.raises(ValueError, match="notes"):
        export_multislot([*prepared_files, str(notes)], str(tmp_path / "out"))
    assert not list((tmp_path / "out").iterdir())
