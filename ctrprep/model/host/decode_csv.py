"""DecodeCSV, for models that take each row as one line."""

import csv

import numpy as np

from ctrprep.columns.strings import split_on
from ctrprep.columns.text import Text, offsets_of
from ctrprep.model.host.registry import host_op, run_op
from ctrprep.model.host.strings import equal_strings, string_to_number
from ctrprep.model.values import Array, Strings, Tensor, Value, reshaped


@host_op("DecodeCSV")
def decode_csv(
    records: Strings,
    *defaults: Tensor,
    field_delim: bytes = b",",
    use_quote_delim: bool = True,
    na_value: bytes = b"",
    select_cols: list[int] | None = None,
) -> list[Value]:
    lines = records.text
    quoted = use_quote_delim and ord('"') in lines.packed()[0]
    cells, splits = _split_quoted(lines, field_delim) if quoted else split_on(lines, field_delim)
    counts = np.diff(splits)
    if (wrong := counts <= max(select_cols) if select_cols else counts != len(defaults)).any():
        raise ValueError(f"a row has {counts[wrong][0]} cells, of which it reads {len(defaults)}")
    places = select_cols or range(len(defaults))
    columns = [Strings.from_text(cells.take(splits[:-1] + place), records.shape) for place in places]
    return [_filled(column, default, na_value) for column, default in zip(columns, defaults, strict=True)]


def _split_quoted(lines: Text, delimiter: bytes) -> tuple[Text, Array]:
    decoded = (line.decode("latin-1") for line in lines.to_list())
    try:
        rows = [next(csv.reader([line], delimiter=delimiter.decode(), strict=True)) for line in decoded]
    except csv.Error as error:
        raise ValueError(f"a row has a misplaced quote: {error}") from error
    cells = Text.from_strings(cell.encode("latin-1") for row in rows for cell in row)
    return cells, offsets_of(np.array([len(row) for row in rows]))


def _filled(cells: Strings, default: Tensor, na_value: bytes) -> Value:
    missing = (cells.lengths == 0) | equal_strings(
        cells, Strings.from_text(Text.from_strings([na_value]), ())
    )
    required = 0 in default.shape
    if required and missing.any():
        raise ValueError("a cell that has no default is empty")
    if isinstance(default, Strings):
        return cells if required else run_op("SelectV2", [missing, reshaped(default, ()), cells], {})[0]
    numbers = np.full(cells.shape, 0 if required else default.item(), default.dtype)
    numbers[~missing] = string_to_number(
        Strings(cells.data, cells.spans[~missing]), out_type=default.dtype.name
    )
    return numbers
