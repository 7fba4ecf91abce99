"""Samples CSV and its relatives: finds the separator, the quoting and the header."""

import re
from collections import Counter

from ctrprep.errors import UsageError
from ctrprep.formats.header import SEPARATORS, cells_of
from ctrprep.infer.draft import config_text
from ctrprep.infer.roles import NUMBER, Column, Sample

_PROBED_LINES = 200
_AGREEMENT = 0.8


def sample_delimited(lines: list[str]) -> Sample:
    separator, width = _separator(lines[:_PROBED_LINES])
    is_quoted = _quotes_are_sound(lines, separator)
    rows = [cells_of(line, separator, quoted=is_quoted) for line in lines]
    rows = [row for row in rows if len(row) == width]
    has_header = _is_header(rows[0], rows[1:])
    names = [name.strip() for name in rows.pop(0)] if has_header else [f"c{n}" for n in range(1, width + 1)]
    if not rows:
        raise UsageError("The file has a header but no rows.")
    # A header may have columns that no field names, such as the index that pandas writes.
    columns = [
        Column(name, cells) for name, cells in zip(names, zip(*rows, strict=True), strict=True) if name
    ]
    if repeated := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        raise UsageError(f"The header names {repeated[0]!r} twice.", hint="Rename one of the columns.")
    settings = {"input_type": "CSVInput" if is_quoted else "CSVInputEx", "separator": config_text(separator)}
    if has_header:
        settings["with_header"] = "true"
    description = f"text separated by {separator!r}, " + ("with a header" if has_header else "with no header")
    return Sample(description, settings, columns, has_header)


def _separator(lines: list[str]) -> tuple[str, int]:
    """The separator that gives most lines one and the same number of fields, and that number."""
    problem = "The lines are in no slot format, and no separator gives them the same number of fields."
    for separator in SEPARATORS:
        widths = [len(cells_of(line, separator)) for line in lines]
        width, count = Counter(widths).most_common(1)[0]
        if width > 1 and count >= min(_AGREEMENT * len(lines), max(len(lines) - 1, 2)):
            if widths[0] == width:
                return separator, width
            problem = (
                f"Split at {separator!r}, most lines have {width} fields, but the first has {widths[0]}."
            )
    raise UsageError(problem, hint="Remove any title lines, or write a schema and give it with --schema.")


def _quotes_are_sound(lines: list[str], separator: str) -> bool:
    """False where quotes are ordinary text, as in most tab-separated logs."""
    mark = re.escape(separator)
    cell = f'(?:"(?:[^"]|"")*+"|[^"{mark}]*+)'
    row = re.compile(f"{cell}(?:{mark}{cell})*+")
    quoted = [bool(row.fullmatch(line)) for line in lines if '"' in line]
    return sum(quoted) >= _AGREEMENT * len(quoted)


def _is_header(first: list[str], others: list[list[str]]) -> bool:
    """A header has words above the columns that hold numbers."""
    if not others:
        return not any(NUMBER.fullmatch(cell.strip()) for cell in first)
    columns = [Column(name, cells) for name, cells in zip(first, zip(*others, strict=True), strict=True)]
    # Columns of 0 and 1 are the best witnesses, since a column of hex ids may look numeric.
    witnesses = [c for c in columns if c.is_binary] or [c for c in columns if c.is_numeric]
    tops = [Column("", [column.name]) for column in witnesses]
    return any(top.values and not (top.is_numeric or top.is_binary) for top in tops)
