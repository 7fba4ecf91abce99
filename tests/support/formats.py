"""The same rows as files of each EasyRec format, written by the libraries that users write them with."""

from dataclasses import replace

import numpy as np

from ctrprep.config.schema import Feature, FeatureType, Field, FieldType, Label, Layout, Schema

FIELDS = (
    Field("label", FieldType.INT64),
    Field("price", FieldType.FLOAT),
    Field("count", FieldType.INT64),
    *map(Field, ("user", "category", "tags", "vector", "items", "brands")),
    Field("weight", FieldType.FLOAT),
)
FEATURES = (
    Feature("price", FeatureType.RAW, ("price",), min_value=0, max_value=10),
    Feature("count", FeatureType.ID, ("count",), hash_buckets=2**40),
    Feature("user", FeatureType.ID, ("user",), hash_buckets=1000),
    Feature("category", FeatureType.ID, ("category",), num_buckets=10),
    Feature("tags", FeatureType.TAG, ("tags",), hash_buckets=100, kv_separator=":"),
    Feature("vector", FeatureType.RAW, ("vector",), dim=3),
    Feature("projected", FeatureType.RAW, ("vector",), dim=3, embedding_dim=4),
    Feature("items", FeatureType.SEQUENCE, ("items",), hash_buckets=100),
    Feature("brands", FeatureType.SEQUENCE, ("brands",), hash_buckets=100, step_separator="#"),
)
LAYOUTS = {
    "csv": Layout("csv"),
    "rtp": Layout("rtp", separator="\x02", rtp_columns=(1, 2)),
    "rtp_pairs": Layout("rtp_pairs"),
    "tfrecord": Layout("tfrecord"),
    "batch_tfrecord": Layout("batch_tfrecord"),
    "parquet": Layout("parquet"),
}
ROWS_PER_RECORD = 4


def schema_of(file_format="csv", **changes):
    schema = Schema(
        LAYOUTS[file_format],
        (Label("label"),),
        FIELDS,
        FEATURES,
        sample_weight="weight",
        aligned_sequences=(("items", "brands"),),
    )
    return replace(schema, **changes)


def make_rows(count, seed=0):
    """Clean rows, in which None is an empty cell. `count` numbers them."""
    random = np.random.default_rng(seed)
    rows = []
    for number, (steps, tags, size) in enumerate(random.integers(0, 4, (count, 3)).tolist()):
        rows.append(
            {
                "label": number % 2,
                "price": size * 2.5 if tags else None,
                "count": number + seed * 10**6,
                "user": f"u{number}" if size else None,
                "category": str(number % 10),
                "tags": "|".join(f"t{number + tag}:{tag + 0.5}" for tag in range(tags)) or None,
                "vector": f"{size}|0.25|-{steps}",
                "items": "|".join(f"i{step * number}" for step in range(steps + 1)),
                "brands": "|".join("#".join("abcd"[: step + 1]) for step in range(steps + 1)),
                "weight": 1.0 + size,
            }
        )
    return rows


def write_rows(path, file_format, rows, **options):
    WRITERS[file_format](path, rows, **options)
    return path


def _cells(row):
    return ["" if value is None else str(value) for value in row.values()]


def _write_lines(line_of):
    return lambda path, rows: path.write_text("".join(f"{line_of(row)}\n" for row in rows))


def _rtp_line(row):
    label, *features = _cells(row)
    return ";".join(["id", label, "\x02".join(features), "trailing"])


def _pairs_line(row):
    return "\x02".join(f"{name}\x03{value}" for name, value in row.items() if value is not None)


def tf_feature(value):
    import tensorflow as tf

    values = [] if value is None else value if isinstance(value, list) else [value]
    if not values:
        return tf.train.Feature()
    if isinstance(values[0], int):
        return tf.train.Feature(int64_list={"value": values})
    if isinstance(values[0], float):
        return tf.train.Feature(float_list={"value": values})
    return tf.train.Feature(bytes_list={"value": [text.encode() for text in values]})


def example(row):
    import tensorflow as tf

    features = {name: tf_feature(value) for name, value in row.items() if value is not None}
    return tf.train.Example(features={"feature": features}).SerializeToString(deterministic=True)


def sequence_example(columns):
    import tensorflow as tf

    lists = {name: {"feature": list(map(tf_feature, values))} for name, values in columns.items()}
    message = tf.train.SequenceExample(feature_lists={"feature_list": lists})
    return message.SerializeToString(deterministic=True)


def write_records(path, records, compression=""):
    import tensorflow as tf

    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            writer.write(record)
    return path


def _write_examples(path, rows, **options):
    write_records(path, map(example, rows), **options)


def _write_sequence_examples(path, rows, **options):
    groups = [rows[first : first + ROWS_PER_RECORD] for first in range(0, len(rows), ROWS_PER_RECORD)]
    columns = [{name: [row[name] for row in group] for name in group[0]} for group in groups]
    write_records(path, map(sequence_example, columns), **options)


def _write_parquet(path, rows, **options):
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns = {}
    for field in reversed(FIELDS):
        values = [row[field.name] for row in rows]
        if any(isinstance(value, str) for value in values):
            values = [None if value is None else str(value) for value in values]
        columns[field.name] = pa.array(values)
    pq.write_table(pa.table(columns), path, **options)


WRITERS = {
    "csv": _write_lines(lambda row: ",".join(_cells(row))),
    "rtp": _write_lines(_rtp_line),
    "rtp_pairs": _write_lines(_pairs_line),
    "tfrecord": _write_examples,
    "batch_tfrecord": _write_sequence_examples,
    "parquet": _write_parquet,
}
