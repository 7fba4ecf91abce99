"""Guesses what each column of a table is for: a label, a number, an id, a list or a vector."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ctrprep.config.schema import FeatureType, FieldType
from ctrprep.errors import UsageError, suggest

MAX_SAMPLE_ROWS = 5000
LIST_SEPARATOR = "|"

NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE](?:\+?[0-9]{1,2}|-[0-9]{1,3}))?")
_NO_NUMBER = {"", "\\n", "null", "nan", "inf", "-inf"}
# In order of preference.
_LABEL_NAMES = re.compile(
    r"(?:is_?)?(?:(label)|(click|clk|clicked)|(y|target|response)"
    r"|(buy|bought|purchased?|conversion|converted|cvr|order|installed|attributed)|(label_\w+|\w+_label))"
)
_PREDICTION_NAMES = re.compile(r"pred|prediction|probs?|p_?ctr|p_?cvr")
_ID_NAMES = re.compile(
    r"(?i:(?:^|[\W_])(?:[a-z]?id|(?:user|item|ad)_?id|user|item|code|zip|type)$)|[a-z]I[dD]$"
)
_LARGEST_EXACT_FLOAT32 = 2**24
_MOSTLY = 0.98  # a few bad rows in the sample must not change a column's type


@dataclass(frozen=True)
class Column:
    name: str
    cells: Sequence[str]  # a stored list is joined by LIST_SEPARATOR
    stored_type: FieldType | None = None  # in formats that have types; of the items, for a list
    is_list: bool = False

    @cached_property
    def values(self) -> list[str]:
        """The cells that are neither empty nor a mark for a missing number."""
        return [value for cell in self.cells if (value := cell.strip()).lower() not in _NO_NUMBER]

    @cached_property
    def is_numeric(self) -> bool:
        return not self.is_list and _mostly([bool(NUMBER.fullmatch(value)) for value in self.values])

    @cached_property
    def is_binary(self) -> bool:
        answers = [re.fullmatch(r"[01](\.0*)?|true|false", cell.strip().lower()) for cell in self.cells]
        return not self.is_list and _mostly([bool(answer) for answer in answers])


@dataclass(frozen=True)
class Sample:
    """The first rows of a file."""

    description: str
    settings: dict[str, str]  # of `data_config`, as they are to be written
    columns: list[Column]
    has_names: bool = True  # false where the columns are only numbered
    unreadable: Sequence[str] = ()  # the columns of a kind that the input type does not read


@dataclass(frozen=True)
class Guess:
    field_type: FieldType
    feature_type: FeatureType | None  # None leaves the column out of the features
    settings: dict[str, str | int] = field(default_factory=dict)
    remark: str = ""  # what the user should know; it follows the column's name


def _mostly(answers: Sequence[bool]) -> bool:
    return bool(answers) and sum(answers) >= min(_MOSTLY * len(answers), max(len(answers) - 1, 10))


def _label_rank(name: str) -> int | None:
    match = _LABEL_NAMES.fullmatch(name.strip().lower())
    return match.lastindex if match else None


def choose_labels(columns: Sequence[Column], wanted: str | None) -> list[Column]:
    """The main label, then any other column of 0 and 1 that is named like an outcome."""
    usable = [column for column in columns if column.is_binary or column.is_numeric]
    named = [column for column in usable if _label_rank(column.name)]
    named.sort(key=lambda column: (not column.is_binary, _label_rank(column.name)))
    binary = [column for column in usable if column.is_binary]
    # A label varies, and usually stands at one end of the row.
    binary.sort(
        key=lambda column: (len(set(column.values)) < 2, column is not columns[0], column is not columns[-1])
    )
    signed = [column for column in usable if set(column.values) == {"-1", "1"}]
    candidates = [*named, *binary, *signed] if wanted is None else [c for c in usable if c.name == wanted]
    if not candidates:
        problem = (
            "No column looks like a label." if wanted is None else f"No column {wanted!r} holds numbers."
        )
        choices = suggest(wanted or "", [column.name for column in usable])
        hint = f"Name it with --label. {choices} Above the rows there may be one header line, but no title."
        raise UsageError(problem, hint=hint)
    main = candidates[0]
    return [main, *(column for column in named if column.is_binary and column is not main)]


def guess_label(column: Column) -> Guess:
    if column.stored_type:
        return Guess(column.stored_type, None)
    if not column.is_numeric:
        return Guess(FieldType.BOOL, None)
    is_whole = column.is_binary and not any("." in value for value in column.values)
    return Guess(FieldType.INT32 if is_whole else FieldType.FLOAT, None)


def guess_feature(column: Column) -> Guess:
    text_type = column.stored_type or FieldType.STRING
    if column.is_numeric and _PREDICTION_NAMES.fullmatch(column.name.lower()):
        return Guess(
            column.stored_type or FieldType.FLOAT, None, remark="looks like a prediction, so it is left out"
        )
    if separator := _list_separator(column):
        return _guess_list(column, separator, text_type)
    if text_type in (FieldType.FLOAT, FieldType.DOUBLE) or _holds_amounts(column):
        return Guess(column.stored_type or FieldType.FLOAT, FeatureType.RAW)
    words = [value for value in column.values if not NUMBER.fullmatch(value)]
    is_doubtful = 0 < 2 * len(words) < len(column.values)
    remark = (
        f"is mostly numbers, but is taken for an id since it holds {words[0][:20]!r}" if is_doubtful else ""
    )
    return Guess(text_type, FeatureType.ID, {"hash_bucket_size": _buckets(column.values)}, remark)


def _holds_amounts(column: Column) -> bool:
    if not column.is_numeric or column.stored_type == FieldType.STRING or _ID_NAMES.search(column.name):
        return False
    whole = [value for value in column.values if re.fullmatch(r"-?[0-9]+", value)]
    if 2 * len(whole) <= len(column.values):
        return True
    is_padded = any(len(value) > 1 and value.startswith("0") for value in whole)
    return not is_padded and 2 * sum(abs(float(value)) > _LARGEST_EXACT_FLOAT32 for value in whole) < len(
        whole
    )


def _list_separator(column: Column) -> str | None:
    if column.is_list:
        return LIST_SEPARATOR
    # Prose and URLs hold such marks too.
    plain = [value for value in column.values if " " not in value and "://" not in value]
    for separator in "\x03|;,":
        if 10 * sum(separator in value for value in plain) > len(column.values):
            return separator
    return None


def _guess_list(column: Column, separator: str, field_type: FieldType) -> Guess:
    rows = [value.split(separator) for value in column.values]
    items = [item for row in rows for item in row if item]
    settings: dict[str, str | int] = {"separator": separator}
    widths = {len(row) for row in rows}
    has_fractions = all(map(NUMBER.fullmatch, items)) and any("." in item for item in items)
    if has_fractions and len(widths) == 1:
        return Guess(field_type, FeatureType.RAW, settings | {"raw_input_dim": widths.pop()})
    if field_type in (FieldType.FLOAT, FieldType.DOUBLE):
        return Guess(field_type, None, remark="is a list of numbers whose length varies, so it is left out")
    if _mostly([item.count(":") == 1 and bool(NUMBER.fullmatch(item.partition(":")[2])) for item in items]):
        settings["kv_separator"] = ":"
    return Guess(field_type, FeatureType.TAG, settings | {"hash_bucket_size": _buckets(items)})


def _buckets(values: Sequence[str]) -> int:
    """Few where the sample has shown nearly every value, so that hardly any was seen just once."""
    counts = Counter(values)
    seen_once = sum(count == 1 for count in counts.values())
    if not values or 100 * seen_once > len(values):
        return 1_000_000
    return int(10 ** len(str(len(counts) * 100)))
