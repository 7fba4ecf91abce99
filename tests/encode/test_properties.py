"""Whatever the bytes, every line is accounted for, and its outcome does not depend on its neighbours."""

import random
import re
from itertools import pairwise

import numpy as np
import pytest

from ctrprep.columns.block import ReadOptions
from ctrprep.columns.faults import Effect
from ctrprep.columns.text import Text, offsets_of
from ctrprep.config.formulas.expression import Expression
from ctrprep.config.schema import FeatureType, Field, FieldType, Label, LabelKind, Layout
from ctrprep.features.inputs import InputRows, Values
from ctrprep.features.rows import RowEncoder
from tests.support.text_blocks import (
    chunk_of,
    contents_of,
    faults_of,
    feature,
    parse_cells,
    parser_of,
    rows_of,
    schema_of,
)

SQUARE = Expression("multiply", (Expression("name", name="x"),) * 2)
TOTAL = Expression("add", (Expression("name", name="a"), Expression("name", name="b")))
ID_RULES = [
    {"hash_buckets": 97},
    {"hash_buckets": 2**63 - 1},
    {"vocabulary": ("1", "x")},
    {"num_buckets": 5},
    {"unbounded_ids": True},
]
SCALES = [
    {},
    {"max_value": 2},
    {"boundaries": (0, 2)},
    {"max_value": 4, "num_buckets": 3},
    {"embedding_dim": 4},
]
LAYOUTS = [
    Layout("csv"),
    Layout("csv_unquoted"),
    Layout("rtp", rtp_separator="/", rtp_columns=(0, 1)),
    Layout("rtp_pairs"),
]
CELLS = ["", "1", "2", "-1", "7", "1.5", "x", "1|2", "1;2|3;4", "1:2|3:4", "1:1", "\\N", "3e38", "0123456789"]
SCRAPS = [*',"|;:/ \r\n\t\x02\x03\x00-.e\xff', "nan", "9" * 20, "x" * 64, "1|" * 40]


def random_feature(pick, name):
    ids, scale = pick.choice(ID_RULES), pick.choice(SCALES)
    vector = {"dim": pick.choice([1, 1, 2]), "step_separator": pick.choice([None, ";"])}
    steps = {"max_steps": pick.choice([None, 1]), "sequence_length": 2, **vector}
    separators = tuple(pick.choices(["", "|"], k=2))
    kind, inputs, settings = pick.choice(
        [
            ("ID", 1, ids),
            (
                "RAW",
                1,
                scale
                | vector
                | {"combiner": pick.choice([None, "sum", "max"]), "normalizer": pick.choice([None, SQUARE])},
            ),
            ("TAG", 1, ids | {"kv_separator": pick.choice([None, ":"])}),
            ("TAG", 2, ids),
            ("SEQUENCE", 1, ids | steps),
            ("SEQUENCE", 1, scale | steps | {"item_type": FeatureType.RAW}),
            (
                "COMBO",
                2,
                {
                    "hash_buckets": 97,
                    "input_separators": separators,
                    "join_separator": pick.choice(["", "_"]),
                },
            ),
            ("LOOKUP", 2, {"hash_buckets": 97, "kv_separator": ":", "max_matches": 1}),
            ("EXPR", 2, {"expression": TOTAL}),
            ("PASS_THROUGH", 1, {}),
        ]
    )
    separator = pick.choice(["|", "|", "|", "|;", ""])
    return feature(kind, *pick.sample("ab", inputs), name=name, precision=2, separator=separator, **settings)


def random_schema(pick, layout):
    types = [*FieldType, *[FieldType.STRING] * 8]
    fields = [Field(name, pick.choice(types), pick.choice([None, None, "1"])) for name in "yab"]
    label = Label("y", pick.choice(list(LabelKind)), dim=pick.choice([1, 1, 1, 2]), separator="|")
    features = [random_feature(pick, name) for name in "fg"]
    weight = pick.choice([None, None, "b"])
    return schema_of(
        fields,
        *features,
        layout=layout,
        labels=[label],
        sample_weight=weight,
        aligned_sequences=(("f", "g"),),
    )


def random_rows(pick, count):
    return [
        [pick.choice(["1", "1", "1", "0|1", pick.choice(CELLS)]), *pick.choices(CELLS, k=2)]
        for _ in range(count)
    ]


def damaged_lines(pick, layout):
    form = {"rtp": "{}/{},{}", "rtp_pairs": "y\3{}\2a\3{}\2b\3{}"}.get(layout.format, "{},{},{}")
    text = ""
    for row in random_rows(pick, 60):
        line = form.format(*row)
        while pick.random() < 0.3:
            at = pick.randint(0, len(line))
            line = line[:at] + pick.choice(SCRAPS) + line[at + pick.choice([0, 0, 1, 5]) :]
        text += f"{line}\n"
    return [line + b"\n" for line in text.encode("latin-1").split(b"\n")[:-1]]


def outcomes(block):
    """For each line, its faults and what became of it."""
    faults, good = faults_of(block), iter(contents_of(block))
    rejected, blank = block.rejected_lines.tolist(), faults.get(("blank_line", None), [])
    assert len(block.batch) + len(rejected) + len(blank) == block.lines
    assert len(block.rejected_text) == len(rejected)
    assert all(len(values) == len(block.batch) for values in block.raw.values())
    return [
        (
            {key for key, lines in faults.items() if line in lines},
            "blank" if line in blank else "rejected" if line in rejected else repr(next(good)),
        )
        for line in range(block.lines)
    ]


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout.format)
def test_damaged_lines_are_all_accounted_for_however_they_are_cut(layout, seeds=range(60)):
    for seed in seeds:
        pick = random.Random(seed)
        strict = pick.random() < 0.2
        parser = parser_of(random_schema(pick, layout), raw_columns=("a", "b"), strict=strict)
        lines = damaged_lines(pick, layout)
        whole = parser(chunk_of(b"".join(lines)))
        cuts = [0, *sorted(pick.sample(range(len(lines)), 3)), len(lines)]
        parts = [parser(chunk_of(b"".join(lines[start:end]))) for start, end in pairwise(cuts)]
        assert whole.lines == len(lines)
        assert outcomes(whole) == [outcome for part in parts for outcome in outcomes(part)], seed
        effects = (Effect.REJECT, Effect.UNTIDY) if strict else (Effect.REJECT,)
        errors = [
            fault
            for fault in whole.faults
            if fault.rule.effect in effects and fault.rule.code != "blank_line"
        ]
        assert set(whole.rejected_lines) == {line for fault in errors for line in fault.lines}, seed


def encode_columns(schema, columns, rows):
    encoder = RowEncoder(schema, ReadOptions(raw_columns=("a", "b")))
    return encoder.encode(InputRows(dict(zip("yab", columns, strict=True)), rows, np.arange(rows)))


def test_columns_of_text_give_what_the_same_cells_give_in_a_file(seeds=range(100)):
    for seed in seeds:
        pick = random.Random(seed)
        schema, rows = random_schema(pick, LAYOUTS[0]), random_rows(pick, 30)
        from_file = parser_of(schema)(chunk_of("".join(f"{','.join(row)}\n" for row in rows)))
        from_columns = encode_columns(
            schema, [Values(Text.from_strings(cells)) for cells in zip(*rows, strict=True)], len(rows)
        )
        assert outcomes(from_columns) == outcomes(from_file), seed
        assert from_columns.empty_cells == from_file.empty_cells, seed


def random_column(pick, rows):
    lod = pick.choice([None, offsets_of(np.array(pick.choices([0, 1, 1, 2, 3], k=rows)))])
    count = rows if lod is None else lod[-1]
    values = pick.choice(
        [
            Text.from_strings(pick.choices(CELLS, k=count)),
            np.array(pick.choices([0, 1, 1, 7, -1, 2**40], k=count), np.int64),
            np.array(pick.choices([0, 1, 1, 2**64 - 1], k=count), np.uint64),
            np.array(
                pick.choices([0, 1, 1, 1.5, 3e38, np.nan], k=count), pick.choice([np.float32, np.float64])
            ),
            np.array(pick.choices([False, True], k=count), np.bool_),
        ]
    )
    return Values(values, lod, pick.choice([None, np.array([pick.random() < 0.2 for _ in range(rows)])]))


def test_typed_columns_and_lists_are_all_accounted_for(seeds=range(300)):
    for seed in seeds:
        pick = random.Random(seed)
        schema = random_schema(pick, Layout("parquet", pick.choice(["ParquetInput", "ParquetInputV3"])))
        block = encode_columns(schema, [random_column(pick, 20) for _ in range(3)], 20)
        assert len(outcomes(block)) == 20, seed


def vector_by_the_rules(cell, dim):
    pieces = cell.rstrip("|").split("|") if cell.strip("|") else []
    if len(pieces) > dim or not all(re.fullmatch(r"\d+", piece) for piece in pieces):
        return None
    return [int(piece) for piece in pieces] + [0] * (dim - len(pieces))


def tags_by_the_rules(cell, buckets):
    pairs = [piece.split(":") for piece in cell.split("|") if piece]
    if not all(len(pair) == 2 and all(map(str.isdigit, pair)) for pair in pairs):
        return None
    return [int(key) if int(key) < buckets else 0 for key, _ in pairs]


def steps_by_the_rules(cell, words):
    steps = [[piece for piece in step.split(":") if piece] for step in cell.split("|")]
    return [[words.index(piece) if piece in words else 0 for piece in step] for step in steps[:3]]


@pytest.mark.parametrize(
    ("encoded", "reference"),
    [
        (feature("RAW", dim=3), lambda cell: vector_by_the_rules(cell, 3)),
        (feature("TAG", kv_separator=":", num_buckets=20), lambda cell: tags_by_the_rules(cell, 20)),
        (
            feature("SEQUENCE", step_separator=":", max_steps=3, vocabulary=("x", "1", "12")),
            lambda cell: steps_by_the_rules(cell, ("x", "1", "12")),
        ),
    ],
    ids=["vector", "tags", "sequence"],
)
def test_random_cells_are_encoded_as_plain_python_would(encoded, reference):
    pick = random.Random(0)
    cells = ["".join(pick.choices("11122||:", k=pick.randint(0, 7))) for _ in range(3000)]
    block = parse_cells(schema_of(["a"], encoded), *cells)
    expected = list(map(reference, cells))
    assert rows_of(block.batch["f"]) == [row for row in expected if row is not None]
    assert block.rejected_lines.tolist() == [line for line, row in enumerate(expected) if row is None]
