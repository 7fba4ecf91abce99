"""Shuffled batches from a week of prepared days, and a training step beside one with a smaller table."""

from datetime import date, timedelta
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import criteo_data
from benchmarks.harness import Case
from benchmarks.measure import run_job, time_command
from benchmarks.tensorflow_peer import tensorflow_on, without_tuner

BATCH = 1024
SHUFFLED_ROWS = 50_000
DAYS = [date(2024, 1, 1) + timedelta(days) for days in range(7)]
TABLE_ROWS = {"large": 10_000_000, "small": 100_000}
STEP_ROWS = 100 * BATCH


def generate_week(folder: Path, rows: int) -> None:
    import tensorflow as tf

    import ctrprep

    criteo_data.write_config(folder / "criteo.config")
    for day in DAYS:
        criteo_data.write_rows(folder / f"{day}.tsv", rows // len(DAYS), seed=day.day)
    job = {"data": "{day}.tsv", "output": "days", "drift": "off"}
    run_job(folder, job, "backfill", "--from", DAYS[0], "--to", DAYS[-1])
    with tf.io.TFRecordWriter(str(folder / "rows.tfrecord")) as file:
        for batch in ctrprep.open_days(folder / "days", last=len(DAYS)).batches(BATCH):
            numbers = np.column_stack([per_row(batch[name]) for name in criteo_data.NUMBERS]).tolist()
            ids = np.column_stack([per_row(batch[name]) for name in ("label", *criteo_data.IDS)]).tolist()
            for own_numbers, (label, *own_ids) in zip(numbers, ids, strict=True):
                features = (example := tf.train.Example()).features.feature
                features["label"].int64_list.value.append(label)
                features["numbers"].float_list.value.extend(own_numbers)
                features["ids"].int64_list.value.extend(own_ids)
                file.write(example.SerializeToString())


def per_row(column):
    """An empty id is 0."""
    if column.lod is None:
        return column.values[:, 0]
    values = column.values if column.weights is None else column.weights
    filled = np.zeros(column.rows, values.dtype)
    filled[np.diff(column.lod) > 0] = values
    return filled


def window(folder: Path, threads: int):
    import ctrprep

    def work():
        days = ctrprep.open_days(folder / "days", last=len(DAYS))
        sums = [(len(b), b["label"].values.sum(), b["C1"].values.sum()) for b in days.batches(BATCH, 1)]
        return lambda: dict(zip(("rows", "clicks", "ids"), np.sum(sums, axis=0), strict=True))

    return work


def tf_data(folder: Path, threads: int):
    """The ids and the numbers are one feature each, which tf.data parses fastest."""
    tf = tensorflow_on(threads)
    features = {
        "label": tf.io.FixedLenFeature([], tf.int64),
        "numbers": tf.io.FixedLenFeature([len(criteo_data.NUMBERS)], tf.float32),
        "ids": tf.io.FixedLenFeature([len(criteo_data.IDS)], tf.int64),
    }
    records = tf.data.TFRecordDataset(str(folder / "rows.tfrecord")).shuffle(SHUFFLED_ROWS, seed=1)
    batches = without_tuner(
        records.batch(BATCH).map(lambda batch: tf.io.parse_example(batch, features), threads).prefetch(2)
    )

    def work():
        sums = [
            (len(b["label"]), b["label"].sum(), b["ids"][:, 0].sum()) for b in batches.as_numpy_iterator()
        ]
        return lambda: dict(zip(("rows", "clicks", "ids"), np.sum(sums, axis=0), strict=True))

    return work


def generate_models(folder: Path, rows: int) -> None:
    criteo_data.write_config(folder / "criteo.config")
    criteo_data.write_rows(folder / "rows.tsv", rows)
    for name, table_rows in TABLE_ROWS.items():
        time_command(
            "-m", "benchmarks.plain_model", folder / f"{name}.tf", 1, table_rows * rows // STEP_ROWS, 64
        )
        time_command("-m", "ctrprep", "convert", folder / f"{name}.tf", "--out", folder / name)


def steps(name: str, folder: Path, threads: int):
    import ctrprep
    from ctrprep.tamed_paddle import paddle

    model = ctrprep.load_model(folder / name)
    batches = list(
        ctrprep.read_batches(
            folder / "criteo.config", folder / "rows.tsv", BATCH, keep=["C1", *criteo_data.NUMBERS]
        )
    )
    optimizer = paddle.optimizer.Adam(0.001, parameters=model.parameters(), lazy_mode=True)

    def work():
        for batch in batches:
            clicks = paddle.to_tensor(batch["label"].values[:, 0], "float32")
            paddle.nn.functional.binary_cross_entropy_with_logits(model(batch)["logits"], clicks).backward()
            optimizer.step()
            optimizer.clear_grad()
        return lambda: {"rows": sum(map(len, batches))}

    return work


CASES = [
    Case("window", 700_000, generate_week, window, tf_data, "tf.data on TFRecord"),
    Case(
        "train-step",
        STEP_ROWS,
        generate_models,
        partial(steps, "large"),
        partial(steps, "small"),
        "a table of a hundredth the size",
    ),
]
