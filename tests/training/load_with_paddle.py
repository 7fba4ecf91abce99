"""Prints what both of Paddle's datasets make of some exports. It needs FLAGS_enable_pir_api=0."""

import json
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import paddle


def load(folder, kind):
    export = json.loads((folder / "_slots.json").read_text())
    with paddle.static.program_guard(paddle.static.Program()):
        variables = [
            paddle.static.data(
                slot["name"], [-1, slot["dim"] or 1], slot["dtype"], lod_level=int(not slot["dim"])
            )
            for slot in export["slots"]
        ]
    dataset = getattr(paddle.distributed, kind)()
    dataset.init(batch_size=export["rows"], thread_num=1, use_var=variables, pipe_command="cat")
    dataset.set_filelist([str(folder / name) for name in export["files"]])
    if kind == "InMemoryDataset":
        dataset.load_into_memory()

    columns = {}
    for (tensors,) in paddle.base.reader.DataLoader.from_dataset(dataset, paddle.static.cpu_places(1), False):
        for name, tensor in tensors.items():
            values = np.array(tensor)
            lod = tensor.lod()[0] if tensor.lod() else range(len(values) + 1)
            columns[name] = [values[start:end].ravel().tolist() for start, end in pairwise(lod)]
    return columns


paddle.enable_static()
kinds = ("InMemoryDataset", "QueueDataset")
print(json.dumps([{kind: load(Path(folder), kind) for kind in kinds} for folder in sys.argv[1:]]))
