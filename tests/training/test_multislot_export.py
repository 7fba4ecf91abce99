import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ctrprep import UsageError, open_day, read_batches
from ctrprep.data.multislot_export import export_multislot
from ctrprep.data.prepared_batches import iter_batches
from tests.support.scanning import rows_of


def test_paddle_loads_the_export_value_for_value(prepared_files, tmp_path):
    export = export_multislot(prepared_files, str(tmp_path), id_offset=1)
    command = [sys.executable, Path(__file__).with_name("load_with_paddle.py"), tmp_path]
    output = subprocess.check_output(command, env=os.environ | {"FLAGS_enable_pir_api": "0"}, timeout=300)
    loaded = json.loads(output.splitlines()[-1])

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
    assert Path(export.files[0]).read_text().startswith("1 0 1 0\n1 1 1 1\n1 2 1 0\n")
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
