"""Merging, saving and spilling."""

import json
import tracemalloc
import zipfile

import numpy as np
import pytest

from ctrprep import DataError, NewerFormatError, StorageError, UsageError

PER_USER = {"name": "users", "method": "WuAucCalculator", "uid": "uid"}
EVERYTHING = ({"weight": "weight", "slices": ["site"], "bucket_size": 5000}, PER_USER)


def document(monitors, read_float=float):
    text = json.dumps([monitors.results(), monitors.details()], allow_nan=False)
    return json.loads(text, parse_float=read_float)


@pytest.mark.parametrize("memory_limit", [1, 20_000, 1 << 30])
@pytest.mark.parametrize("place", [None, "folder", "memory://states"])
def test_any_split_of_the_rows_gives_the_same(make, rows, tmp_path, memory_limit, place):
    whole, total = make(*EVERYTHING, details=True), make(*EVERYTHING, details=True, memory_limit=memory_limit)
    whole.update(rows)
    for chosen in np.split(np.random.default_rng(2).permutation(6000), [0, 5, 2500]):
        part = make(*EVERYTHING, details=True, memory_limit=memory_limit)
        for batch in np.array_split(chosen, 4):
            part.update({name: column[batch] for name, column in rows.items()})
        if place:
            folder = place if "://" in place else tmp_path / place
            part.save(folder)
            total.merge_saved(folder)
        else:
            total.merge(part)
    assert document(total) == document(whole, lambda number: pytest.approx(float(number), abs=1e-12))


@pytest.mark.parametrize("weight", [0.5, 255, 256, 65_536, 2**32 - 1, 2**32, 2**40])
def test_saved_counts_are_exact_and_add_up_whatever_their_size(make, tmp_path, weight):
    rows = {"label": [0, 1, 0], "pred": [0.1, 0.2, 0.3], "weight": [weight, 1, 3]}
    once, twice, merged = (make({"weight": "weight"}, details=True) for _ in range(3))
    once.update(rows)
    once.save(tmp_path)
    for _ in range(2):
        twice.update(rows)
        merged.merge_saved(tmp_path)
    assert document(merged) == document(twice, lambda number: pytest.approx(float(number), rel=1e-14, abs=0))


def test_reading_and_merging_leave_a_state_as_it_was(make, rows):
    first, second = make(*EVERYTHING, memory_limit=1), make(*EVERYTHING, memory_limit=1)
    first.update(rows)
    first.update(rows)
    before = first.results()
    second.merge(first)
    second.update(rows)
    assert first.results() == before
    assert second.results()["m"]["values"]["ins_count"] == 18_000


def test_memory_does_not_grow_past_the_limit(make, rows):
    monitors = make(PER_USER, memory_limit=1 << 20)
    monitors.update(rows)
    once = monitors.results()["users"]["values"]
    tracemalloc.start()
    for _ in range(99):  # 7 MB of rows
        monitors.update(rows)
    values = monitors.results()["users"]["values"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 << 20
    assert values == pytest.approx(once | {"ins_count": 100 * once["ins_count"]})


def test_a_failed_spill_changes_nothing(make, rows, tmp_path):
    monitors = make({}, PER_USER, memory_limit=1, spill_dir=str(tmp_path / "absent"))
    monitors.update(rows)
    before = monitors.results()
    with pytest.raises(StorageError, match="absent"):
        monitors.update(rows)
    assert monitors.results() == before


def test_a_saved_state_is_small_and_checked(make, tmp_path):
    monitors = make({"slices": "label"})
    monitors.update({"label": [0, 1], "pred": [0.1, 0.2]})
    monitors.save(tmp_path)
    saved = tmp_path / "monitors.zip"
    assert saved.stat().st_size < 5000
    with pytest.raises(UsageError, match="different monitors"):
        make().merge_saved(tmp_path)
    with pytest.raises(UsageError, match="different monitors"):
        make().merge(monitors)
    with pytest.raises(UsageError, match="no saved state"):
        monitors.merge_saved(tmp_path / "absent")

    saved.write_bytes(saved.read_bytes()[:-100])
    with pytest.raises(DataError, match="damaged"):
        monitors.merge_saved(tmp_path)
    with zipfile.ZipFile(saved, "w") as newer:
        newer.writestr("header.json", '{"format_version": 99}')
    with pytest.raises(NewerFormatError, match="version 99"):
        monitors.merge_saved(tmp_path)
    assert monitors.results()["m"]["values"]["ins_count"] == 2


def test_some_monitors_can_be_read_from_a_saved_state(make, rows, tmp_path):
    everything, some = make(*EVERYTHING), make(PER_USER)
    everything.update(rows)
    everything.save(tmp_path)
    some.merge_saved(tmp_path)
    assert some.results() == {"users": everything.results()["users"]}
