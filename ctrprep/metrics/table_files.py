"""Named columns of a CSV or Parquet file, a block at a time, with the line of each row on request."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ctrprep.errors import DataError, suggest
from ctrprep.formats.reading.compression import compression_of

BLOCK_CHARACTERS = 8 << 20
BLOCK_ROWS = 1 << 18
_SEPARATORS = ",\t;|\x01 "
_MAX_TITLE_LINES = 50
_MAX_LINES_IN_CELL = 100
_MAX_HEADER_CHARACTERS = 1 << 20


@dataclass(frozen=True)
class TableBlock:
    columns: dict[str, Any]
    line_of: Callable[[int], int]  # from a row of the block to its line, or its record in Parquet


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    names: list[str]


def read_table(
    stored: IO[bytes], path: str, wanted: Sequence[str], fractions: Collection[str] = ()
) -> Iterator[TableBlock]:
    """In the columns `fractions`, which hold no number over 1, a comma can only be a decimal comma."""
    head = stored.read(4)
    stored.seek(0)
    try:
        if head == b"PAR1":
            yield from _parquet_blocks(stored, path, wanted)
        else:
            yield from _csv_blocks(_open_text(stored, head), path, wanted, fractions)
    except (pa.ArrowException, UnicodeError, OSError) as error:
        # Arrow's OSErrors about content have no number; the system's do.
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        raise DataError(f"The file is cut off or damaged: {error}.", file=path) from error


def _parquet_blocks(stored: IO[bytes], path: str, wanted: Sequence[str]) -> Iterator[TableBlock]:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(stored, pre_buffer=False, buffer_size=1 << 20)
    names = file.schema_arrow.names
    own_names = {name: names[place] for name, place in _find_columns(wanted, names, path, None).items()}
    first = 1
    for batch in file.iter_batches(BLOCK_ROWS, columns=list(set(own_names.values())), use_threads=False):
        yield TableBlock({name: batch[own] for name, own in own_names.items()}, first.__add__)
        first += len(batch)


def _open_text(stored: IO[bytes], head: bytes) -> IO[str]:
    compression = compression_of(head)
    stream = io.BufferedReader(pa.input_stream(stored, compression and compression.name.lower()))
    encoding = "utf-16" if stream.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    return io.TextIOWrapper(stream, encoding, errors="surrogateescape")


def _csv_blocks(
    text: IO[str], path: str, wanted: Sequence[str], fractions: Collection[str]
) -> Iterator[TableBlock]:
    if (header := _find_header(text, wanted)) is None:
        return
    places = _find_columns(wanted, header.names, path, header.line)
    empty_row = re.compile(f"\n[ \t{re.escape(header.separator)}]+(?=\n|$)")
    line = header.line
    while block := _read_whole_rows(text):
        # The added line end stands for the line before the block.
        block = empty_row.sub("\n", "\n" + block)
        row_lines = partial(_row_lines, block, line, header, path)
        table = _parse(block, header, set(places.values()), row_lines)
        columns = {name: table[str(place)] for name, place in places.items()}
        if header.separator != ",":
            columns |= {name: pc.replace_substring(columns[name], ",", ".") for name in fractions}
        yield TableBlock(columns, partial(_line_of, row_lines))
        line += block.count("\n") - 1


def _find_header(text: IO[str], wanted: Sequence[str]) -> _Header | None:
    """The first line that names every wanted column; failing that, the one that names the most."""
    keys = set(map(_loose, wanted))
    best, best_score = None, (-1, 0)
    for number in range(1, _MAX_TITLE_LINES + 1):
        if not (line := text.readline(_MAX_HEADER_CHARACTERS).strip("\n")).strip():
            continue
        for separator in _SEPARATORS:
            try:
                names = next(csv.reader([line], delimiter=separator))
            except csv.Error:
                continue
            score = len(keys.intersection(map(_loose, names))), len(names)
            if score[0] == len(keys):
                return _Header(number, separator, names)
            if score > best_score:
                best, best_score = _Header(number, separator, names), score
    return best


def _find_columns(wanted: Sequence[str], names: list[str], path: str, line: int | None) -> dict[str, int]:
    """Each wanted column's place. Letter case and spaces matter only where they tell columns apart."""
    places = {}
    for name in wanted:
        found = [place for place, own in enumerate(names) if own == name]
        found = found or [place for place, own in enumerate(names) if _loose(own) == _loose(name)]
        if not found:
            hint = f"{suggest(name, (own[:60] for own in names))} A CSV file needs a header line."
            raise DataError(f"There is no column {name!r}.", hint=hint, file=path, line=line, column=name)
        if len(found) > 1:
            message = f"{len(found)} columns are named {name!r}."
            raise DataError(message, hint="Rename all but one.", file=path, line=line, column=name)
        places[name] = found[0]
    return places


def _loose(name: str) -> str:
    return "_".join(name.strip().strip('"').casefold().split())


def _read_whole_rows(text: IO[str]) -> str:
    parts = [text.read(BLOCK_CHARACTERS), text.readline()]
    quotes = sum(part.count('"') for part in parts)
    while quotes % 2 and len(parts) < _MAX_LINES_IN_CELL:
        parts.append(text.readline())
        quotes += parts[-1].count('"')
    return "".join(parts)


def _parse(block: str, header: _Header, places: set[int], row_lines: Callable[[], Iterator[int]]) -> Any:
    has_quotes = '"' in block
    included = {str(place): pa.binary() for place in places}
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(block.encode(errors="surrogateescape")),
            pyarrow.csv.ReadOptions(column_names=list(map(str, range(len(header.names))))),
            pyarrow.csv.ParseOptions(delimiter=header.separator, newlines_in_values=has_quotes),
            pyarrow.csv.ConvertOptions(
                include_columns=list(included),
                column_types=included,
                null_values=["", "\\N", "NULL"],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid:
        list(row_lines())  # Raises the same fault with its line.
        raise
    if has_quotes and len(table) != block.strip("\n").count("\n") + 1:
        list(row_lines())  # Arrow lets an unclosed quote swallow the rows after it.
    return table


def _row_lines(block: str, first_line: int, header: _Header, path: str) -> Iterator[int]:
    """The line on which each row starts. This is slow, and only for rows in doubt."""
    reader = csv.reader(io.StringIO(block), delimiter=header.separator, strict=True)
    line = first_line
    try:
        for cells in reader:
            if cells and len(cells) != len(header.names):
                message = f"The row has {len(cells)} fields, but the header has {len(header.names)}."
                raise DataError(
                    message, hint="Look for a stray separator or a cut-off line.", file=path, line=line
                )
            if cells:
                yield line
            line = first_line + reader.line_num
    except csv.Error as error:
        raise DataError(f"A quote is not closed as it should be: {error}.", file=path, line=line) from None


def _line_of(row_lines: Callable[[], Iterator[int]], row: int) -> int:
    return next(islice(row_lines(), row, None))
