"""`model.fit` on a prepared day, beside Keras' `fit` from the same weights on the same batches."""

import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import criteo_data
from benchmarks.harness import Case
from benchmarks.measure import time_command
from benchmarks.tensorflow_peer import tensorflow_on

BATCH, RATE = 1024, 0.002
ROWS = 100 * BATCH
# Tables, their rows and width, and the hidden layers.
SHAPES = {
    "small": (26, 1_000, 8, 64, 32),
    "production": (26, 100_000, 16, 512, 256, 128),
    "10M": (1, 10_000_000, 16, 64),
    "100k": (1, 100_000, 16, 64),
}


def export(folder: Path, tables: int, table_rows: int, width: int, *layers: int) -> None:
    import keras

    keras.utils.set_random_seed(0)
    ids = {name: keras.Input((), dtype="int64", name=name) for name in _ids(tables)}
    numbers = {name: keras.Input((1,), name=name) for name in criteo_data.NUMBERS}
    vectors = [keras.layers.Embedding(table_rows, width)(each) for each in ids.values()]
    hidden = keras.layers.Concatenate()([*vectors, *numbers.values()])
    for size in layers:
        hidden = keras.layers.Dense(size, "relu")(hidden)
    model = keras.Model(ids | numbers, {"probs": keras.layers.Dense(1, "sigmoid")(hidden)})
    model.save(folder / "model.keras")
    model.export(folder / "export", verbose=False)


def _ids(tables: int) -> list[str]:
    """A lone table gets the column with the most ids."""
    return criteo_data.IDS if tables > 1 else ["C3"]


def generate(names: list[str], root: Path, rows: int) -> None:
    criteo_data.write_rows(root / "rows.tsv", rows)
    for name in names:
        (folder := root / name).mkdir()
        tables, table_rows, *others = SHAPES[name]
        table_rows = max(table_rows * min(rows, ROWS) // ROWS, 10)
        criteo_data.write_config(folder / "criteo.config", buckets=table_rows, ids=_ids(tables))
        time_command("-m", __name__, folder, tables, table_rows, *others)
        time_command("-m", "ctrprep", "convert", folder / "export", "--out", folder / "model")
        time_command(
            "-m", "ctrprep", "read", folder / "criteo.config", root / "rows.tsv", "--out", folder / "day"
        )


def ours(name: str, folder: Path, threads: int):
    import ctrprep

    model, day, epochs = (
        ctrprep.load_model(folder / name / "model"),
        ctrprep.open_day(folder / name / "day"),
        [],
    )

    def work():
        epochs.extend(model.fit(day, 1, BATCH, RATE, verbose=False))
        return lambda: {"rows": epochs[0].rows, f"first loss of {name}": epochs[0].losses["label"]}

    return work


def in_keras(name: str, folder: Path, threads: int):
    """Its batches lie ready in memory."""
    import keras

    import ctrprep

    tf = tensorflow_on(threads)
    day = ctrprep.open_day(folder / name / "day")
    rows = ctrprep.Batch.concat(list(day.batches(BATCH, shuffle_seed=0)))
    inputs = ctrprep.load_model(folder / name / "model").bind(day).feed(rows)
    inputs = {
        key: np.asarray(each, np.int64 if key in criteo_data.IDS else np.float32)
        for key, each in inputs.items()
    }
    batches = (
        tf.data.Dataset.from_tensor_slices((inputs, {"probs": rows["label"].values})).batch(BATCH).cache()
    )
    model, losses = keras.saving.load_model(folder / name / "model.keras"), []
    model.compile(keras.optimizers.Adam(RATE), "binary_crossentropy")

    def work():
        losses.extend(model.fit(batches, shuffle=False, verbose=0).history["loss"])
        return lambda: {"rows": len(rows), f"first loss of {name}": losses[0]}

    return work


CASES = [
    *(
        Case(
            f"fit-{name}",
            ROWS,
            partial(generate, [name]),
            partial(ours, name),
            partial(in_keras, name),
            "Keras",
            1e-3,
        )
        for name in ("small", "production")
    ),
    Case(
        "fit-large-table",
        ROWS,
        partial(generate, ["10M", "100k"]),
        partial(ours, "10M"),
        partial(ours, "100k"),
        "a table of a hundredth the size",
    ),
]

if __name__ == "__main__":
    export(Path(sys.argv[1]), *map(int, sys.argv[2:]))
