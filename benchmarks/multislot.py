"""Reading MultiSlot text, with every check, against Paddle's own loader."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Answer, Case

_DISTINCT_ROWS = 5_000


def generate(folder: Path, rows: int, *, slots: int, largest_id: int) -> None:
    random = np.random.default_rng(0)
    ids = random.integers(1, largest_id, (min(rows, _DISTINCT_ROWS), slots), np.uint64, endpoint=True)
    lines = [f"1 {row[0] % 2} 1 {' 1 '.join(map(str, row))}\n" for row in ids.tolist()]
    with (folder / "rows.txt").open("w") as file:
        for first in range(0, rows, len(lines)):
            file.writelines(lines[: rows - first])
    (folder / "schema.yaml").write_text(f'format: multislot\nlabel: click\nslots: [click, "[1-{slots}]"]\n')


def ours(folder: Path, threads: int) -> Callable[[], Callable[[], Answer]]:
    from ctrprep import load_schema, read_batches

    schema = load_schema(folder / "schema.yaml")

    def work() -> Callable[[], Answer]:
        rows = sum(map(len, read_batches(schema, folder / "rows.txt", threads=threads)))
        return lambda: {"rows": rows}

    return work


def peer(folder: Path, threads: int) -> Callable[[], Callable[[], Answer]]:
    os.environ["FLAGS_enable_pir_api"] = "0"  # noqa: SIM112 (without it, slots lose their LoD)
    import paddle

    with (folder / "rows.txt").open() as file:
        slots = len(file.readline().split()) // 2
    paddle.enable_static()
    variables = [paddle.static.data(f"slot{slot}", [-1, 1], "int64", lod_level=1) for slot in range(slots)]

    def work() -> Callable[[], Answer]:
        dataset = paddle.distributed.InMemoryDataset()
        dataset.init(batch_size=4096, thread_num=threads, use_var=variables, pipe_command="cat")
        dataset.set_filelist([str(folder / "rows.txt")])
        dataset.load_into_memory()
        return lambda: {"rows": dataset.get_memory_data_size()}

    return work


def _case(name: str, rows: int, slots: int, largest_id: int) -> Case:
    make = partial(generate, slots=slots, largest_id=largest_id)
    return Case(name, rows, make, ours, peer, "Paddle InMemoryDataset", target=4)


CASES = [
    _case("multislot", 600_000, 26, 10**6),
    _case("multislot-64-bit", 300_000, 26, 2**64 - 1),
    _case("multislot-300-slots", 60_000, 300, 10**6),
]
