"""Scoring raw Criteo-shaped rows with a DeepFM that EasyRec exported, beside TensorFlow."""

import os
import sys
from pathlib import Path

from benchmarks.harness import Case

CASES_FOLDER = Path(os.environ.get("CTRPREP_CASES", Path(__file__).parents[2] / "shared" / "cases"))
EXPORT = CASES_FOLDER / "easyrec-models" / "deepfm_criteo"
PEER_BATCH = 8192


def generate(folder, rows):
    from benchmarks.criteo_data import write_rows
    from ctrprep.convert.child import convert
    from ctrprep.convert.request import Request

    write_rows(folder / "rows.tsv", rows)
    convert(Request(str(EXPORT / "saved_model")), folder / "converted", timeout=600)


def answer(parts):
    return lambda: {"rows": sum(map(len, parts)), "clicks": sum(part.sum(dtype=float) for part in parts)}


def ours(folder, threads):
    from ctrprep import load_model, load_schema
    from ctrprep.data.sources import describe
    from ctrprep.data.splits import whole_files
    from ctrprep.model.scoring import score_blocks

    model, schema = load_model(folder / "converted"), load_schema(EXPORT / "pipeline.config")
    split = whole_files([describe(str(folder / "rows.tsv"))])
    return lambda: answer(
        [outputs["probs"] for _, outputs in score_blocks(model, schema, split, threads=threads)]
    )


def tensorflow(folder, threads):
    """Decoding and the signature are one graph, so no Python runs between them."""
    import tensorflow as tf

    from benchmarks.criteo_data import IDS, NUMBERS

    tf.config.threading.set_inter_op_parallelism_threads(threads)
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    export = tf.saved_model.load(str(EXPORT / "saved_model"))
    defaults = [0, *[0.0] * len(NUMBERS), *[""] * len(IDS)]

    @tf.function
    def score(lines):
        _, *cells = tf.io.decode_csv(lines, defaults, field_delim="\t")
        return export.signatures["serving_default"](**dict(zip([*NUMBERS, *IDS], cells, strict=True)))[
            "probs"
        ]

    batches = tf.data.TextLineDataset(str(folder / "rows.tsv")).batch(PEER_BATCH).prefetch(2)
    return lambda: answer([score(lines).numpy() for lines in batches])


CASES = [Case("score", 500_000, generate, ours, tensorflow, "TensorFlow", target=1, tolerance=1e-6)]
if not EXPORT.is_dir():
    print(f"Scoring is left out: it needs the EasyRec export in {EXPORT}.", file=sys.stderr)
    CASES.clear()
