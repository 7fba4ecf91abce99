import gzip
import json
import os

import pytest


def codes(outcome):
    return [finding["code"] for finding in outcome.json["findings"]]


def places(finding):
    return [(example["file"], example["line"]) for example in finding["examples"]]


def test_clean_data_is_ready(space, cli):
    outcome = cli("check", "p.config", space.write("d.csv", space.rows(10)), "--json")
    assert outcome.status == 0
    assert outcome.json == {
        "verdict": "ready",
        "rows": 10,
        "bad_rows": 0,
        "findings": [],
        "label_rates": {"label": 0.5},
    }


def test_faults_are_counted_across_files_with_a_few_examples(space, cli):
    bad = ["0,abc,u,a:1"]
    space.write("a.csv", space.rows(4) + bad * 2)
    space.write("b.csv", bad * 30 + space.rows(4))
    outcome = cli("check", "p.config", "a.csv", "b.csv", "--json")
    finding = outcome.json["findings"][0]
    assert (outcome.status, outcome.json["rows"], outcome.json["bad_rows"]) == (1, 40, 32)
    assert (finding["column"], finding["count"], finding["examples"][0]["value"]) == ("price", 32, "abc")
    assert places(finding) == [("a.csv", 5), ("a.csv", 6), ("b.csv", 1), ("b.csv", 2), ("b.csv", 3)]


@pytest.mark.parametrize(("rate", "verdict"), [(0.29, "ready"), (0.289, "blocked")])
def test_the_budget_is_exact(space, cli, rate, verdict):
    space.write("d.csv", space.rows(71) + ["7,1,u,a:1"] * 29)
    outcome = cli("check", "p.config", "d.csv", "--max-bad-row-rate", rate, "--json")
    assert outcome.json["verdict"] == verdict
    assert ("too_many_bad_rows" in codes(outcome)) == (verdict == "blocked")
    assert outcome.json["findings"][0]["severity"] == "error"


def test_no_budget_covers_a_day_without_a_good_row(space, cli):
    assert cli("check", "p.config", space.write("d.csv", ["7,1,u,a:1"]), "--max-bad-row-rate", 1).status == 1


def test_the_default_budget_is_one_row_in_ten_thousand(space, cli):
    space.write("d.csv", [*space.rows(9_999), "oops"])
    assert cli("check", "p.config", "d.csv").status == 0
    assert cli("pre_check", "--pipeline_config_path", "p.config", "--data_input_path", "d.csv").status == 1


@pytest.mark.parametrize(("line", "bad_rows"), [("", 0), (r"0,\N,u,a:1", 1)])
def test_strict_makes_errors_of_untidiness(space, cli, line, bad_rows):
    space.write("d.csv", [*space.rows(4), line])
    assert [found["severity"] for found in cli("check", "p.config", "d.csv", "--json").json["findings"]] == [
        "warning"
    ]
    strict = cli("check", "p.config", "d.csv", "--strict", "--json")
    assert (strict.status, strict.json["bad_rows"]) == (1, bad_rows)
    assert strict.json["findings"][0]["severity"] == "error"


def test_an_empty_file_warns_and_an_empty_day_blocks(space, cli):
    space.write("a.csv", [])
    space.write("b.csv", [])
    alone = cli("check", "p.config", "a.csv", "b.csv", "--json")
    among_others = cli("check", "p.config", "a.csv", "b.csv", space.write("c.csv", space.rows(4)), "--json")
    assert (alone.status, codes(alone)) == (1, ["no_rows"])
    assert (among_others.status, codes(among_others)) == (0, ["empty_file"])


def test_a_copied_file_blocks_and_names_both(space, cli):
    for name, start in (("a.csv", 0), ("b.csv", 4), ("c.csv", 0)):
        space.write(name, space.rows(4, start))
    outcome = cli("check", "p.config", "*.csv", "--json")
    assert (outcome.status, codes(outcome)) == (1, ["duplicate_file"])
    assert places(outcome.json["findings"][0]) == [("a.csv", None), ("c.csv", None)]


def test_a_compressed_copy_blocks_too(space, cli):
    content = (space.folder / space.write("a.csv", space.rows(4))).read_bytes()
    (space.folder / "a.csv.gz").write_bytes(gzip.compress(content))
    outcome = cli("check", "p.config", "a.csv*", "--json")
    assert (outcome.status, codes(outcome)) == (1, ["duplicate_file"])


def test_headers_in_another_order_warn_and_block_when_strict(space, cli):
    space.configure("with_header: true")
    space.write("a.csv", ["label,price,user,tags", *space.rows(4)])
    space.write("b.csv", ["price,label,user,tags", "2.5,1,u,a:1"])
    lenient, strict = (cli("check", "p.config", "*.csv", "--json", *flag) for flag in ((), ("--strict",)))
    assert (lenient.status, strict.status) == (0, 1)
    assert codes(lenient) == codes(strict) == ["headers_differ"]
    assert places(strict.json["findings"][0]) == [("b.csv", 1)]


def test_one_class_blocks_unless_a_sampler_supplies_the_other(space, cli):
    space.write("d.csv", space.rows(8)[1::2])
    outcome = cli("check", "p.config", "d.csv", "--json")
    assert (outcome.status, codes(outcome)) == (1, ["one_class"])
    space.configure(
        'negative_sampler { input_path: "items" num_sample: 4 attr_fields: "user" item_id_field: "user" }'
    )
    assert "one_class" not in codes(cli("check", "p.config", "d.csv", "--json"))


def test_an_empty_column_warns(space, cli):
    outcome = cli("check", "p.config", space.write("d.csv", ["0,1,,a:1", "1,2,,a:1"]), "--json")
    assert (outcome.status, codes(outcome), outcome.json["findings"][0]["column"]) == (
        0,
        ["empty_column"],
        "user",
    )


def test_without_data_the_configs_own_paths_are_checked(space, cli):
    assert cli("check", "p.config").status == 2
    space.write("a.csv", space.rows(4))
    space.write("b.csv", space.rows(6))
    space.configure(after='train_input_path: "a.csv" eval_input_path: "b.csv"')
    assert cli("check", "p.config", "--json").json["rows"] == 10
    assert cli("pre_check", "--pipeline_config_path=p.config", "--json").json["rows"] == 10


@pytest.mark.parametrize(
    "options",
    [
        ("--history", "h"),
        ("--day", "2026-01-01"),
        ("--accept",),
        ("--max-bad-row-rate", "nan"),
        ("--rejected", "d.csv"),
        ("--rejected", "."),
    ],
)
def test_wrong_usage_touches_nothing(space, cli, options):
    space.write("d.csv", space.rows(4))
    assert cli("check", "p.config", "d.csv", *options).status == 2
    assert (space.folder / "d.csv").read_text().splitlines() == space.rows(4)


@pytest.mark.parametrize("files", [1, 2, 4])
def test_workers_share_the_rows_and_keep_the_files_own_lines(space, cli, monkeypatch, files):
    paths = []
    for number in range(files):
        positives = space.rows(200, start=200 * number)[1::2]
        paths += [
            "--data_input_path",
            space.write(f"{number}.csv", [*positives[:89], "oops", *positives[89:]]),
        ]
    shards = []
    for index in range(3):
        cluster = {
            "cluster": {"worker": ["a", "b", "c"], "ps": ["d"]},
            "task": {"type": "worker", "index": index},
        }
        monkeypatch.setenv("TF_CONFIG", json.dumps(cluster))
        shards.append(cli("pre_check", "--pipeline_config_path", "p.config", *paths, "--json").json)
    findings = [finding for shard in shards for finding in shard["findings"]]
    assert all(shard["rows"] for shard in shards)
    assert sum(shard["rows"] for shard in shards) == 101 * files
    assert {finding["code"] for finding in findings} == {"field_count", "too_many_bad_rows"}
    assert sorted(place for found in findings for place in places(found)) == [
        (f"{n}.csv", 90) for n in range(files)
    ]


@pytest.mark.parametrize("setting", ["{", "[]", '{"cluster": {"worker": ["a"]}, "task": {"index": 1}}'])
def test_a_broken_cluster_setting_is_wrong_usage(space, cli, monkeypatch, setting):
    monkeypatch.setenv("TF_CONFIG", setting)
    outcome = cli("pre_check", "--pipeline_config_path", "p.config", "--data_input_path", "d.csv")
    assert (outcome.status, "TF_CONFIG" in outcome.err) == (2, True)


def test_the_terminal_shows_place_value_and_verdict_as_inert_text(space, cli):
    outcome = cli("check", "p.config", space.write("d.csv", [*space.rows(4), "0,\x1b[2J,u,a:1"]))
    assert r"d.csv:5  \x1b[2J" in outcome.out
    assert "\x1b" not in outcome.out
    assert "BLOCKED  5 rows in 1 file: 1 bad row, 2 errors" in outcome.out


def test_rejected_rows_go_through_a_link_but_replace_no_pipe(space, cli):
    space.write("d.csv", [*space.rows(4), "cut short"])
    (space.folder / "link.csv").symlink_to("kept.csv")
    assert cli("check", "p.config", "d.csv", "--rejected", "link.csv").status == 1
    assert "cut short" in (space.folder / "kept.csv").read_text()
    os.mkfifo(space.folder / "pipe")
    assert cli("check", "p.config", "d.csv", "--rejected", "pipe").status == 2
    assert (space.folder / "pipe").is_fifo()
