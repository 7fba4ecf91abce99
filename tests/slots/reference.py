"""The slot formats in plain Python, to test the kernels against."""

import re
from decimal import Decimal

import numpy as np

from ctrprep.config.schema import LabelKind

_NUMBER = re.compile(rb"([+-]?(?:\d+\.?\d*|\.\d+))(?:[eE]([+-]?\d+))?")


class Rejected(Exception):
    pass


def require(condition):
    if not condition:
        raise Rejected


def tokens_of(line):
    return re.findall(rb"[^ \t\r]+", line)


def read_line(schema, line):
    """The row's values by name, its warnings as (code, column), and its empty slots."""
    cells = _CELLS[schema.layout.format](schema, tokens_of(line))
    (label,) = schema.labels
    row, warnings = {}, set()
    for prefix in schema.layout.prefixes:
        require(len(cells[prefix]) == 1)
        row.update(_logkey(cells[prefix][0]) if prefix == "logkey" else {prefix: cells[prefix][0]})
    require(len(cells[label.name]) == 1)
    row[label.name] = [_label(label, cells[label.name][0])]
    for slot in schema.slots:
        if slot.name != label.name:
            codes = set()
            row[slot.name] = _slot(slot, cells[slot.name], codes)
            if not cells[slot.name] and schema.layout.format == "multislot":
                codes.add("zero_count")
            warnings |= {(code, slot.name) for code in codes}
    return row, warnings, [name for name, values in cells.items() if not values]


def _counted(schema, tokens):
    cells = {}
    for name in (*schema.layout.prefixes, *(slot.name for slot in schema.slots)):
        require(tokens and tokens[0].isdigit() and int(tokens[0]) < len(tokens))
        count = int(tokens[0])
        cells[name], tokens = tokens[1 : 1 + count], tokens[1 + count :]
    require(not tokens)
    return cells


def _named(schema, tokens):
    leading = list(schema.layout.prefixes)
    if schema.layout.format == "svm":
        leading.append(schema.labels[0].name)
    require(len(tokens) >= len(leading))
    named = {slot.name.encode(): [] for slot in schema.slots}
    for token in tokens[len(leading) :]:
        name, colon, value = token.partition(b":")
        if schema.layout.format != "slot_feasign":
            name, value = value, name
        require(colon and name and b":" not in name)
        named.get(name, []).append(value)
    cells = {name: [token] for name, token in zip(leading, tokens, strict=False)}
    return cells | {name.decode(): values for name, values in named.items()}


def _fields(schema, tokens):
    require(any(slot.position for slot in schema.slots) or len(tokens) == len(schema.slots) + 1)
    cells, position = {schema.labels[0].name: tokens[0].removesuffix(b",").split(b",")}, 0
    for slot in schema.slots:
        position = slot.position or position + 1
        require(position < len(tokens))
        pieces = tokens[position].removesuffix(b",").split(b",")
        cells[slot.name] = pieces if slot.dense else [piece for piece in pieces if piece]
        require(cells[slot.name])
    return cells


_CELLS = {
    "multislot": _counted,
    "svm": _named,
    "slot_feasign": _named,
    "feasign_slot": _named,
    "ctr_csv": _fields,
}


def _slot(slot, cells, codes):
    values = []
    for cell in cells:
        if (cell and cell.strip().lower() in (b"", b"null")) or cell.strip() == rb"\N":
            codes.add("null_marker")
            values.append(0)
        else:
            values.append(_real(cell) if slot.dense else _id(cell, codes))
    if not slot.dense:
        return values or [0]
    require(len(values) <= slot.dim)
    if len(values) < slot.dim:
        codes.add("vector_too_short" if values else "missing_dense_slot")
    return values + [0] * (slot.dim - len(values))


def _number(cell):
    match = _NUMBER.fullmatch(cell.strip())
    require(match)
    return Decimal(f"{match[1].decode()}e{max(min(int(match[2] or 0), 9999), -9999)}")


def _whole(cell, limit):
    number = _number(cell)
    require(0 <= number < limit and number == int(number))
    return int(number)


def _id(cell, codes):
    value = _whole(cell, 2**64)
    if not cell.strip().removeprefix(b"-").isdigit():
        require(value <= 2**53)
        codes.add("loose_integer")
    return value - 2**64 if value >= 2**63 else value


def _real(cell):
    is_hexadecimal = re.fullmatch(rb"[+-]?0[xX][0-9a-fA-F]{1,15}", cell.strip())
    with np.errstate(over="ignore"):
        value = np.float32(int(cell, 16) if is_hexadecimal else float(_number(cell)))
    require(np.isfinite(value))
    return float(value)


def _label(label, cell):
    if label.kind == LabelKind.REAL:
        return _real(cell)
    return _whole(cell, 2 if label.kind == LabelKind.BINARY else label.classes or 2**63 - 1)


def _logkey(key):
    require(re.fullmatch(rb"[0-9a-fA-F]{32}", key))
    search_id = int.from_bytes(bytes.fromhex(key[16:].decode()), "big", signed=True)
    return {
        "ins_id": key,
        "cmatch": [int(key[11:14], 16)],
        "rank": [int(key[14:16], 16)],
        "search_id": search_id,
    }
