"""A failure of storage is a StorageError, and never "absent", an empty folder or damaged data."""

import errno
import io
import os
from itertools import count

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from ctrprep import StorageError, fs, load_schema
from ctrprep.deployments.ports import free_port
from ctrprep.formats.reading.files import describe, open_unchanged
from ctrprep.sources.walk import find_folders, match_files
from tests.support.jobs import SCHEMA, log_lines

each_mock = pytest.mark.parametrize("place", ["s3", "oss", "web", "webhdfs"], indirect=True)
each_object_store = pytest.mark.parametrize("place", ["s3", "oss"], indirect=True)

HOURS = {f"day/{hour}/a.csv": "".join(log_lines(10, hour)).encode() for hour in range(2)}


def read_all(path):
    with open_unchanged(describe(path)) as stored:
        return stored.read()


QUESTIONS = {
    "glob": lambda root: match_files(root + "/day/*/*.csv"),
    "name after a wildcard": lambda root: match_files(root + "/day/*/a.csv"),
    "any depth": lambda root: match_files(root + "/**/*.csv"),
    "folder": lambda root: match_files(root + "/day/"),
    "folders": lambda root: find_folders(root + "/day/*"),
    "names": lambda root: fs.list_names(root + "/day"),
    "sizes": lambda root: fs.file_sizes(root + "/day"),
    "size": lambda root: fs.file_size(root + "/day/0/a.csv"),
    "bytes": lambda root: fs.read_bytes(root + "/day/0/a.csv"),
    "stream": lambda root: read_all(root + "/day/0/a.csv"),
}


def assert_right_or_error(root, fail_at):
    """`fail_at(n)` makes the nth call from now fail, and gives a counter of the calls."""
    for name, question in QUESTIONS.items():
        calls = fail_at(-1)
        right, errors = question(root), 0
        assert right
        for number in range(next(calls)):
            fail_at(number)
            try:
                assert question(root) == right, (name, number)
            except StorageError:
                errors += 1
        assert errors, name


@each_mock
@pytest.mark.parametrize("status", [403, 503])
def test_each_request_fails_in_turn(place, status):
    def fail_at(number):
        calls, failing = count(), set()

        def refuse(request):
            if next(calls) == number:
                failing.add(request.path)  # a driver may ask again in another way
            return status if request.path in failing else None

        place.server.refuse = refuse
        return calls

    assert_right_or_error(place.fill(HOURS).root, fail_at)


@pytest.mark.parametrize("code", [errno.EACCES, errno.EIO, errno.ESTALE])
def test_each_local_call_fails_in_turn(local, monkeypatch, code):
    real = {name: getattr(module, name) for module, name in [(os, "stat"), (os, "listdir"), (io, "open")]}

    def fail_at(number):
        calls = count()

        def faulty(function):
            def call(path, *arguments, **options):
                if str(path).startswith(local.root) and next(calls) == number:
                    raise OSError(code, os.strerror(code))
                return function(path, *arguments, **options)

            return call

        for name, function in real.items():
            monkeypatch.setattr(io if name == "open" else os, name, faulty(function))
        return calls

    assert_right_or_error(local.fill(HOURS).root, fail_at)


@each_mock
def test_one_refused_folder_is_exit_3(place, cli, tmp_path):
    (schema := tmp_path / "schema.config").write_text(SCHEMA)
    command = "check", schema, f"{place.fill(HOURS).root}/day/*/*.csv", "--json"
    assert cli(*command).json["rows"] == 20
    place.server.refuse = lambda request: "day/1" in request.name + request.query.get("prefix", "") and 403
    outcome = cli(*command)
    assert (outcome.status, "day/1" in outcome.err) == (3, True)


def test_a_folder_that_the_sftp_account_may_not_read(sftp):
    system, inner = fs.file_system(sftp.fill(HOURS).root)
    system.ftp.chmod(f"{inner}/day/1", 0)
    for name in ("glob", "name after a wildcard", "any depth", "folder", "sizes"):
        with pytest.raises(StorageError, match="denied"):
            QUESTIONS[name](sftp.root)
    with pytest.raises(StorageError, match="denied"):
        fs.remove(sftp.root + "/day")
    system.ftp.chmod(f"{inner}/day/1", 0o700)


def test_a_folder_that_the_ftp_account_may_not_read(ftp):
    for pattern in ("*/*.csv", "1/a.csv", "1/x/*", ""):
        with pytest.raises(StorageError, match="550"):
            match_files(ftp.root.removesuffix("top") + f"refused/{pattern}")


@pytest.mark.parametrize("place", ["s3", "real_s3", "oss"], indirect=True)
@pytest.mark.parametrize("question", [*QUESTIONS.values(), fs.remove])
def test_a_mistyped_bucket(place, question):
    with pytest.raises(StorageError):
        question(place.root.replace("://", "://no-such-"))


def test_a_mistyped_bucket_of_another_driver(monkeypatch):
    system = MemoryFileSystem()
    monkeypatch.setattr("fsspec.core.url_to_fs", lambda url, **_: (system, url.removeprefix("gs:/")))
    system.pipe_file("/a-bucket/a", b"")
    assert fs.file_size("gs://a-bucket/b") is None
    with pytest.raises(StorageError, match="no such bucket"):
        match_files("gs://a-buckte/*")


@pytest.mark.parametrize("scheme", ["http", "sftp", "webhdfs"])
def test_a_server_that_is_down(scheme):
    for question in QUESTIONS.values():
        with pytest.raises(StorageError):
            question(f"{scheme}://127.0.0.1:{free_port()}/top")


def test_a_missing_token_file_is_not_a_missing_object(s3, monkeypatch, tmp_path):
    async def without_token(*_, **__):
        (tmp_path / "token").read_text()

    monkeypatch.setattr(fs.file_system(s3.root)[0], "set_session", without_token)
    with pytest.raises(StorageError):
        fs.file_size(f"{s3.root}/a")


@each_object_store
def test_a_key_that_a_bulk_delete_leaves(place):
    place.fill(HOURS).server.undeletable = {"top/day/1/a.csv"}
    for path in ("day", "day/1/a.csv"):
        with pytest.raises(StorageError, match=r"did not remove top/day/1/a\.csv"):
            fs.remove(place.root + f"/{path}")
    with fs.whole_file(place.root + "/day/1/a.csv") as file:  # which needs no right to delete
        file.write(b"new")
    assert place.server.files == {"top/day/1/a.csv": b"new"}


def test_a_delete_that_hdfs_answers_with_false(webhdfs):
    with pytest.raises(StorageError, match="did not remove"):
        fs.remove(f"{webhdfs.fill(HOURS).root}/day")


@each_mock
@pytest.mark.parametrize("fault", ["error", "short"])
def test_a_failed_read_is_not_damaged_data(place, fault, cli, tmp_path):
    (schema := tmp_path / "schema.config").write_text(SCHEMA.replace("{", "{ input_type: ParquetInput", 1))
    table = pa.table({"click": [0, 1], "user": ["a", "b"], "price": [1.0, 2.0], "logged": [0.1, 0.2]})
    pq.write_table(table, sink := io.BytesIO())
    place.fill({"a.parquet": (whole := sink.getvalue())})
    command = "check", schema, f"{place.root}/a.parquet"
    assert cli(*command).status == 0

    def refuse(request):
        is_read = "Range" in request.headers or "node" in request.query
        place.fill({"a.parquet": whole[:-20] if is_read else whole})
        return 503 if is_read and fault == "error" else None

    place.server.refuse = refuse
    assert cli(*command).status == 3


def test_a_schema_that_cannot_be_fetched_is_not_a_missing_one(web):
    web.fill({"a.config": SCHEMA.encode()}).server.refuse = lambda request: 503
    with pytest.raises(StorageError, match="503"):
        load_schema(f"{web.root}/a.config")


def test_a_vocabulary_that_cannot_be_looked_at_is_not_a_missing_one(tmp_path, monkeypatch):
    def failing(path, **options):
        if str(path).endswith("users.txt"):
            raise OSError(errno.EIO, "Input/output error")
        return stat(path, **options)

    (tmp_path / "users.txt").write_text("u1\n")
    (tmp_path / "a.config").write_text(SCHEMA.replace("hash_bucket_size: 1000", 'vocab_file: "users.txt"'))
    load_schema(tmp_path / "a.config")
    stat = os.stat
    monkeypatch.setattr(os, "stat", failing)
    with pytest.raises(StorageError, match="Input/output error"):
        load_schema(tmp_path / "a.config")
