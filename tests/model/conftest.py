from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

CONFIG = """
data_config {
  label_fields: "click"
  input_fields { input_name: "click" input_type: INT32 }
  input_fields { input_name: "tags" }
  input_fields { input_name: "level" input_type: INT64 }
  input_fields { input_name: "price" input_type: FLOAT }
}
feature_config {
  features { input_names: "tags" feature_type: TagFeature hash_bucket_size: 20 }
  features { input_names: "level" num_buckets: 100 }
  features { input_names: "price" feature_type: RawFeature }
}
"""


@pytest.fixture(scope="session")
def convert_here(tmp_path_factory):
    """Converts a SavedModel in this process, and gives the folder."""
    from ctrprep.convert.pipeline import convert_into
    from ctrprep.convert.request import Request

    def convert(source):
        folder = tmp_path_factory.mktemp("converted")
        convert_into(Request(str(source)), folder, tmp_path_factory.mktemp("scratch"))
        return folder

    return convert


@pytest.fixture(scope="session")
def convert_function(tmp_path_factory, convert_here):
    """Converts a TensorFlow function that reads the given variables."""
    import tensorflow as tf

    def convert(function, variables, **specs):
        module, source = tf.Module(), tmp_path_factory.mktemp("saved_model")
        module.weights = variables
        named = {name: tf.TensorSpec(shape, dtype, name) for name, (dtype, shape) in specs.items()}
        tf.saved_model.save(
            module, source, tf.function(function, autograph=False).get_concrete_function(**named)
        )
        return convert_here(source)

    return convert


@dataclass
class Small:
    folder: Path
    schema: Path
    function: object

    def expected(self, tags, level, price):
        import tensorflow as tf

        inputs = tf.constant(tags, tf.string), tf.constant(level, tf.int64), tf.constant(price, tf.float32)
        return {name: value.numpy() for name, value in self.function(*inputs).items()}


@pytest.fixture(scope="session")
def small(convert_function, tmp_path_factory):
    """A model of pooled tags, an id with a table of 5 rows, and a number."""
    import tensorflow as tf

    random = np.random.default_rng(0)
    weights = [tf.Variable(random.normal(size=shape).astype("f")) for shape in ((20, 2), (5, 2))]

    def function(tags, level, price):
        pieces = tf.compat.v1.string_split(tags, "|")
        rows = 2 * tf.gather(weights[0], tf.strings.to_hash_bucket_fast(pieces.values, 20))
        pooled = tf.math.unsorted_segment_sum(rows, pieces.indices[:, 0], tf.shape(tags)[0])
        logits = pooled + tf.gather(weights[1], level) * price[:, tf.newaxis]
        return {"logits": logits, "p": tf.sigmoid(logits[:, :1])}

    specs = {"tags": ("string", [None]), "level": ("int64", [None]), "price": ("float32", [None])}
    schema = tmp_path_factory.mktemp("schema") / "pipeline.config"
    schema.write_text(CONFIG)
    return Small(convert_function(function, weights, **specs), schema, function)
