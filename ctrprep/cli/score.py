"""`ctrprep score`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ctrprep.cli.options import AsJson, DataPaths, SchemaPath, Threads
from ctrprep.cli.output import print_json
from ctrprep.cli.progress import progress
from ctrprep.config.budget import DEFAULT_BAD_ROW_RATE
from ctrprep.cores import thread_count
from ctrprep.errors import UsageError
from ctrprep.report.text import printable


def score(
    model: Annotated[str, typer.Argument(metavar="MODEL_DIR", help="The folder that `convert` wrote.")],
    schema: SchemaPath,
    data: DataPaths,
    out: Annotated[str, typer.Option(metavar="FILE", help="A .csv or .parquet file to write.")],
    bind: Annotated[
        list[str] | None,
        typer.Option(metavar="INPUT=COLUMN", help="Feed a model input from a column of another name."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Copy a label or input column into the file, for `metrics`."),
    ] = None,
    max_bad_row_rate: Annotated[
        float, typer.Option(min=0, max=1, metavar="SHARE", help="The share of rows that may be bad.")
    ] = DEFAULT_BAD_ROW_RATE,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Score raw rows with a converted model, into a row per good row and a column per output."""
    from ctrprep.config.load import load_schema
    from ctrprep.data.kept import columns_to_keep
    from ctrprep.data.rows import require_files
    from ctrprep.data.sources import find_files
    from ctrprep.data.splits import whole_files
    from ctrprep.model.load import load_model
    from ctrprep.model.score_files import ScoreSettings, score_to_file

    loaded_schema = load_schema(schema)
    kept = columns_to_keep(loaded_schema, [name.strip() for names in keep or () for name in names.split(",")])
    settings = ScoreSettings(_overrides(bind or []), kept, max_bad_row_rate, thread_count(threads))
    listing = find_files(data, loaded_schema.layout)
    require_files(listing)
    _require_safe_target(out, [file.path for file in listing.files])
    split = whole_files(listing.files)
    with progress("Scoring", split.size) as advance:
        rows, bad_rows = score_to_file(load_model(model), loaded_schema, split, out, settings, advance)
    if bad_rows:
        print(f"warning: left out {bad_rows:,} of {rows:,} rows. `ctrprep check` shows why.", file=sys.stderr)
    if as_json:
        print_json({"rows": rows, "bad_rows": bad_rows, "predictions": out})
    else:
        print(f"Scored {rows - bad_rows:,} rows into {printable(out)}")


def _overrides(bindings: list[str]) -> dict[str, str]:
    pairs = [binding.partition("=") for binding in bindings]
    for name, _, column in pairs:
        if not (name and column):
            raise UsageError(f"--bind takes INPUT=COLUMN, not {name or column!r} alone.")
    return {name.strip(): column.strip() for name, _, column in pairs}


def _require_safe_target(out: str, data_files: list[str]) -> None:
    if out.endswith("/") or Path(out).is_dir():
        raise UsageError(
            "This is a folder.", hint="Give --out the name of a .csv or .parquet file.", file=out
        )
    if Path(out).resolve() in {Path(file).resolve() for file in data_files}:
        raise UsageError("This is one of the data files.", hint="Give --out another name.", file=out)
