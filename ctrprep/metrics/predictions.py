"""Feeds CSV or Parquet files of labels and predictions to monitors."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ctrprep.columns.faults import Effect, Fault
from ctrprep.errors import DataError, suggest
from ctrprep.formats.delimited import table_of
from ctrprep.formats.header import find_header, places_of
from ctrprep.formats.reading.chunks import Chunk, ChunkMaker
from ctrprep.formats.reading.files import SourceFile, open_unchanged
from ctrprep.formats.reading.lines import Head, cut_lines
from ctrprep.metrics.batch import BadValue
from ctrprep.metrics.monitors import Monitors

BLOCK_BYTES = 8 << 20
BLOCK_ROWS = 1 << 18
_NULLS = pa.array([b"", b"\\N", b"NULL"])


@dataclass(frozen=True)
class TableBlock:
    columns: dict[str, Any]
    lines: NDArray[np.int64]  # of each row, from 1; its record in Parquet
    bytes_read: int


def feed_file(monitors: Monitors, file: SourceFile, on_bytes: Callable[[int], None]) -> None:
    """Raises a DataError with the file and line of the first bad value that it meets."""
    targets = {target for spec in monitors.specs for target in spec.targets}
    rows = 0
    for block in _blocks(file, monitors.columns, targets):
        try:
            monitors.update(block.columns)
        except BadValue as error:
            raise error.at(file.path, int(block.lines[error.row])) from None
        except DataError as error:
            error.file = file.path
            raise
        rows += len(block.lines)
        on_bytes(block.bytes_read)
    if not rows:
        logging.getLogger(__name__).warning("The file %r has no rows.", file.path)


def _blocks(file: SourceFile, wanted: Sequence[str], fractions: Collection[str]) -> Iterator[TableBlock]:
    """In the columns `fractions`, which hold no number over 1, a comma can only be a decimal comma."""
    with open_unchanged(file) as stored:
        if stored.read(4) == b"PAR1":
            yield from _parquet_blocks(stored, file, wanted)
            return
    maker = ChunkMaker.of_whole(file)

    def look(start: bytes) -> Head:
        found = find_header(start, wanted)
        return Head(found.line, has_header=True, spanning=(ord(found.separator), len(found.names)))

    with closing(cut_lines(maker, BLOCK_BYTES, look)) as chunks:
        for chunk in chunks:
            _raise_first(chunk.faults, file.path, 1)
            yield _csv_block(chunk, file.path, wanted, fractions)
    for chunk in maker.closing_chunks():
        _raise_first(chunk.faults, file.path, 1)


def _parquet_blocks(stored: Any, file: SourceFile, wanted: Sequence[str]) -> Iterator[TableBlock]:
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(stored, pre_buffer=False, buffer_size=1 << 20)
        names, first = table.schema_arrow.names, 1
        own = {name: names[place] for name, place in _find_columns(wanted, names, file.path, None).items()}
        for batch in table.iter_batches(BLOCK_ROWS, columns=list(own.values()), use_threads=False):
            size = file.size * len(batch) // max(table.metadata.num_rows, 1)
            yield TableBlock({name: batch[own[name]] for name in own}, first + np.arange(len(batch)), size)
            first += len(batch)
    except (pa.ArrowException, UnicodeError, OSError) as error:
        # Arrow's OSErrors about content have no number; the system's do.
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        raise DataError(f"The file is cut off or damaged: {error}.", file=file.path) from error


def _csv_block(chunk: Chunk, path: str, wanted: Sequence[str], fractions: Collection[str]) -> TableBlock:
    header = find_header(chunk.payload.header, wanted)
    width, separator = len(header.names), header.separator
    # Only the first chunk can fail here, and the header is the line before it.
    sources = np.array([*_find_columns(wanted, header.names, path, chunk.first_line).values()])
    lines, cells = table_of(chunk.payload, ord(separator), width, sources, quoted=True)
    _raise_first(lines.faults, path, chunk.first_line + 1)
    columns = {}
    for index, name in enumerate(wanted):
        column = cells.column(index).to_arrow()
        if name in fractions and separator != ",":
            column = pc.replace_substring(column, ",", ".")
        is_null = pc.is_in(column, _NULLS)
        columns[name] = pc.if_else(is_null, None, column) if is_null.true_count else column
    return TableBlock(columns, lines.numbers + chunk.first_line + 1, chunk.bytes_read)


def _raise_first(faults: Sequence[Fault], path: str, first_line: int) -> None:
    errors = [fault for fault in faults if fault.rule.effect in (Effect.BLOCK, Effect.REJECT)]
    if fault := min(errors, key=lambda fault: fault.lines[:1].tolist(), default=None):
        line = first_line + int(fault.lines[0]) if len(fault.lines) else None
        raise DataError(fault.rule.message, hint=fault.rule.hint, file=path, line=line)


def _find_columns(wanted: Sequence[str], names: list[str], path: str, line: int | None) -> dict[str, int]:
    places = {name: places_of([name], names)[name] for name in wanted}
    for name, found in places.items():
        if not found:
            hint = f"{suggest(name, (own[:60] for own in names))} A CSV file needs a header line."
            raise DataError(f"There is no column {name!r}.", hint=hint, file=path, line=line, column=name)
        if len(found) > 1:
            message = f"{len(found)} columns are named {name!r}."
            raise DataError(message, hint="Rename all but one.", file=path, line=line, column=name)
    return {name: found[0] for name, found in places.items()}
