"""Scoring raw rows with models that EasyRec exported, beside TensorFlow."""

import os
import sys
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from benchmarks import criteo_data
from benchmarks.harness import Case
from benchmarks.measure import time_command
from benchmarks.tensorflow_peer import tensorflow_on, without_tuner

CASES_FOLDER = Path(os.environ.get("CTRPREP_CASES", Path(__file__).parents[2] / "shared" / "cases"))
EXPORTS = CASES_FOLDER / "easyrec-models"
DEEPFM = EXPORTS / "deepfm_criteo"
PEER_BATCH = 8192
REQUEST_ROWS = 100


def generate(export, folder, rows):
    """Criteo-shaped rows for the DeepFM; for the others, their own rows over and over."""
    from ctrprep.convert.child import convert
    from ctrprep.convert.request import Request

    if export == DEEPFM:
        criteo_data.write_rows(folder / "rows", rows)
    else:
        lines = (export / "data.csv").read_bytes().splitlines(keepends=True)
        (folder / "rows").write_bytes(b"".join(islice(cycle(lines), rows)))
    convert(Request(str(export / "saved_model")), folder / "converted", timeout=600)


def generate_large(folder, rows):
    """26 tables of a million rows, and three layers of 400. The folder is its own export."""
    criteo_data.write_config(folder / "pipeline.config")
    criteo_data.write_rows(folder / "rows", rows)
    table_rows = criteo_data.BUCKETS if rows > 10_000 else 1000
    time_command("-m", "benchmarks.plain_model", folder / "saved_model", 26, table_rows, 400, 400, 400)
    time_command("-m", "ctrprep", "convert", folder / "saved_model", "--out", folder / "converted")


def answer(parts):
    return lambda: {"rows": sum(map(len, parts)), "clicks": sum(part.sum(dtype=float) for part in parts)}


def ours(export, output, folder, threads):
    from ctrprep import load_model, load_schema
    from ctrprep.formats.reading.files import describe
    from ctrprep.model.scoring.pool import ScoringPool
    from ctrprep.model.scoring.raw_rows import ScoreSettings, score_blocks
    from ctrprep.sources.splits import whole_files

    export = export or folder
    model, schema = load_model(folder / "converted", threads=threads), load_schema(export / "pipeline.config")
    split = whole_files([describe(str(folder / "rows"))])
    settings = ScoreSettings({}, (), 0, threads)
    pool = ScoringPool(threads)  # lasts for all rounds, as TensorFlow's model does
    return lambda: answer(
        [each.outputs[output] for each in score_blocks(model, schema, split, settings, pool) if each.rows]
    )


def tensorflow(export, output, folder, threads, files="rows"):
    """Decoding and the signature are one graph, so no Python runs between them."""
    from ctrprep import load_schema

    tf = tensorflow_on(threads)
    export = export or folder
    schema, model = load_schema(export / "pipeline.config"), tf.saved_model.load(str(export / "saved_model"))
    wanted = {name for feature in schema.features for name in feature.inputs}
    defaults = [
        tf.constant(field.default or "")
        if field.type == "STRING"
        else tf.strings.to_number(field.default or "0", tf.as_dtype(field.type.lower()))
        for field in schema.fields
    ]

    @tf.function
    def score(lines):
        columns = tf.io.decode_csv(lines, defaults, field_delim=schema.layout.separator)
        cells = {f.name: column for f, column in zip(schema.fields, columns, strict=True) if f.name in wanted}
        return model.signatures["serving_default"](**cells)

    batches = tf.data.TextLineDataset(sorted(map(str, folder.glob(files)))).batch(PEER_BATCH).prefetch(2)
    batches = without_tuner(batches)
    return lambda: answer([score(lines)[output].numpy() for lines in batches])


def requests_of(export, folder):
    """Each request's raw fields, as the lists that a server gets from JSON."""
    from ctrprep import load_schema, read_batches

    schema = load_schema(export / "pipeline.config")
    fields = dict.fromkeys(name for feature in schema.features for name in feature.inputs)
    requests = []
    for batch in read_batches(schema, folder / "rows", REQUEST_ROWS, keep=fields):
        cells = {name: batch[f"{name}.raw" if f"{name}.raw" in batch else name] for name in fields}
        lists = {name: column.values[:, 0].tolist() for name, column in cells.items()}
        requests.append(
            {name: [x.decode() if isinstance(x, bytes) else x for x in own] for name, own in lists.items()}
        )
    return requests


def our_scorer(export, folder, threads):
    from ctrprep import load_model

    return load_model(folder / "converted", threads=threads).score


def tensorflow_scorer(export, folder, threads):
    tf = tensorflow_on(threads)
    model = tf.saved_model.load(str(export / "saved_model"))
    specs = model.signatures["serving_default"].structured_input_signature[1]

    def score(request):
        inputs = {name: tf.constant(request[name], spec.dtype) for name, spec in specs.items()}
        return {name: each.numpy() for name, each in model.signatures["serving_default"](**inputs).items()}

    return score


def serving(scorer, export, output, folder, threads):
    score, requests = scorer(export, folder, threads), requests_of(export, folder)
    return lambda: answer([score(request)[output] for request in requests])


def request_case(name, export, output):
    sides = (partial(serving, scorer, export, output) for scorer in (our_scorer, tensorflow_scorer))
    return Case(name, 50_000, partial(generate, export), *sides, "TensorFlow", tolerance=1e-6)


def case(name, export, output):
    sides = (partial(side, export, output) for side in (ours, tensorflow))
    rows, make = (500_000, partial(generate, export)) if export else (100_000, generate_large)
    return Case(name, rows, make, *sides, "TensorFlow", tolerance=1e-6)


CASES = [
    case("score", DEEPFM, "probs"),
    case("score-din", EXPORTS / "din_sequences", "probs"),
    case("score-mmoe", EXPORTS / "mmoe_two_labels", "probs_ctr"),
    case("score-large", None, "probs"),
    request_case("request", DEEPFM, "probs"),
    request_case("request-din", EXPORTS / "din_sequences", "probs"),
    request_case("request-mmoe", EXPORTS / "mmoe_two_labels", "probs_ctr"),
]
if not EXPORTS.is_dir():
    print(f"Scoring is left out: it needs the EasyRec exports in {EXPORTS}.", file=sys.stderr)
    CASES.clear()
