"""Another day's rows, and rows that only recur by nature."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.deliveries import errors, places


def all_lines(files):
    return [line for lines in files.values() for line in lines]


@pytest.mark.parametrize("kind", [{}, {"users": 10, "prices": 5}], ids=["wide", "narrow"])
@pytest.mark.parametrize("age", [1, 3])
def test_an_earlier_day_again_in_other_files(logs, age, kind):
    days = [logs.shards(**kind) for _ in range(3)]
    logs.record(*days)
    findings = logs.check({"all.csv": all_lines(days[-age])[::-1]}, "--accept")
    assert (errors(findings), logs.is_ready) == (["stale_rows"], False)
    assert f"2024-03-0{7 - age}" in findings[0]["message"]


@pytest.mark.parametrize("kind", [{}, {"users": 10, "prices": 5}], ids=["wide", "narrow"])
def test_one_shard_of_an_earlier_day(logs, kind):
    logs.record(before := logs.shards(**kind))
    [finding] = logs.check(logs.shards(**kind) | {"part-00002.csv": before["part-00002.csv"]})
    assert (errors([finding]), places(finding)) == (["stale_rows"], [("part-00002.csv", None)])


def test_a_file_with_some_of_an_earlier_days_rows(logs):
    logs.record(before := logs.shards())
    [finding] = logs.check(logs.shards() | {"part-00002.csv": all_lines(before)[::4]})
    assert (errors([finding]), places(finding)) == (["stale_rows"], [("part-00002.csv", None)])


def test_a_file_that_was_never_rotated(logs):
    logs.record({"a.csv": (before := logs.lines())})
    findings = logs.check({"a.csv": before + logs.lines(1000)})
    assert (errors(findings), places(findings[0])[0]) == (["stale_rows"], ("a.csv", 1))


def test_days_that_overlap_in_part_can_be_accepted(logs):
    logs.record(logs.shards(), before := logs.shards())
    today = {"a.csv": logs.lines(1400) + all_lines(before)[:600]}
    [finding] = logs.check(today)
    assert (errors([finding]), places(finding)[0]) == (["drift_overlap"], ("a.csv", 1401))
    assert "30%" in finding["message"]
    assert (errors(logs.check(today, "--accept")), logs.is_ready) == ([], True)


def test_a_few_late_rows_in_two_days_are_no_fault(logs):
    logs.record(logs.shards(), before := logs.shards())
    logs.record({"a.csv": all_lines(before)[-60:] + logs.lines(1940)})


def test_a_timetable_recurs_without_repeating_within_a_day(logs):
    timetable = [line[1:] for line in logs.lines()]
    days = [{"a.csv": [f"{logs.random.random() < 0.2:d}{rest}" for rest in timetable]} for _ in range(5)]
    assert [errors(logs.check(files)) for files in days] == [[]] * 5
    assert errors(logs.check(days[-1])) == ["stale_rows"]


def test_a_day_is_not_stale_for_its_own_record_but_is_for_a_later_days(logs):
    logs.days = 1
    logs.record(files := logs.shards())
    logs.days = 1
    logs.record(files)
    logs.days = 0
    assert "2024-03-05" in logs.check(files)[0]["message"]
    assert not logs.is_ready


def test_a_window_of_days_can_be_allowed(logs):
    logs.record(files := logs.shards())
    assert (errors(logs.check(files, "--allow-repeated-rows")), logs.is_ready) == ([], True)


def test_history_without_row_samples_still_knows_a_whole_day(logs):
    logs.record(logs.shards(), files := logs.shards())
    for path in Path("history").iterdir():
        document = json.loads(path.read_text())
        del document["receipt"]
        path.write_text(json.dumps(document | {"format_version": 1}))
    assert errors(logs.check(files)) == ["stale_rows"]
    logs.record(logs.shards())


def test_the_stored_hashes_of_version_2_still_match(logs):
    """The fixture is these lines, as the day before."""
    lines = [f"{number % 2},user number {number},{number}.5,0.5\n" for number in range(100)]
    shutil.copytree(Path(__file__).parents[1] / "store" / "fixtures" / "version_2" / "profiles", "history")
    assert errors(logs.check({"a.csv": lines[:80]})) == ["stale_rows"]
