"""Seeded schemas and lines in every slot format, and ways to damage them."""

from itertools import pairwise

import numpy as np

from ctrprep.columns.block import LineBuffer, ReadOptions
from ctrprep.columns.text import PADDING
from ctrprep.config.schema import Label, LabelKind, Layout, Schema, Slot
from ctrprep.formats.slots import reader

FORMATS = ("svm", "ctr_csv", "slot_feasign", "feasign_slot", "multislot")

_NAMES = (
    "1",
    "01",
    "10",
    "6002",
    "12345678",
    "123456789",
    "dense_feature",
    "dense_featurf",
    "用户",
    "n" * 70,
)
_EDGE_IDS = (0, 10**8 - 1, 10**8, 10**16 - 1, 10**16, 2**63 - 1, 2**63, 2**64 // 10**8 * 10**8, 2**64 - 1)
_ODD_CELLS = (
    *(b"NULL", rb"\N", b"3.0", b"+7", b"-1", b"1e3", b"nan", b"inf", b"1e39", b"12x", b"0.5", b"0", b"2"),
    *(b"18446744073709551616", b"1.8446744073709552e19", b"0" * 30 + b"7", b"9" * 24, b"9" * 70),
)
_ODD_BYTES = b" \t\r\n:,.-+e019\0\x0b\xff/;"


def schema_of(file_format, *slots, label=Label("click"), prefixes=()):  # noqa: B008 (it is frozen)
    if file_format not in ("svm", "ctr_csv") and label.name not in (slot.name for slot in slots):
        slots = (Slot(label.name), *slots)
    return Schema(Layout(file_format, prefixes=prefixes), (label,), slots=slots)


def parse(schema, content, padding=b"7", **options):
    """What lies after a chunk's end is the next chunk, so it is made to look like data."""
    data = np.frombuffer(content + (padding * PADDING)[:PADDING], np.uint8).copy()
    return reader(schema, ReadOptions(**options)).parser(LineBuffer(data, len(content)))


def rows_of(column):
    if column.lod is None:
        return column.values.tolist()
    return [column.values[start:end].ravel().tolist() for start, end in pairwise(column.lod)]


def random_schema(random, file_format):
    names = random.sample(_NAMES, random.randint(1, 6))
    positions = [None] * len(names)
    if file_format == "ctr_csv" and random.random() < 0.5:
        positions = random.sample(range(1, 9), len(names))
    slots = [
        Slot(name, True, random.randint(1, 3), at) if random.random() < 0.3 else Slot(name, position=at)
        for name, at in zip(names, positions, strict=True)
    ]
    if file_format not in ("svm", "ctr_csv"):
        slots.insert(random.randint(0, len(slots)), Slot("click"))
    possible = {"multislot": ("ins_id", "content", "logkey"), "ctr_csv": ()}.get(file_format, ("ins_id",))
    prefixes = tuple(prefix for prefix in possible if random.random() < 0.25)
    label = Label("click", random.choice(list(LabelKind)), random.choice([None, 5]))
    return schema_of(file_format, *slots, label=label, prefixes=prefixes)


def random_line(random, schema):
    """A good row."""
    prefixes = [f"{random.getrandbits(128):032x}" for _ in schema.layout.prefixes]
    cells = {"click": [str(random.randint(0, 1))]}
    cells |= {slot.name: _values(random, slot) for slot in schema.slots if slot.name != "click"}
    if schema.layout.format == "multislot":
        groups = [*([prefix] for prefix in prefixes), *(cells[slot.name] for slot in schema.slots)]
        return " ".join(f"{len(group)} {' '.join(group)}" for group in groups).encode()
    if schema.layout.format == "ctr_csv":
        fields = {slot.position or at: ",".join(cells[slot.name]) for at, slot in enumerate(schema.slots, 1)}
        return " ".join([*cells["click"], *(fields.get(at + 1, "x") for at in range(max(fields)))]).encode()
    leading = prefixes + (cells.pop("click") if schema.layout.format == "svm" else [])
    pairs = [(name, value) for name, values in cells.items() for value in values]
    pairs = [pair for pair in [*pairs, ("unwanted", "x")] if pair[0] == "click" or random.random() < 0.85]
    random.shuffle(pairs)
    step = 1 if schema.layout.format == "slot_feasign" else -1
    return " ".join(leading + [":".join(pair[::step]) for pair in pairs]).encode()


def _values(random, slot):
    if slot.dense:
        return [
            f"{random.gauss(0, 9):.{random.randint(0, 12)}{random.choice('fe')}}" for _ in range(slot.dim)
        ]
    count = 1 if len(slot.name) % 2 else random.choice([1, 1, 2, 12])
    return [
        str(random.choice(_EDGE_IDS) if random.random() < 0.1 else random.getrandbits(random.randint(1, 64)))
        for _ in range(count)
    ]


def damaged(random, line):
    start = random.randint(0, len(line))
    end = min(start + random.choice([0, 1, 1, 5, len(line)]), len(line))
    if random.random() < 0.5:
        return line[:start] + bytes(random.choices(_ODD_BYTES, k=random.randint(0, 2))) + line[end:]
    while start and line[start - 1] not in b" :,":
        start -= 1
    end = start
    while end < len(line) and line[end] not in b" :,":
        end += 1
    return line[:start] + random.choice(_ODD_CELLS) + line[end:]
