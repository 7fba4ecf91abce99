"""A TensorFlow model of any size for the Criteo-shaped rows."""

import sys
from itertools import pairwise
from pathlib import Path

from benchmarks import criteo_data

WIDTH = 16


def export(folder: Path, tables: int, table_rows: int, *layers: int) -> None:
    import tensorflow as tf

    tf.random.set_seed(0)
    module, ids = tf.Module(), criteo_data.IDS[:tables]
    sizes = [tables * WIDTH + len(criteo_data.NUMBERS), *layers, 1]
    module.tables = [
        tf.Variable(tf.random.uniform([table_rows, WIDTH], -0.1, 0.1), name=name) for name in ids
    ]
    module.kernels = [tf.Variable(tf.random.normal(shape, stddev=0.07)) for shape in pairwise(sizes)]
    module.biases = [tf.Variable(tf.fill([size], 0.01)) for size in sizes[1:]]

    def serve(**cells):
        embedded = [
            tf.gather(table, tf.strings.to_hash_bucket_fast(cells[name], table_rows))
            for name, table in zip(ids, module.tables, strict=True)
        ]
        numbers = tf.stack([tf.math.log1p(tf.abs(cells[name])) / 10 for name in criteo_data.NUMBERS], axis=1)
        hidden = tf.concat([*embedded, numbers], axis=1)
        for kernel, bias in [*zip(module.kernels, module.biases, strict=True)][:-1]:
            hidden = tf.nn.relu(tf.nn.bias_add(hidden @ kernel, bias))
        return {"probs": tf.sigmoid(tf.nn.bias_add(hidden @ module.kernels[-1], module.biases[-1]))[:, 0]}

    inputs = {name: tf.TensorSpec([None], tf.string, name) for name in criteo_data.IDS}
    inputs |= {name: tf.TensorSpec([None], tf.float32, name) for name in criteo_data.NUMBERS}
    signature = tf.function(serve, autograph=False).get_concrete_function(**inputs)
    tf.saved_model.save(module, str(folder), signatures=signature)


if __name__ == "__main__":
    export(Path(sys.argv[1]), *map(int, sys.argv[2:]))
