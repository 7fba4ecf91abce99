"""The user's own checks."""

import subprocess
import sys

import pytest
import yaml

from ctrprep.check.user import recording
from ctrprep.scan import loop
from ctrprep.sql import repeats

CONFIG = """
data_config { label_fields: "click"
  input_fields { input_name: "click" input_type: INT32 }
  input_fields { input_name: "buy" input_type: INT32 }
  input_fields { input_name: "price" input_type: FLOAT default_val: "1" }
  input_fields { input_name: "request" }
  input_fields { input_name: "hour" }
}
feature_configs { input_names: "price" feature_type: RawFeature }
"""


def lines(count=300):
    return [f"{n % 2},{int(n % 10 == 1)},{n % 9 + 0.1},r{n},{n % 24}\n" for n in range(count)]


@pytest.fixture
def check(tmp_path, cli):
    def run(checks, *files, options=()):
        (tmp_path / "p.config").write_text(CONFIG)
        (tmp_path / "checks.yaml").write_text(yaml.safe_dump(checks))
        for number, rows in enumerate(files):
            (tmp_path / f"{number}.csv").write_text("".join(rows), errors="surrogateescape")
        paths = [tmp_path / f"{number}.csv" for number in range(len(files))] or ["/nowhere"]
        return cli(
            "check", tmp_path / "p.config", *paths, "--checks", tmp_path / "checks.yaml", "--json", *options
        )

    return run


def found(outcome, code="check_failed"):
    return [each for each in outcome.json["findings"] if each["code"] == code]


def places(finding):
    return [(each["file"][-5:], each["line"]) for each in finding["examples"]]


def test_a_failure_has_its_file_line_and_values(check):
    second = ["\n", "broken\n", "0,1,2.5,x,3\n", *lines(5)]
    rules = [{"name": "buy_needs_click", "rows": "BUY <= click"}, {"name": "hours", "rows": "hour < 24"}]
    outcome = check({"checks": rules}, lines(), second, options=["--max-bad-row-rate", "0.1"])
    [finding] = found(outcome)
    assert (outcome.status, finding["count"], places(finding)) == (1, 1, [("1.csv", 3)])
    assert "buy_needs_click" in finding["message"] and finding["examples"][0]["value"] == "buy=1, click=0"


@pytest.mark.parametrize(
    ("more", "status", "severities"),
    [({}, 1, ["error"]), ({"action": "warn"}, 0, ["warning"]), ({"max_rate": 0.2}, 0, [])],
)
def test_a_share_may_fail_and_a_check_may_only_warn(check, more, status, severities):
    outcome = check([{"name": "priced", "rows": "price > 1", **more}], lines())
    assert (outcome.status, [each["severity"] for each in found(outcome)]) == (status, severities)


def test_null_passes_and_is_counted_though_a_default_fills_the_cell(check):
    outcome = check(
        [{"name": "priced", "rows": "price < 0.5 OR price > 1"}], [*lines(), "1,0,,a,1\n", "1,0,,b,1\n"]
    )
    [finding] = found(outcome, "check_null")
    assert (outcome.status, finding["count"], places(finding)) == (0, 2, [("0.csv", 301), ("0.csv", 302)])


@pytest.mark.parametrize(
    ("condition", "failures"),
    [
        ("price = 0.1 OR price > 1", 1),
        ("request <> ''", 1),
        ("request IS NOT NULL", 1),
        ("hour BETWEEN 0 AND 23", 1),
        ("request LIKE 'r%' OR request IS NULL", 0),
        ("regexp_matches(hour, '^[0-9]+$')", 1),
        ("hour::INT >= 0", 1),
    ],
)
def test_conditions_mean_what_they_say_of_text_and_numbers(check, condition, failures):
    outcome = check([{"name": "c", "rows": condition}], [*lines(), "1,0,0.2,,noon\n"])
    assert sum(each["count"] for each in found(outcome)) == failures


def test_text_that_is_not_utf8_can_be_checked(check):
    rules = [{"name": "c", "rows": "request LIKE 'r%' OR request = 'é'"}]
    [finding] = found(check(rules, [*lines(), "1,0,1,r\udce9,1\n", "1,0,1,é,1\n", "1,0,1,\udce9,1\n"]))
    assert (finding["count"], places(finding)) == (1, [("0.csv", 303)])


@pytest.mark.parametrize("memory", [repeats.MEMORY_BYTES, 0], ids=["in memory", "spilled"])
def test_unique_is_exact_across_files(check, monkeypatch, memory):
    store = repeats.RowStore
    monkeypatch.setattr(repeats, "RowStore", lambda _, folder: store(memory, folder))
    rules = [{"name": "once", "unique": ["request", "hour"]}]
    assert found(check(rules, lines(), ["1,0,1,r7,8\n"])) == []
    [finding] = found(check(rules, lines(), ["1,0,1,r7,8\n", "1,0,1,r7,7\n"]))
    assert (finding["count"], places(finding)) == (1, [("1.csv", 2)])
    assert finding["examples"][0]["value"].endswith("0.csv:8)")


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"rows": "clik > 0"}, "Did you mean 'click'?"),
        ({"unique": ["reqest"]}, "Did you mean 'request'?"),
        ({"rows": "click >"}, "not SQL"),
        ({"rows": "price + 1"}, "not true or false"),
        ({"rows": "click > 0; SELECT 1"}, "more than one expression"),
        ({"rows": "click > 0 FROM 'a.csv'"}, "more than one expression"),
        ({"rows": "click IN (SELECT * FROM read_csv('a.csv'))"}, "subquery"),
        ({"rows": "request = getenv('HOME')"}, "getenv"),
        ({"rows": "price > random()"}, "random"),
        ({"rows": "sum(click) > 0"}, "sum"),
        ({"rows": "(" * 99 + "click > 0" + ")" * 99}, "too large"),
        ({}, "either `rows` or `unique`"),
    ],
)
def test_a_check_that_cannot_run_is_refused_before_any_data_is_looked_for(check, rule, words):
    outcome = check([{"name": "c", **rule}])
    assert (outcome.status, words in outcome.err) == (2, True), outcome.err


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("query_bytes", [1, 3000, 2**30])
def test_blocks_that_share_a_query_keep_their_lines_and_values(check, monkeypatch, threads, query_bytes):
    monkeypatch.setattr(loop, "BLOCK_BYTES", 500)
    monkeypatch.setattr(recording, "QUERY_BYTES", query_bytes)
    first, second = lines(), [f"0,0,1,s{n},5\n" for n in range(300)]
    first[40], first[299], second[150], second[299] = "0,0,1,é,24\n", "0,0,1,b,x\n", "\n", "0,0,1,r7,25\n"
    rules = [{"name": "a", "rows": "hour < 24 and request <> 's1'"}, {"name": "b", "unique": ["request"]}]
    hours, once = found(check({"checks": rules}, first, second, options=["--threads", threads]))
    assert places(hours) == [("0.csv", 41), ("0.csv", 300), ("1.csv", 2), ("1.csv", 300)]
    assert [each["value"] for each in hours["examples"][:2]] == ["hour=24, request=é", "hour=x, request=b"]
    assert (once["count"], places(once)) == (1, [("1.csv", 300)])
    assert once["examples"][0]["value"].endswith("0.csv:8)")


def test_slots_can_be_checked(tmp_path, cli):
    (tmp_path / "s.yaml").write_text(
        "{format: slot_feasign, label: click, slots: [click, {name: p, type: dense}]}"
    )
    (tmp_path / "a.txt").write_text("click:1 p:0.5\nclick:0 p:-2\nclick:0\n")
    (tmp_path / "c.yaml").write_text("[{name: c, rows: p >= click - 1}]")
    outcome = cli("check", tmp_path / "s.yaml", tmp_path / "a.txt", "--checks", tmp_path / "c.yaml", "--json")
    assert [places(each) for each in found(outcome)] == [[("a.txt", 2)]]


def test_without_checks_the_engine_is_not_loaded():
    script = "import sys, ctrprep.cli.checking, ctrprep.stages.precheck; print('duckdb' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
