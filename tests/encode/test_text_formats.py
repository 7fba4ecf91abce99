"""Lines, quotes and headers of the CSV inputs, and the two RTP inputs."""

import random
import re

import pytest

from ctrprep.config.schema import Field, FieldType, Label, Layout
from ctrprep.formats.rtp import blank_row
from tests.support.text_blocks import faults_of, parse, rows_of, schema_of

TEXTS = schema_of(["a", "b"])
RAW = {"raw_columns": ("a", "b")}
CELL = r'"(?:[^"]|"")*"|[^",]*'


def cells_of(block):
    columns = [
        column.to_list() if hasattr(column, "to_list") else column.tolist() for column in block.raw.values()
    ]
    return list(zip(*columns, strict=True))


def cells_by_the_rules(line):
    """A line's cells, or the code of its fault."""
    line = line.replace("\r", "")
    if not re.fullmatch(f"(?:{CELL})(?:,(?:{CELL}))*", line):
        return "bad_quotes"
    cells = [
        cell[1:-1].replace('""', '"') if cell[:1] == '"' else cell
        for cell in re.findall(f",({CELL})", f",{line}")
    ]
    return tuple(cell.encode() for cell in cells[1:]) if len(cells) == 3 else "field_count"


def test_any_mix_of_quotes_and_separators_is_read_by_the_rules():
    pick = random.Random(0)
    parts = ['"', '"', '""', ",", ",", '","', "x", "x", " ", "\r", "y" * 61]
    lines = ["1," + "".join(pick.choices(parts, k=pick.randint(0, 8))) for _ in range(20_000)]
    expected = list(map(cells_by_the_rules, lines))
    block = parse(TEXTS, "".join(f"{line}\n" for line in lines), strict=True, **RAW)
    assert cells_of(block) == [cells for cells in expected if isinstance(cells, tuple)]
    assert faults_of(block) == {
        (code, None): [line for line, outcome in enumerate(expected) if outcome == code]
        for code in ("bad_quotes", "field_count")
    }
    rejected = [lines[line].removesuffix("\r").encode() for line in block.rejected_lines]
    assert block.rejected_text.to_list() == rejected


def test_blank_lines_are_skipped_and_keep_their_numbers():
    block = parse(TEXTS, "\n0,a,b\r\n\r\n  \n0,a\n1,,\n", **RAW)
    assert (block.lines, cells_of(block)) == (6, [(b"a", b"b"), (b"", b"")])
    assert faults_of(block) == {("blank_line", None): [0, 2, 3], ("field_count", None): [4]}
    assert block.faults[1].values == ("2 fields: 0,a",)


def test_empty_cells_are_counted_in_the_good_rows_quoted_or_not():
    good = '0,,x\n0,"",""\n0,x,x\n' * 7
    for content in (good, f"{good}7,,\n,\n"):
        assert parse(TEXTS, content).empty_cells == {"y": 0, "a": 14, "b": 7}


def test_a_line_of_very_many_fields_is_counted():
    (fault,) = parse(TEXTS, "," * 100_000 + "x\n").faults
    assert fault.values[0].startswith("100001 fields: ,,,")


def test_the_unquoted_input_takes_quotes_as_they_are_and_has_no_defaults():
    fields = [Field("a", default="none"), Field("b", FieldType.INT32, "4")]
    block = parse(schema_of(fields, layout=Layout("csv_unquoted")), '0,"x,1\n0,,\n', **RAW)
    assert (cells_of(block), faults_of(block)) == ([(b'"x', 1), (b"", 4)], {("empty_number", "b"): [1]})


@pytest.mark.parametrize(
    ("header", "faults"),
    [
        (b"b,extra,y,a", set()),
        (b'"b","x,z","y","a"', set()),
        (b"b,A,y,a", set()),
        (b"B,extra,y, a", {("header_loose_name", "a"), ("header_loose_name", "b")}),
    ],
)
def test_a_header_gives_the_order_of_the_columns(header, faults):
    block = parse(TEXTS, "2,ignored,0,1\n", header, **RAW)
    assert (cells_of(block), set(faults_of(block))) == ([(b"1", b"2")], faults)


@pytest.mark.parametrize(
    ("header", "code", "column", "hint"),
    [
        (b"y,a,bb", "header_missing_field", "b", "Did you mean 'bb'?"),
        (b"y,a,b,a", "header_duplicate_field", "a", "Rename"),
        (b"Clicks of Monday", "header_missing_field", None, "with_header"),
        (b'"', "header_missing_field", None, "with_header"),
    ],
)
def test_a_header_that_does_not_fit_is_explained_and_no_row_is_read(header, code, column, hint):
    block = parse(TEXTS, "0,1,2\n", header)
    assert faults_of(block) == {(code, column): [], ("header_unusable", None): [0]}
    assert hint in block.faults[0].rule.hint


NUMBERED = [Field("a", default="none"), Field("b", FieldType.INT64)]
RTP = Layout("rtp", separator="\x02", rtp_columns=(1, 2))


def test_rtp_splits_twice_and_truncates_integers():
    lines = [
        'id;1;"x\x023.0',
        "id;0;\x023.9",
        f"id;1;x\x02{2**53 + 1}",
        "id;1;x",
        "id;1;x\x021;more",
        "id;0.5;x\x021",
    ]
    block = parse(schema_of(NUMBERED, layout=RTP), "\n".join(lines) + "\n", **RAW)
    assert cells_of(block) == [(b'"x', 3), (b"none", 3), (b"x", 2**53 + 1)]
    assert rows_of(block.batch["y"]) == [[1], [0], [1]]
    assert faults_of(block) == {
        ("fraction_dropped", "b"): [1],
        ("field_count", None): [3, 4],
        ("not_integer", "y"): [5],
    }


def test_rtp_takes_its_outer_columns_from_most_of_the_first_lines():
    content = b"id;1;x\x021\n" + b"id;1;x\x022;more\n" * 2
    block = parse(schema_of(NUMBERED, layout=RTP), content, blank_row(RTP, content))
    assert faults_of(block) == {("field_count", None): [0]}


def test_rtp_labels_follow_their_selected_columns():
    layout = Layout("rtp", rtp_columns=(2, 0, 1))
    schema = schema_of(
        [Field("z", FieldType.INT32), "a", "b"], layout=layout, labels=[Label("z"), Label("y")]
    )
    block = parse(schema, "0;p,q;1\n", **RAW)
    assert (rows_of(block.batch["z"]), rows_of(block.batch["y"]), cells_of(block)) == (
        [[1]],
        [[0]],
        [(b"p", b"q")],
    )


def test_rtp_pairs_come_in_any_order_and_repeats_are_joined():
    lines = ["b=2&y=1&other=9", "a=p&y=0&a=q&", "y=1&a", "a=p", "y=0&b=1&b=2"]
    content = "\n".join(lines).replace("=", "\x03").replace("&", "\x02") + "\n"
    block = parse(schema_of(NUMBERED, layout=Layout("rtp_pairs")), content, **RAW)
    assert cells_of(block) == [(b"none", 2), (b"p,q", 0)]
    assert faults_of(block) == {
        ("bad_pair", None): [2],
        ("missing_label", "y"): [3],
        ("bad_number", "b"): [4],
    }
