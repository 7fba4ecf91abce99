"""Finds the rows whose key an earlier row has: exactly, in bounded memory.

Sorting the keys' hashes clears nearly all rows. DuckDB then compares the values of those that are left.
"""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ctrprep.columns.arrow_arrays import numbers_of, to_arrow
from ctrprep.columns.spill import ROW, RowStore
from ctrprep.errors import StorageError
from ctrprep.findings import MAX_EXAMPLES
from ctrprep.sql import engine

MEMORY_BYTES = 256 * 2**20  # for each of the two steps

_SUSPECT_BITS = 24

# Yields, each time that it is called, every batch of keys with a function that gives its places in the day.
KeyBatches = Callable[[], Iterable[tuple[Any, Callable[[NDArray[np.int64]], NDArray[np.int64]]]]]


class Repeat(NamedTuple):
    place: int
    first_place: int
    values: list[object]


def find_repeats(batches: KeyBatches, key: Sequence[str]) -> tuple[int, list[Repeat]]:
    """How many rows repeat a key, and the first few of them."""
    suspects = _suspects(batches)
    if not suspects.any():
        return 0, []
    rows = _suspect_rows(batches, suspects, key)
    first, columns = next(rows), ", ".join(key)
    with (
        tempfile.TemporaryDirectory(prefix="ctrprep-") as folder,
        closing(engine.connect(memory_limit=f"{MEMORY_BYTES}B", spill_folder=folder)) as database,
    ):
        database.register("suspects", pa.RecordBatchReader.from_batches(first.schema, chain([first], rows)))
        try:
            database.execute(f"""
                CREATE TEMP TABLE repeats AS
                SELECT place, first_value(place) OVER alike AS first_place, {columns} FROM suspects
                WINDOW alike AS (PARTITION BY {columns} ORDER BY place)
                QUALIFY row_number() OVER alike > 1""").fetchall()
            [(count,)] = database.execute("SELECT count(*) FROM repeats").fetchall()
            found = database.execute(f"FROM repeats ORDER BY ALL LIMIT {MAX_EXAMPLES}").fetchall()
        except duckdb.Error as error:
            raise StorageError(
                f"Cannot compare the keys of a `unique` check in {folder}: {engine.reason_of(error)}.",
                hint="Make room there, or set TMPDIR to another folder.",
            ) from error
    return count, [Repeat(place, first_place, values) for place, first_place, *values in found]


def _suspects(batches: KeyBatches) -> NDArray[np.bool_]:
    """By a hash's top bits, whether a hash that has them is there twice."""
    store = RowStore(MEMORY_BYTES, None)
    for batch, _ in batches():
        rows = np.zeros(len(batch), ROW)
        rows["id"] = numbers_of(batch["hash"])
        store.add(rows)
        store.make_room()
    suspects = np.zeros(2**_SUSPECT_BITS, np.bool_)
    for rows in store.partitions():
        hashes = np.sort(rows["id"])
        suspects[_top_bits(hashes[1:][hashes[1:] == hashes[:-1]])] = True
    return suspects


def _suspect_rows(batches: KeyBatches, suspects: NDArray[np.bool_], key: Sequence[str]) -> Iterator[Any]:
    for batch, in_day in batches():
        kept = batch.filter(to_arrow(suspects[_top_bits(numbers_of(batch["hash"]))]))
        yield kept.select(key).append_column("place", to_arrow(in_day(numbers_of(kept["place"]))))


def _top_bits(hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    return hashes >> np.uint64(64 - _SUSPECT_BITS)
