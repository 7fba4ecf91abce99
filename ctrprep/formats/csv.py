"""Lines of cells, with quotes as in CSVInput, or without as in CSVInputEx and KafkaInput."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns.block import Block, LineBuffer, ReadOptions
from ctrprep.columns.faults import Effect, Fault, Rule, shorten
from ctrprep.config.schema import Schema
from ctrprep.errors import suggest
from ctrprep.features.items import as_bytes
from ctrprep.features.rows import RowEncoder
from ctrprep.formats.delimited import Lines, field_count, split_cells
from ctrprep.formats.header import cells_of, find_header, loosely, places_of
from ctrprep.formats.reading.lines import LineFormat

_NAMED_TWICE = Rule(
    "header_duplicate_field",
    Effect.BLOCK,
    "The header names this field more than once.",
    "Rename or drop one of the columns.",
)
_LOOSE_NAME = Rule(
    "header_loose_name",
    Effect.UNTIDY,
    "The header has this field's name only in another letter case or with spaces around it.",
    "EasyRec fails on it. Spell the name as the schema does.",
)
_UNDER_BAD_HEADER = Rule(
    "header_unusable",
    Effect.REJECT,
    "The row cannot be read, because the file's header does not fit the schema.",
    "Fix the header.",
)
_MOST_REPORTED_FIELDS = 10


@dataclass(frozen=True)
class _Columns:
    """Where the schema's fields stand in a file."""

    width: int
    sources: NDArray[np.int64]
    faults: tuple[Fault, ...] = ()


def reader(schema: Schema, options: ReadOptions) -> LineFormat:
    return LineFormat(_CsvParser(schema, options).parse, schema.layout.with_header)


class _CsvParser:
    def __init__(self, schema: Schema, options: ReadOptions) -> None:
        self._encoder = RowEncoder(schema, options)
        self._names = [field.name for field in schema.fields]
        self._separator = as_bytes(schema.layout.separator)[0]
        self._quoted = schema.layout.has_quotes
        self._in_order = _Columns(len(self._names), np.arange(len(self._names)))
        self._columns_under = lru_cache(maxsize=16)(self._read_header)

    def parse(self, chunk: LineBuffer) -> Block:
        columns = self._in_order if chunk.header is None else self._columns_under(chunk.header)
        lines = Lines(chunk)
        lines.faults += columns.faults
        if any(fault.rule.effect == Effect.BLOCK for fault in columns.faults):
            lines.drop(_UNDER_BAD_HEADER, np.ones(len(lines.text), np.bool_))
        cells, counts = split_cells(
            lines.text, self._separator, columns.width, columns.sources, quoted=self._quoted
        )
        if cells.rows < len(counts):
            lines.drop_miscounted(field_count(columns.width), counts, columns.width)
        return self._encoder.encode(lines.rows(cells))

    def _read_header(self, header: bytes) -> _Columns:
        text = header.replace(b"\r", b"").decode(errors="surrogateescape")
        names = cells_of(text, chr(self._separator), quoted=self._quoted)
        places = places_of(self._names, names)
        claimed = {place for found in places.values() for place in found}
        unclaimed = [name for place, name in enumerate(names) if place not in claimed]
        missing = [field for field, positions in places.items() if not positions]
        if len(missing) == len(places):
            broken: list[tuple[Rule, str | None]] = [(self._no_header(header), None)]
        else:
            broken = [(_lacks(field, unclaimed), field) for field in missing[:_MOST_REPORTED_FIELDS]]
            broken += [(_NAMED_TWICE, field) for field, positions in places.items() if len(positions) > 1]
        unusable = bool(broken)
        broken += [
            (_LOOSE_NAME, field) for field, found in places.items() if found and names[found[0]] != field
        ]
        faults = tuple(
            Fault(rule, field, np.empty(0, np.int64), (shorten(header),)) for rule, field in broken
        )
        if unusable:
            return replace(self._in_order, faults=faults)
        return _Columns(len(names), np.array([positions[0] for positions in places.values()]), faults)

    def _no_header(self, header: bytes) -> Rule:
        hint = "Remove any title above the header, or unset with_header if the files have none."
        found, own = find_header(header, self._names), chr(self._separator)
        if loosely(self._names[0]) in map(loosely, found.names):
            hint = f"Its separator is {found.separator!r}, but the schema's is {own!r}."
        return Rule(
            "header_missing_field", Effect.BLOCK, "The first line names none of the input fields.", hint
        )


def _lacks(field: str, unclaimed: list[str]) -> Rule:
    hint = suggest(field, unclaimed) if unclaimed else "Add the column, or remove the field from the schema."
    return Rule("header_missing_field", Effect.BLOCK, "The header lacks this input field.", hint)
