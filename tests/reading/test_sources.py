import os
import uuid
from pathlib import Path

import fsspec
import pytest

from ctrprep.config.schema import Layout
from ctrprep.errors import StorageError
from ctrprep.formats.reading.files import describe
from ctrprep.sources.listing import find_files
from ctrprep.sources.walk import find_folders

CSV = Layout("csv")
DATA = ["day/0030/c.csv", "day/a.csv", "day/b 1.csv"]
CLUTTER = ["_SUCCESS", "data.done", ".a.csv.crc", "_temporary/0/a.csv", "0030/_SUCCESS", ".trash/a.csv"]


@pytest.fixture(params=["local", "memory"])
def root(request, tmp_path):
    root = str(tmp_path / "_logs") if request.param == "local" else f"memory://{uuid.uuid4().hex}/_logs"
    for name in [*DATA, *(f"day/{name}" for name in CLUTTER)]:
        with fsspec.open(f"{root}/{name}", "wb") as file:
            file.write(b"1\n")
    return root


def names(listing, root):
    return [file.path.removeprefix(f"{root}/") for file in listing.files]


@pytest.mark.parametrize("pattern", ["day", "day/", "day/*", "d?y", "day/**", "**/*.csv"])
def test_folders_and_globs_give_the_data_files_sorted(root, pattern):
    listing = find_files(f"{root}/{pattern}", CSV)
    assert (names(listing, root), listing.findings) == (DATA, ())


def test_patterns_keep_their_order_and_a_file_comes_once(root):
    listing = find_files([f"{root}/day/b 1.csv, {root}/day/[a].csv", f"{root}/day"], CSV)
    assert names(listing, root) == DATA[::-1]


def test_one_pattern_without_a_match_is_an_error(root):
    listing = find_files(f"{root}/day/a.csv,{root}/nope*.csv,{root}/gone.csv", CSV)
    assert names(listing, root) == ["day/a.csv"]
    assert [(f.code, f.is_error, f.examples[0].file) for f in listing.findings] == [
        ("no_files", True, f"{root}/nope*.csv"),
        ("no_files", True, f"{root}/gone.csv"),
    ]


def test_a_marker_that_the_shell_named_is_skipped_but_is_no_data(root):
    assert not find_files([f"{root}/day/_SUCCESS", f"{root}/day/a.csv"], CSV).findings
    assert [finding.code for finding in find_files(f"{root}/day/_SUCCESS", CSV).findings] == ["no_files"]


def test_hidden_names_are_read_when_asked_for_and_other_names_can_be_skipped(root):
    assert names(find_files(f"{root}/day/_temporary", CSV), root) == ["day/_temporary/0/a.csv"]
    assert names(find_files(f"{root}/day", CSV, skip_names={"a.csv", "c.csv"}), root) == ["day/b 1.csv"]


def test_folders_are_found(root):
    assert find_folders(f"{root}/day/*") == [f"{root}/day/0030"]
    assert find_folders(f"{root}/night") == []


def test_a_fresh_look_agrees_with_the_listing_until_the_file_changes(root):
    (file,) = find_files(f"{root}/day/a*", CSV).files
    assert describe(file.path) == file
    with fsspec.open(file.path, "wb") as stored:
        stored.write(b"1\n2\n")
    assert describe(file.path) != file
    with pytest.raises(StorageError, match=r"gone\.csv"):
        describe(f"{root}/gone.csv")


def test_other_spellings_and_links_name_the_same_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").touch()
    Path("link.csv").symlink_to("a.csv")
    Path("loop").symlink_to(".")
    listing = find_files(["a.csv", "./a.csv", tmp_path / "a.csv", "link.csv", "loop/a.csv", "."], CSV)
    assert [file.path for file in listing.files] == ["a.csv"]


@pytest.mark.parametrize("name", ["a,b.csv", "[1].csv", "点击 log.csv"])
def test_a_name_that_exists_is_taken_literally(tmp_path, name):
    (tmp_path / name).touch()
    assert names(find_files(tmp_path / name, CSV), tmp_path) == [name]


def test_pipes_and_broken_links_are_errors(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("nothing")
    assert [finding.code for finding in find_files(tmp_path, CSV).findings] == ["not_a_file"] * 2


@pytest.mark.parametrize("scheme", ["odps", "kafka", "DataHub"])
def test_a_service_is_explained_and_not_contacted(scheme, monkeypatch):
    monkeypatch.delattr(fsspec.core, "url_to_fs")
    (finding,) = find_files(f"{scheme}://user:secret@project/table", CSV).findings
    assert (finding.code, finding.is_error) == ("service_input", True)
    assert "Export" in finding.hint
    assert "secret" not in repr(finding)


def test_a_table_name_under_a_service_config_gets_the_same_advice(tmp_path):
    (finding,) = find_files(tmp_path / "clicks/dt=1", Layout("csv", "HiveInput")).findings
    assert "hive://HOST" in finding.hint
