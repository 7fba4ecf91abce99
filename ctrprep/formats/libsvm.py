"""LIBSVM's `label index:value ...`, and libffm's `label field:index:value ...`.

The first input field is the label. In LIBSVM the second holds the pairs. In libffm each further one is named
after its field, and holds that field's pairs.
"""

from collections.abc import Iterator

import numpy as np

from ctrprep.columns import strings
from ctrprep.columns.block import Block, LineBuffer, ReadOptions
from ctrprep.columns.faults import Effect, Fault, Rule
from ctrprep.columns.text import Text, offsets_of
from ctrprep.config.schema import Schema
from ctrprep.errors import ConfigError
from ctrprep.features.inputs import Values
from ctrprep.features.items import Items, positions_within
from ctrprep.features.rows import RowEncoder
from ctrprep.formats.delimited import Lines
from ctrprep.formats.header import is_wordy, title_lines
from ctrprep.formats.reading.lines import Head, LineFormat

QUERY = "qid"  # SVMlight's `qid:7`, which is no feature

COMMENT = Rule("blank_line", Effect.UNTIDY, "The line is a comment, and is skipped.", "Remove it.")
UNKNOWN_FIELD = Rule(
    "unknown_field",
    Effect.WARN,
    "The line has a field that the config does not list, which is skipped.",
    "Add an input field of that name, if the model should have it.",
)


def libsvm(schema: Schema, options: ReadOptions) -> LineFormat:
    if len([field for field in schema.fields if field.name != QUERY]) != 2:
        hint = f"List the label, then one field for the pairs, and perhaps {QUERY!r}."
        raise ConfigError("LibsvmInput has two input fields.", hint=hint)
    return LineFormat(_Parser(schema, options, has_fields=False).parse, look)


def libffm(schema: Schema, options: ReadOptions) -> LineFormat:
    return LineFormat(_Parser(schema, options, has_fields=True).parse, look)


def look(start: bytes) -> Head:
    return Head(title_lines(start, lambda line: is_wordy(line) and ":" not in line.split()[-1][:-1]))


class _Parser:
    def __init__(self, schema: Schema, options: ReadOptions, *, has_fields: bool) -> None:
        self._encoder, self._has_fields = RowEncoder(schema, options), has_fields
        self._label, *self._names = [field.name for field in schema.fields]
        self._known = strings.Vocabulary([*self._names, QUERY] if has_fields else [QUERY])

    def parse(self, chunk: LineBuffer) -> Block:
        lines = Lines(chunk)
        lines.drop(COMMENT, lines.text.data[lines.text.starts] == ord("#"))
        tokens = Items("", _before(lines.text, b"#")).split(" \t")
        is_label = positions_within(tokens.lod) == 0
        labels = tokens.keep(is_label)
        columns = {self._label: Values(strings.join_pieces(labels.text(), labels.lod, b""))}
        columns |= self._fields(tokens.keep(~is_label), lines)
        return self._encoder.encode(lines.rows(columns))

    def _fields(self, tokens: Items, lines: Lines) -> Iterator[tuple[str, Values]]:
        text = tokens.text()
        heads = _before(text, b":")
        places, rows = self._known.lookup(heads), np.repeat(np.arange(len(lines.text)), np.diff(tokens.lod))
        tails = Text(text.data, np.minimum(heads.ends + 1, text.ends), text.ends)
        if self._has_fields and (places < 0).any():
            lines.faults.append(Fault(UNKNOWN_FIELD, None, lines.numbers[np.unique(rows[places < 0])]))
        order = np.argsort(places.astype(np.int16), kind="stable")
        bounds = places[order].searchsorted(np.arange(-1, len(self._names) + 1))
        for index, name in enumerate(self._names):
            place = index if self._has_fields else 0 if name == QUERY else -1
            own = order[bounds[place + 1] : bounds[place + 2]]
            items, lod = (
                (tails if place >= 0 else text).take(own),
                offsets_of(np.bincount(rows[own], minlength=len(lines.text))),
            )
            yield name, Values(strings.join_pieces(items, lod, b" ")) if name == QUERY else Values(items, lod)


def _before(text: Text, mark: bytes) -> Text:
    """None of the strings is empty."""
    pieces, lod = strings.split_any(text, mark, skip_empty=False)
    return pieces.take(lod[:-1])
