"""Writes a split's good rows as one prepared file."""

import json
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ctrprep.columns.arrow_arrays import empty_record_batch
from ctrprep.columns.block import Block, ReadOptions
from ctrprep.config.schema import Schema
from ctrprep.errors import UsageError, suggest
from ctrprep.fs import is_url, join, make_folder, open_file, remove, storage_errors
from ctrprep.prepared.arrow_layout import ROW_COUNTS_KEY, RecordBatchMaker, describe_columns
from ctrprep.scan.good_rows import SkippedRows, good_blocks
from ctrprep.scan.kept import EMPTY_MARK, columns_to_keep, raw_column_names
from ctrprep.scan.loop import Scanned, format_of, scan
from ctrprep.sources.splits import Split

_WRITE_BYTES = 256 * 1024
_SAMPLE_BLOCK_BYTES = 64 * 1024


@dataclass(frozen=True)
class PreparedPart:
    files: tuple[str, ...]  # names in the folder
    rows: int
    columns: tuple[dict[str, str], ...]  # the name, kind and Arrow type of each


@dataclass(frozen=True)
class Notetaker:
    """Takes notes on each block's good rows, on any thread, and stores them in order."""

    columns: tuple[str, ...]
    hashes_rows: bool
    take: Callable[[Block], Any]
    store: Callable[[Any], None]


def write_split(
    schema: Schema,
    split: Split,
    folder: str,
    *,
    file_format: str = "arrow",
    keep: Collection[str] = (),
    threads: int = 1,
    strict: bool = False,
    stem: str = "part",
    ending: str = "",
    inspect: Callable[[Scanned], None] | None = None,
    most_rows: int | None = None,
    notes: Notetaker | None = None,
) -> PreparedPart:
    """Write a split's good rows as a part. A bad file raises DataError, unless `inspect` is given.

    `keep` names fields, or their marks of empty cells. `ending` follows the file's name until it is moved.
    """
    if file_format not in _WRITERS:
        raise UsageError(
            f"{file_format!r} is no format of prepared data.", hint=suggest(file_format, _WRITERS)
        )
    fields = raw_column_names(schema)
    marks = {name + EMPTY_MARK: name for name in fields if name + EMPTY_MARK in keep}
    kept = columns_to_keep(schema, [name for name in keep if name not in marks])
    given = tuple(dict.fromkeys([*marks.values(), *(notes.columns if notes else ())]))
    hashes = notes.hashes_rows if notes else bool(inspect)
    options = ReadOptions(
        kept, strict, warns=bool(inspect), ids_in_place=True, hash_rows=hashes, given_columns=given
    )

    def marked(block: Block) -> Block:
        empty = {mark: block.given[name].empty.view(np.uint8) for mark, name in marks.items()}
        return replace(block, raw={**block.raw, **empty}) if marks else block

    maker = RecordBatchMaker(schema, marked(format_of(schema, options).parse([])))

    def to_record_batch(block: Block) -> Any:
        return (maker.make(marked(block)), notes and notes.take(block)) if len(block.batch) else None

    read = partial(scan, digest=True) if inspect else partial(good_blocks, skipped=SkippedRows())
    block_bytes = most_rows and _SAMPLE_BLOCK_BYTES
    blocks = read(schema, split, options, threads=threads, work=to_record_batch, block_bytes=block_bytes)
    name = f"{stem}.{file_format}"
    with closing(blocks):
        batches = _record_batches(blocks, inspect, notes, most_rows or sys.maxsize)
        rows = write_batches(join(folder, name + ending), file_format, maker.schema, batches)
    return PreparedPart((name,), rows, describe_columns(maker.schema))


def write_batches(path: str, file_format: str, layout: Any, batches: Iterable[Any]) -> int:
    """Write batches to a file, and return the number of rows. A failure leaves no file."""
    with storage_errors(path):
        make_folder(path.rpartition("/")[0])
        try:
            with _create(path) as sink:
                return _WRITERS[file_format](sink, layout, batches)
        except BaseException:
            remove(path)  # its writer has closed it, so it would look whole
            raise


def _create(path: str) -> Any:
    if is_url(path):
        return open_file(path, "wb")
    # Arrow writes each buffer by itself, and many are small.
    return pa.BufferedOutputStream(pa.OSFile(os.fsencode(path), "wb"), _WRITE_BYTES)


def _record_batches(
    blocks: Iterable[Scanned], inspect: Callable[[Scanned], None] | None, notes: Notetaker | None, room: int
) -> Iterator[Any]:
    for scanned in blocks:
        if inspect:
            inspect(scanned)
        if scanned.result is not None:
            batch, taken = scanned.result
            if notes:
                notes.store(taken)
            yield batch.slice(0, room)
            if (room := room - len(batch)) <= 0:
                return


def _write_arrow(sink: Any, schema: Any, batches: Iterable[Any]) -> int:
    counts = []
    with pa.ipc.new_file(sink, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
            counts.append(batch.num_rows)
        # Arrow's footer has no row counts, and a trainer must share out rows before it has read any.
        writer.write_batch(empty_record_batch(schema), custom_metadata={ROW_COUNTS_KEY: json.dumps(counts)})
    return sum(counts)


def _write_parquet(sink: Any, schema: Any, batches: Iterable[Any]) -> int:
    import pyarrow.parquet as pq

    rows = 0
    settings = {"use_dictionary": False, "write_statistics": False, "write_page_checksum": True}
    with pq.ParquetWriter(sink, schema, compression="zstd", **settings) as writer:
        for batch in batches:
            writer.write_batch(batch)
            rows += batch.num_rows
    return rows


_WRITERS = {"arrow": _write_arrow, "parquet": _write_parquet}
