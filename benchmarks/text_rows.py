"""Reading delimited text into prepared files, beside tf.data."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import criteo_data
from benchmarks.criteo_data import BUCKETS, IDS, NUMBERS
from benchmarks.harness import Case
from benchmarks.tensorflow_peer import tensorflow_on, without_tuner

STEPS = 50
_TF_BATCH = 4096


def write_criteo(name: str, folder: Path, rows: int) -> None:
    criteo_data.write_config(folder / "schema.config")
    criteo_data.write_rows(folder / name, rows)


def write_sequences(folder: Path, rows: int) -> None:
    """A label, up to 10 tags, and two aligned sequences of STEPS ids."""
    hashed = f"hash_bucket_size: {BUCKETS} embedding_dim: 8"
    (folder / "schema.config").write_text(f"""
        data_config {{
          separator: "\\t" label_fields: "label" input_fields {{ input_name: "label" input_type: INT32 }}
          input_fields [{{ input_name: "tags" }}, {{ input_name: "items" }}, {{ input_name: "shops" }}]
        }}
        feature_configs {{ input_names: "tags" feature_type: TagFeature {hashed} }}
        feature_configs {{ input_names: "items" feature_type: SequenceFeature {hashed} }}
        feature_configs {{ input_names: "shops" feature_type: SequenceFeature {hashed} }}
        model_config {{ seq_att_groups {{ seq_att_map {{ key: "tags" hist_seq: ["items", "shops"] }} }} }}
    """)
    random = np.random.default_rng(0)
    with (folder / "rows.tsv").open("w") as file:
        for _ in range(rows):
            tags = [f"t{tag}" for tag in random.integers(5000, size=random.integers(11)).tolist()]
            items, shops = (map(str, random.integers(ids, size=STEPS).tolist()) for ids in (10**8, 10**5))
            print(int(random.random() < 0.25), *map("|".join, (tags, items, shops)), sep="\t", file=file)


def _data_file(folder: Path) -> str:
    return str(next(folder.glob("rows.*")))


def our_read(folder: Path, threads: int):
    """All that `ctrprep read` does, its verdict included."""
    from ctrprep.config.gates import Gates
    from ctrprep.config.load import load_config
    from ctrprep.prepared.batches import iter_batches
    from ctrprep.sources.listing import find_files
    from ctrprep.stages.checked_read import ReadSettings, check_and_prepare
    from ctrprep.store.output_folder import OutputFolder

    config = load_config(folder / "schema.config")
    settings = ReadSettings("arrow", keep=(), strict=False, gates=Gates(max_bad_row_rate=0), threads=threads)

    def answer(out, names):
        totals = {"rows": 0, "clicks": 0, "ids": 0}
        for batch in iter_batches([str(Path(out.name, name)) for name in names], 65_536):
            totals["rows"] += len(batch)
            totals["clicks"] += int(batch["label"].values.sum())
            totals["ids"] += sum(
                int(ids.values.sum()) for ids in batch.columns.values() if ids.lod is not None
            )
        return totals

    def work():
        out = tempfile.TemporaryDirectory(dir=folder)  # removed along with the answer
        listing = find_files([_data_file(folder)], config.schema.layout)
        *_, manifest = check_and_prepare(config, listing, OutputFolder(out.name), settings, lambda size: None)
        return partial(answer, out, manifest["files"])

    return work


def _decode_criteo(tf, lines):
    defaults = [[0], *[[0.0]] * len(NUMBERS), *[[""]] * len(IDS)]
    label, *cells = tf.io.decode_csv(lines, defaults, field_delim="\t")
    return label, cells[: len(NUMBERS)], cells[len(NUMBERS) :]


def _decode_sequences(tf, lines):
    label, *cells = tf.io.decode_csv(lines, [[0], [""], [""], [""]], field_delim="\t")
    tags = tf.raw_ops.StringSplit(input=cells[0], delimiter="|").values
    return label, [], [tags, *(tf.raw_ops.StringSplitV2(input=cell, sep="|").values for cell in cells[1:])]


def tf_data_read(decode, folder: Path, threads: int):
    tf = tensorflow_on(threads)
    path = _data_file(folder)
    lines = tf.data.TextLineDataset(path, "GZIP" if path.endswith(".gz") else "").batch(_TF_BATCH)

    def encode(batch):
        label, numbers, strings = decode(tf, batch)
        return label, numbers, [tf.strings.to_hash_bucket_fast(column, BUCKETS) for column in strings]

    def answer():
        """A second pass, which leaves out the hashes of empty cells as EasyRec's embeddings do."""
        totals = {"rows": 0, "clicks": 0, "ids": 0}
        for batch in lines:
            label, _, columns = decode(tf, batch)
            strings = tf.concat(columns, 0)
            totals["rows"] += len(label)
            totals["clicks"] += int(label.numpy().sum())
            totals["ids"] += int(
                tf.strings.to_hash_bucket_fast(strings, BUCKETS)[strings != ""].numpy().sum()
            )
        return totals

    encoded = lines.map(
        lambda batch: tf.nest.flatten(encode(batch)), num_parallel_calls=threads if threads > 1 else None
    )
    encoded = without_tuner(encoded)

    def work():
        for _ in encoded:
            pass
        return answer

    return work


_PLAIN, _GZIP = partial(write_criteo, "rows.tsv"), partial(write_criteo, "rows.tsv.gz")
_TF_CRITEO, _TF_SEQUENCES = partial(tf_data_read, _decode_criteo), partial(tf_data_read, _decode_sequences)

CASES = [
    Case("read", 1_000_000, _PLAIN, our_read, _TF_CRITEO, "tf.data"),
    Case("read-gzip", 1_000_000, _GZIP, our_read, _TF_CRITEO, "tf.data"),
    Case("read-sequences", 200_000, write_sequences, our_read, _TF_SEQUENCES, "tf.data"),
]
