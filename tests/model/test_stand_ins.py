"""A feature's ids stand in for its cells only where that gives the graph's own answer."""

import numpy as np
import pytest
import tensorflow as tf

import ctrprep
from ctrprep.convert.pipeline import convert_into
from ctrprep.convert.request import Request
from tests.support.tf_models import write_module

HASH = tf.strings.to_hash_bucket_fast


def bucketed(values, boundaries):
    return tf.cast(tf.raw_ops.Bucketize(input=values, boundaries=boundaries), tf.int64)


# For each field: its type, its feature, and what the graph makes of it.
HASHED, BUCKETED = "IdFeature hash_bucket_size: 50", "RawFeature boundaries: [0, 1.5]"
PROVEN = {
    "hashed": ("STRING", HASHED, lambda x: HASH(x, 50)),
    "unless_empty": ("STRING", HASHED, lambda x: tf.where(x != "", HASH(tf.expand_dims(x, 1), 50)[:, 0], -1)),
    "integer": ("INT64", HASHED, lambda x: HASH(tf.strings.as_string(x), 50)),
    "bucketed": ("FLOAT", BUCKETED, lambda x: bucketed(x, [0, 1.5])),
}
UNPROVEN = {
    "other_size": ("STRING", HASHED, lambda x: HASH(x, 51)),
    "other_hash": ("STRING", HASHED, lambda x: tf.strings.to_hash_bucket(x, 50)),
    "also_measured": ("STRING", HASHED, lambda x: HASH(x, 50) + tf.cast(tf.strings.length(x), tf.int64)),
    "also_compared": ("STRING", HASHED, lambda x: tf.where(x != "a", HASH(x, 50), -1)),
    "changed_first": ("STRING", HASHED, lambda x: HASH(tf.strings.upper(x), 50)),
    "padded": ("INT64", HASHED, lambda x: HASH(tf.strings.as_string(x, width=3, fill="0"), 50)),
    "also_added": ("INT64", HASHED, lambda x: HASH(tf.strings.as_string(x), 50) + x),
    "other_edges": ("FLOAT", BUCKETED, lambda x: bucketed(x, [0, 2.5])),
    "scaled": ("FLOAT", f"{BUCKETED} min_val: -4 max_val: 4", lambda x: bucketed(x, [0, 1.5])),
}
FIELDS = PROVEN | UNPROVEN
CELLS = {"STRING": ["a", "", "b", "a long one"], "INT64": [7, -1, 0, 12], "FLOAT": [-3.0, 0.0, 1.5, 2.0]}
DTYPES = {"STRING": tf.string, "INT64": tf.int64, "FLOAT": tf.float32}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand_ins")

    def serve(module, *inputs):
        ids = {name: graph(x) for (name, (_, _, graph)), x in zip(FIELDS.items(), inputs, strict=True)}
        return {f"of_{name}": tf.gather(tf.range(100.0), each + 1) for name, each in ids.items()}

    specs = [tf.TensorSpec([None], DTYPES[kind], name) for name, (kind, _, _) in FIELDS.items()]
    write_module(folder / "export", serve, *specs)
    np.savez(folder / "sample.npz", **{name: np.array(CELLS[kind]) for name, (kind, _, _) in FIELDS.items()})
    (folder / "model").mkdir()
    convert_into(Request(str(folder / "export"), sample=str(folder / "sample.npz")), folder / "model", folder)
    fields = "".join(
        f'input_fields {{input_name: "{n}" input_type: {kind}}}' for n, (kind, _, _) in FIELDS.items()
    )
    features = "".join(
        f'feature_configs {{input_names: "{n}" feature_type: {f}}}' for n, (_, f, _) in FIELDS.items()
    )
    label = 'label_fields: "y" input_fields {input_name: "y" input_type: INT32}'
    (folder / "p.config").write_text(f"data_config {{{label} {fields}}} {features}")
    rows = zip([0, 1, 0, 1], *(CELLS[kind] for kind, _, _ in FIELDS.values()), strict=True)
    (folder / "rows.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return folder


def test_ids_stand_in_where_the_graph_proves_it_and_give_its_answer(site):
    model = ctrprep.load_model(site / "model")
    binding = model.bind(site / "p.config")
    assert set(binding.needed_cells) == set(UNPROVEN)

    [batch] = ctrprep.read_batches(site / "p.config", site / "rows.csv", keep=binding.needed_cells)
    outputs = model.predict(binding.feed(batch))
    for name, (kind, _, graph) in FIELDS.items():
        expected = graph(tf.constant(CELLS[kind], DTYPES[kind])).numpy() + 1
        assert outputs[f"of_{name}"].tolist() == expected.tolist(), name


def test_hashed_ids_are_refused_by_an_input_that_hashes_otherwise(site):
    model = ctrprep.load_model(site / "model")
    binding = model.bind(site / "p.config")
    [batch] = ctrprep.read_batches(site / "p.config", site / "rows.csv", keep=binding.needed_cells)
    feed = binding.feed(batch)
    with pytest.raises(ctrprep.UsageError, match="another model"):
        model.predict(feed | {"other_size": feed["hashed"]})
