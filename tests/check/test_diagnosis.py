"""One cause is reported as that, not as the many faults that follow from it."""

import pytest

HEADER = "label,price,user,tags"


def check(cli, *arguments):
    document = cli("check", "p.config", *arguments, "--max-bad-row-rate", 0.5, "--json").json
    return document["verdict"], document["findings"]


def located(findings):
    return [(found["code"], [example["line"] for example in found["examples"]]) for found in findings]


@pytest.mark.parametrize("with_header", [False, True])
@pytest.mark.parametrize(("separator", "spelled"), [("\t", r'"\t"'), (";", '";"'), ("\x01", r'"\001"')])
def test_another_separator_is_named_with_its_fix(space, cli, separator, spelled, with_header):
    space.configure(f"with_header: {with_header}")
    space.write("d.csv", [line.replace(",", separator) for line in [HEADER] * with_header + space.rows(50)])
    verdict, (finding,) = check(cli, "d.csv")
    if with_header:  # it leaves no doubt
        assert (verdict, finding["code"]) == ("ready", "header_other_separator")
    else:
        assert (verdict, finding["code"], finding["count"]) == ("blocked", "wrong_separator", 1)
        assert f"separator: {spelled}" in finding["hint"]
    space.configure(f"with_header: {with_header} separator: {spelled}")
    assert check(cli, "d.csv") == ("ready", [])


def test_one_files_separator_blocks_and_hides_no_other_files_faults(space, cli):
    space.write("a.csv", [line.replace(",", "\t") for line in space.rows(3)])
    space.write("b.csv", [*space.rows(50), "0,1"])
    verdict, findings = check(cli, "a.csv", "b.csv")
    assert (verdict, sorted(located(findings))) == (
        "blocked",
        [("field_count", [51]), ("wrong_separator", [1])],
    )


@pytest.mark.parametrize(
    ("outer", "inner", "key"), [("\t", ",", "`rtp_separator"), (";", "\x02", "`separator")]
)
def test_either_separator_of_rtp_is_named(space, cli, outer, inner, key):
    space.configure('input_type: RTPInput selected_cols: "0,1"')
    space.write("d.txt", [line.replace(",", outer, 1).replace(",", inner) for line in space.rows(9)])
    _, (finding,) = check(cli, "d.txt")
    assert (finding["code"], key in finding["hint"]) == ("wrong_separator", True)


def test_a_separator_at_the_end_of_each_line(space, cli):
    verdict, findings = check(cli, space.write("d.csv", [f"{line}," for line in space.rows(9)]))
    assert (verdict, located(findings)) == ("blocked", [("trailing_separator", [1])])


def test_the_few_rows_that_survive_are_not_judged(space, cli):
    _, findings = check(cli, space.write("d.csv", ["0,1,,a:1", *["1,$2,u,a:1"] * 9]))
    assert [found["code"] for found in findings] == ["bad_number", "too_many_bad_rows"]


def test_rows_that_are_all_short_are_not_blamed_on_the_separator(space, cli):
    _, findings = check(cli, space.write("d.csv", ["0,1,u"] * 9))
    assert [found["code"] for found in findings] == ["field_count", "too_many_bad_rows"]


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ([HEADER], [("unexpected_header", [1])]),
        (['"Label", Price ,USER,tags'], [("unexpected_header", [1])]),
        (["点击,价格,用户,标签"], [("unexpected_header", [1])]),
        (["Clicks of 24 December"], [("title_line", [1])]),
        (["# exported, 2026", "Clicks,,,", HEADER], [("unexpected_header", [3]), ("title_line", [1])]),
        (["Clicks,,,", ",,,"], [("title_line", [1])]),
        (["0,1.5"], [("field_count", [1])]),
    ],
)
def test_what_stands_above_the_first_row(space, cli, head, expected):
    assert located(check(cli, space.write("d.csv", head + space.rows(20)))[1]) == expected


def test_a_header_does_not_hide_later_faults_of_its_columns(space, cli):
    _, findings = check(cli, space.write("d.csv", [HEADER, *space.rows(20), "0,abc,u,a:1"]))
    assert [(found["column"], found["count"]) for found in findings] == [("price", 1), (None, 1)]


def test_a_title_above_an_expected_header(space, cli):
    space.configure("with_header: true")
    verdict, findings = check(cli, space.write("d.csv", ["Clicks", "Monday", HEADER, *space.rows(20)]))
    assert (verdict, located(findings)) == ("ready", [("title_line", [1])])
