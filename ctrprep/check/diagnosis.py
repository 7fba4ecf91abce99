"""Names the one cause behind a file's rejected rows: another separator, a header, a cut."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ctrprep.check.files import CUT_IN_ROW, FileCheck
from ctrprep.check.tally import RejectedLine
from ctrprep.columns.faults import Effect, Rule
from ctrprep.config.schema import FieldType, Schema
from ctrprep.formats.header import MAX_TITLE_LINES, NUMBER, SEPARATORS, loosely
from ctrprep.formats.reading.holes import SECTOR, ZEROED

_FEWEST_ZEROS = 16
_QUOTED = re.compile(r'"[^"]*"')
_WORD = re.compile(r"[^\W\d_]")

UNEXPECTED_HEADER = Rule(
    "unexpected_header",
    Effect.REJECT,
    "The file starts with a line of column names, but the schema expects none.",
    "Set `with_header: true` in the config's data_config, or remove the line.",
)
JSON_LINES = Rule(
    "wrong_file_format",
    Effect.BLOCK,
    "The file is JSON Lines, which the schema does not describe.",
    "Set input_type to JsonLinesInput, or leave the file out.",
)
TRAILING_SEPARATOR = Rule(
    "trailing_separator",
    Effect.BLOCK,
    "The lines end in a separator, which makes one field too many.",
    "Leave it out where the file is written, or add a last input field that no feature uses.",
)


@dataclass(frozen=True)
class Diagnosis:
    rule: Rule
    line: int
    text: str
    whole_file: bool = False  # explains every rejected row of the file, not only this line


def diagnose(schema: Schema, file: FileCheck) -> list[Diagnosis]:
    for explain in (_json_lines, _other_separator, _trailing_separator):
        if file.bad_rows == file.rows and (cause := explain(schema, file)):
            return [cause]
    return [*_header(schema, file), *_damage(schema, file)]


def _damage(schema: Schema, file: FileCheck) -> Iterator[Diagnosis]:
    """Signs that a rejected line stands for any number of rows."""
    if not schema.layout.traits.is_text:
        return
    for line, text in file.first_rejected:
        if "\0" * _FEWEST_ZEROS in text and "\0" * SECTOR not in text:  # the reader reports larger holes
            yield Diagnosis(ZEROED, line, text)
    if file.last_line and file.good_rows and _is_cut(schema, file.last_line, file.header):
        yield Diagnosis(CUT_IN_ROW, file.lines, file.last_line.text)


def _is_cut(schema: Schema, line: RejectedLine, header: str | None) -> bool:
    """Whether a cut explains the line: it lacks cells, or its last one is at fault."""
    if not schema.layout.traits.delimited or not line.columns:
        return bool(line.columns)
    names = _cells(schema, header) if header else [field.name for field in schema.fields]
    if None in line.columns:
        return line.text.count('"') % 2 == 1 or len(_cells(schema, _QUOTED.sub("", line.text))) < len(names)
    return {str(column).lower() for column in line.columns} == {names[-1].lower()}


def _json_lines(schema: Schema, file: FileCheck) -> Diagnosis | None:
    is_json = not schema.layout.traits.typed and all(text.startswith('{"') for _, text in file.first_rejected)
    return Diagnosis(JSON_LINES, *file.first_rejected[0], whole_file=True) if is_json else None


def _other_separator(schema: Schema, file: FileCheck) -> Diagnosis | None:
    settings = _separator_settings(schema)
    candidates = [found for found in SEPARATORS if all(found != used for _, used, _ in settings)]
    lines = [(line, text, _QUOTED.sub("", text)) for line, text in file.first_rejected]
    for key, expected, fields in settings:
        if any(bare.count(expected) + 1 == fields for _, _, bare in lines):
            continue
        # The last of these lines is the least likely to be a title.
        if found := _fitting_separator(lines[-1][2], candidates, expected, fields):
            line, text, _ = next(entry for entry in lines if found in entry[2])
            return Diagnosis(_separator_rule(key, expected, found), line, text, whole_file=True)
    return None


def _separator_settings(schema: Schema) -> list[tuple[str, str, int]]:
    """Each separator's key in the config, its value, and the number of fields that it should yield."""
    layout = schema.layout
    if layout.traits.outer_columns:
        return [
            ("rtp_separator", layout.rtp_separator, max(layout.rtp_columns) + 1),
            ("separator", layout.separator, len(schema.fields) - len(schema.outer_fields)),
        ]
    return [("separator", layout.separator, len(schema.fields))] if layout.traits.delimited else []


def _fitting_separator(text: str, candidates: list[str], expected: str, fields: int) -> str | None:
    """A line that does hold the expected separator may just be short, so then only an exact fit tells."""
    if text.count(expected) + 1 >= fields:
        return None
    spare = {found: text.count(found) + 1 - fields for found in candidates}
    fitting = [found for found, extra in spare.items() if extra == 0 or (extra > 0 and expected not in text)]
    return min(fitting, key=spare.__getitem__, default=None)


def _separator_rule(key: str, expected: str, found: str) -> Rule:
    spelled = {"\t": r"\t"}.get(found, found if found.isprintable() else f"\\{ord(found):03o}")
    return Rule(
        "wrong_separator",
        Effect.BLOCK,
        f"The fields are separated by {SEPARATORS[found]}, "
        f"but the config expects {SEPARATORS.get(expected, repr(expected))}.",
        f'Set `{key}: "{spelled}"` in the config\'s data_config.',
    )


def _trailing_separator(schema: Schema, file: FileCheck) -> Diagnosis | None:
    if not schema.layout.traits.delimited:
        return None
    rows = [_cells(schema, _QUOTED.sub("x", text)) for _, text in file.first_rejected]
    if file.header is None and all(row[len(schema.fields) :] == [""] for row in rows):
        return Diagnosis(TRAILING_SEPARATOR, *file.first_rejected[0], whole_file=True)
    return None


def _header(schema: Schema, file: FileCheck) -> Iterator[Diagnosis]:
    for line, text in () if schema.layout.with_header else file.first_rejected[:1]:
        if line <= MAX_TITLE_LINES and _is_header(schema, _cells(schema, text)):
            yield Diagnosis(UNEXPECTED_HEADER, line, text)


def _cells(schema: Schema, text: str) -> list[str]:
    return [cell.strip().strip('"') for cell in text.split(schema.layout.separator)]


def _names_columns(schema: Schema, cells: list[str]) -> bool:
    names = {loosely(field.name) for field in schema.fields}
    return 2 * len(names & set(map(loosely, cells))) > len(names)


def _is_header(schema: Schema, cells: list[str]) -> bool:
    if not schema.layout.traits.delimited:
        return False
    all_words = all(_WORD.search(cell) and not NUMBER.fullmatch(cell) for cell in cells)
    numeric_fields = sum(field.type != FieldType.STRING for field in schema.fields)
    return _names_columns(schema, cells) or (
        all_words and len(cells) == len(schema.fields) and numeric_fields > 1
    )
