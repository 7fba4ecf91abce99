"""Set CTRPREP_FUZZ_ROUNDS to run these for longer."""

import os
from collections import Counter
from random import Random

import pytest

from ctrprep.columns.faults import Effect
from ctrprep.formats.slots import raw_column_names
from tests.slots import reference
from tests.slots.samples import FORMATS, damaged, parse, random_line, random_schema, rows_of

ROUNDS = int(os.environ.get("CTRPREP_FUZZ_ROUNDS", 60))
UNTIDY = {"null_marker", "loose_integer", "zero_count"}


def expected_of(schema, lines, strict):
    rows, rejected, warnings, empty_cells = [], [], set(), Counter()
    for number, line in enumerate(lines):
        if not reference.tokens_of(line):
            warnings.add((number, "blank_line", None))
            continue
        try:
            row, codes, empty_slots = reference.read_line(schema, line)
            reference.require(not (strict and UNTIDY & {code for code, _ in codes}))
        except reference.Rejected:
            rejected.append(number)
        else:
            rows.append(row)
            warnings |= {(number, *code) for code in codes}
            empty_cells.update(empty_slots)
    return rows, rejected, warnings, empty_cells


def assert_agrees(random, schema, content, strict=False):
    lines = content.split(b"\n")[:-1]
    rows, rejected, warnings, empty_cells = expected_of(schema, lines, strict)
    raw_columns = {"ins_id", "content", "search_id"}.intersection(raw_column_names(schema))
    padding = random.choice([b"7", b" ", b"\n", b"1 ", b":1,"])

    block = parse(schema, content, padding, strict=strict, raw_columns=tuple(raw_columns))

    assert block.rejected_text.to_list() == [lines[number] for number in rejected]
    assert (block.lines, len(block.batch), block.rejected_lines.tolist()) == (len(lines), len(rows), rejected)
    columns = {name: rows_of(block.batch[name]) for name in block.batch}
    columns |= {
        name: raw.tolist() if name == "search_id" else raw.to_list() for name, raw in block.raw.items()
    }
    assert [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)] == rows
    assert block.empty_cells == empty_cells
    errors, reported = set(), set()
    for fault in block.faults:
        assert fault.lines.tolist() == sorted(set(fault.lines.tolist()))
        if fault.rule.effect == Effect.REJECT or (strict and fault.rule.code in UNTIDY):
            errors.update(fault.lines.tolist())
        else:
            reported |= {(line, fault.rule.code, fault.column) for line in fault.lines.tolist()}
    assert (errors, reported) == (set(rejected), warnings)
    return block


@pytest.mark.parametrize("file_format", FORMATS)
def test_good_lines(file_format):
    for seed in range(ROUNDS):
        random = Random(seed)
        schema = random_schema(random, file_format)
        ending = random.choice([b"\n", b"\r\n", b" \n"])
        content = b"".join(random_line(random, schema) + ending for _ in range(random.randint(0, 20)))
        assert not len(assert_agrees(random, schema, content).rejected_lines)


@pytest.mark.parametrize("file_format", FORMATS)
def test_damaged_lines(file_format):
    outcomes = Counter()
    for seed in range(ROUNDS):
        random = Random(seed)
        schema = random_schema(random, file_format)
        lines = [random_line(random, schema) for _ in range(30)]
        for number in random.choices(range(30), k=30):
            lines[number] = damaged(random, lines[number])
        block = assert_agrees(random, schema, b"\n".join(lines) + b"\n", strict=seed % 4 == 0)
        outcomes.update(good=len(block.batch), bad=len(block.rejected_lines))
    assert min(outcomes.values()) > 5 * ROUNDS


@pytest.mark.parametrize("file_format", FORMATS)
def test_any_bytes(file_format):
    for seed in range(ROUNDS):
        random = Random(seed)
        alphabet = random.choice([bytes(range(256)), b"1 \n", b"01 :,\n", b"1,,,, \n", b"1" * 40 + b" :\n"])
        content = bytes(random.choices(alphabet, k=random.randint(0, 600))) + b"\n"
        assert_agrees(random, random_schema(random, file_format), content)
