"""Reading MultiSlot text, with every check, against Paddle's own loader."""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Answer, Case

NARROW, WIDE = 26, 300
_DISTINCT_ROWS = 5_000


def generate(
    folder: Path, rows: int, *, slots: int = NARROW, largest_id: int = 10**6, floats: int = 0
) -> None:
    """Rows of a label, one id in each slot, and perhaps one dense slot."""
    random = np.random.default_rng(0)
    ids = random.integers(1, largest_id, (min(rows, _DISTINCT_ROWS), slots), np.uint64, endpoint=True)
    lines = [f"1 {row[0] % 2} 1 {' 1 '.join(map(str, row))}" for row in ids.tolist()]
    schema = {"format": "multislot", "label": "click", "slots": ["click", f"[1-{slots}]"]}
    if floats:
        dense = random.random((len(lines), floats)).round(4).astype(str)
        lines = [f"{line} {floats} {' '.join(row)}" for line, row in zip(lines, dense, strict=True)]
        schema["slots"].append({"name": "dense", "type": "dense", "dim": floats})
    folder.mkdir(exist_ok=True)
    with (folder / "rows.txt").open("w") as file:
        for first in range(0, rows, len(lines)):
            print(*lines[: rows - first], sep="\n", file=file)
    (folder / "schema.yaml").write_text(json.dumps(schema))


def generate_wide_and_narrow(folder: Path, rows: int) -> None:
    """As many values in wide rows as in narrow ones."""
    generate(folder, rows, slots=WIDE)
    generate(folder / "narrow", rows * (WIDE + 1) // (NARROW + 1))


def ours(folder: Path, threads: int) -> Callable[[], Callable[[], Answer]]:
    from ctrprep import load_schema, read_batches

    schema = load_schema(folder / "schema.yaml")

    def work() -> Callable[[], Answer]:
        rows = sum(map(len, read_batches(schema, folder / "rows.txt", threads=threads)))
        return lambda: {"values": rows * len(schema.slots)}

    return work


def ours_on_narrow_rows(folder: Path, threads: int) -> Callable[[], Callable[[], Answer]]:
    return ours(folder / "narrow", threads)


def paddles(folder: Path, threads: int) -> Callable[[], Callable[[], Answer]]:
    os.environ["FLAGS_enable_pir_api"] = "0"  # noqa: SIM112 (without it, slots lose their LoD)
    import paddle

    from ctrprep import load_schema

    paddle.enable_static()
    variables = [
        paddle.static.data(
            slot.name, [-1, slot.dim], "float32" if slot.dense else "int64", int(not slot.dense)
        )
        for slot in load_schema(folder / "schema.yaml").slots
    ]

    def work() -> Callable[[], Answer]:
        dataset = paddle.distributed.InMemoryDataset()
        dataset.init(batch_size=1024, thread_num=threads, use_var=variables, pipe_command="cat")
        dataset.set_filelist([str(folder / "rows.txt")])
        dataset.load_into_memory()
        return lambda: {"values": dataset.get_memory_data_size() * len(variables)}

    return work


_PADDLE = "Paddle InMemoryDataset"
CASES = [
    Case("multislot", 600_000, generate, ours, paddles, _PADDLE),
    Case("multislot-64-bit", 300_000, partial(generate, largest_id=2**64 - 1), ours, paddles, _PADDLE),
    Case("multislot-dense", 400_000, partial(generate, floats=13), ours, paddles, _PADDLE),
    Case(
        "multislot-300-slots",
        54_000,
        generate_wide_and_narrow,
        ours,
        ours_on_narrow_rows,
        "ctrprep, as many values in 26 slots",
        tolerance=1e-4,
    ),
]
