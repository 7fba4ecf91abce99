"""The pre-check of a day in a table, against that of the same files by path."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from benchmarks import check, criteo_data
from benchmarks.harness import Case

FILES = 8


def _parts(rows: int):
    for seed in range(FILES):
        part = pa.concat_tables(criteo_data.tables(rows // FILES, seed=seed))
        yield part.append_column("dt", pa.repeat("1", len(part)))


def _link_files(folder: Path) -> None:
    criteo_data.write_config(folder / "criteo.config", "ParquetInput")
    (folder / "plain").mkdir()
    for path in (folder / "table").rglob("*.parquet"):
        os.link(path, folder / "plain" / path.name)


def generate_delta(folder: Path, rows: int) -> None:
    from deltalake import write_deltalake

    for part in _parts(rows):
        write_deltalake(folder / "table", part, mode="append", partition_by=["dt"])
    _link_files(folder)


def generate_iceberg(folder: Path, rows: int) -> None:
    from pyiceberg.catalog.sql import SqlCatalog

    catalog = SqlCatalog("bench", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}/table")
    catalog.create_namespace("ads")
    for part in _parts(rows):
        table = catalog.create_table_if_not_exists("ads.clicks", part.schema)
        if not table.spec().fields:
            table.update_spec().add_identity("dt").commit()
        table.append(part)
    _link_files(folder)


def iceberg(folder: Path, threads: int):
    os.environ["PYICEBERG_CATALOG__BENCH__URI"] = f"sqlite:///{folder}/catalog.db"
    return check.ours(folder, threads, "iceberg://bench/ads.clicks/dt=1")


def hive_text(folder: Path, threads: int):
    """With the server's answer given."""
    from ctrprep.formats.reading.table_view import Delimiters, Shape, StoredColumn, TableView

    names = ("label", *criteo_data.NUMBERS, *criteo_data.IDS)
    columns = {name: StoredColumn((name,), position=place) for place, name in enumerate(names)}
    view = TableView(Shape("hive_text", columns, Delimiters(9, 2, None, "\\N", False, 0)).packed())
    return check.ours(folder, threads, as_listed=lambda file: replace(file, view=view))


_by_path = partial(check.ours, data="plain")
_PEER = "the same files by path"
CASES = [
    Case("table-delta", 800_000, generate_delta, partial(check.ours, data="table/dt=1"), _by_path, _PEER),
    Case("table-iceberg", 800_000, generate_iceberg, iceberg, _by_path, _PEER),
    Case("table-hive-text", 1_000_000, check.generate, hive_text, check.ours, _PEER),
]
