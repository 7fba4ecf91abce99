"""The whole pre-check, profiles included, against Polars, which only parses."""

import os
from collections.abc import Callable
from pathlib import Path

from benchmarks import criteo_data
from benchmarks.harness import Answer, Case


def generate(folder: Path, rows: int) -> None:
    criteo_data.write_config(folder / "criteo.config")
    criteo_data.write_rows(folder / "rows.tsv", rows)


def ours(folder: Path, threads: int) -> Callable[[], Callable[[], Answer]]:
    from ctrprep.check.split import check_split
    from ctrprep.check.verdict import merge_checks
    from ctrprep.config.load import load_schema
    from ctrprep.sources.listing import find_files
    from ctrprep.sources.splits import whole_files

    schema = load_schema(folder / "criteo.config")

    def work() -> Callable[[], Answer]:
        listing = find_files(folder / "rows.tsv", schema.layout)
        day = merge_checks(
            schema, listing, [check_split(schema, whole_files(listing.files), threads=threads)]
        )
        return lambda: {
            "rows": day.rows - day.bad_rows,
            "clicks": round((day.label_rates["label"] or 0) * day.rows),
            "filled cells": sum(column.present for column in day.profile.columns),
        }

    return work


def polars(folder: Path, threads: int) -> Callable[[], Callable[[], Answer]]:
    os.environ["POLARS_MAX_THREADS"] = str(threads)
    import polars as pl

    types = {
        "label": pl.Int32(),
        **dict.fromkeys(criteo_data.NUMBERS, pl.Float32()),
        **dict.fromkeys(criteo_data.IDS, pl.String()),
    }

    def work() -> Callable[[], Answer]:
        table = pl.read_csv(folder / "rows.tsv", separator="\t", has_header=False, schema=types)
        return lambda: {
            "rows": len(table),
            "clicks": float(table["label"].sum()),
            "filled cells": sum(table.count().row(0)),
        }

    return work


CASES = [Case("check", 2_000_000, generate, ours, polars, "Polars read_csv", target=2)]
