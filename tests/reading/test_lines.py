"""Line cutting, seen through a parser that keeps each line as it is."""

import codecs
import gzip
import io
import tarfile
import threading
import tracemalloc
import uuid

import fsspec
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctrprep.columns.batch import Batch, Column
from ctrprep.columns.block import Block
from ctrprep.columns.faults import Effect, Fault, Rule
from ctrprep.columns.text import Text
from ctrprep.config.schema import Layout, Schema, Slot
from ctrprep.errors import StorageError
from ctrprep.formats.reading import lines
from ctrprep.scan import loop
from ctrprep.sources.listing import find_files
from ctrprep.sources.splits import whole_files
from tests.support.scanning import scan_files

PLAIN = Schema(Layout("csv"), ())
HEADED = Schema(Layout("csv", with_header=True), ())
BAD, BLANK = Rule("bad", Effect.REJECT, "", ""), Rule("blank_line", Effect.UNTIDY, "", "")
NUMBERED = b"".join(b"%d,%x\n" % (number, number * 2654435761) for number in range(30_000))


def keep_lines(chunk):
    """A line that starts with ! is rejected."""
    *texts, rest = chunk.data[: chunk.size].tobytes().split(b"\n")
    assert not rest
    bad = np.flatnonzero([text.startswith(b"!") for text in texts])
    blank = np.flatnonzero([not text for text in texts])
    good = np.array([(chunk.header, text) for text in texts if text[:1] not in (b"", b"!")], object)
    faults = tuple(Fault(rule, None, found) for rule, found in ((BAD, bad), (BLANK, blank)) if len(found))
    batch = Batch({"line": Column(good.reshape(-1, 2))}, len(good))
    return Block(len(texts), batch, bad, Text.from_strings(texts[line] for line in bad), faults)


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


def tar(content):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as writer:
        writer.addfile(tarfile.TarInfo("a.csv"), io.BytesIO(content))
    return archive.getvalue()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lines")

    def write_and_scan(*contents, schema=PLAIN, **options):
        paths = [folder / str(number) for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        scan = scan_files(schema, paths, parser=keep_lines, **options)
        assert [scan.bytes_read[path.name] for path in paths] == list(map(len, contents))
        return scan

    return write_and_scan


def texts(scan):
    return [row["line"][1] for row in scan.rows]


@settings(max_examples=120)
@given(
    files=st.lists(
        st.tuples(
            st.lists(st.sampled_from([b"", b"a", b"!b", b"c\r", b"d" * 70, b"\xff\x01"]), max_size=12),
            st.booleans(),
            st.sampled_from([bytes, bytes, gzip.compress, zstd]),
        ),
        min_size=1,
        max_size=3,
    ),
    with_header=st.booleans(),
    with_bom=st.booleans(),
    block_bytes=st.integers(1, 300),
    split_bytes=st.integers(5, 200),
    together=st.booleans(),
    threads=st.integers(1, 3),
)
def test_lines_are_those_of_a_plain_split_however_they_are_read(
    read, files, with_header, with_bom, **options
):
    contents, rows, rejected, row_counts = [], [], [], {}
    for number, (written, is_ended, pack) in enumerate(files):
        content = b"\n".join(written) + b"\n" * is_ended
        contents.append(pack(codecs.BOM_UTF8 * with_bom + content))
        found = content.removesuffix(b"\n").split(b"\n") if content else []
        header = found.pop(0).rstrip(b"\r") if with_header and found else None
        rows += [{"line": [header, text]} for text in found if text[:1] not in (b"", b"!")]
        rejected += [(str(number), n, text) for n, text in enumerate(found, 1 + with_header) if text == b"!b"]
        row_counts[str(number)] = sum(map(bool, found))
    schema = HEADED if with_header else PLAIN
    scan = read(*contents, schema=schema, **options)
    assert (scan.rows, scan.rejected, dict(scan.row_counts)) == (rows, rejected, row_counts)
    assert ((1, "byte_order_mark", None) in scan.located) == with_bom
    assert scan == read(*contents, schema=schema)


def test_the_digest_follows_content_and_order_but_not_compression(read):
    changed = NUMBERED[:-3] + b"_" + NUMBERED[-2:]
    halves = NUMBERED[4096:8192] + NUMBERED[:4096] + NUMBERED[8192:]
    digests = read(NUMBERED, gzip.compress(NUMBERED, 1), changed, halves, split_bytes=100_001).digests
    assert digests["0"] == digests["1"]
    assert len(set(digests.values())) == 3


@pytest.mark.parametrize(
    ("pack", "between"),
    [
        (gzip.compress, b""),
        (gzip.compress, bytes(9)),
        (gzip.compress, b"\n"),
        (gzip.compress, b"\r\n"),
        (zstd, b""),
    ],
)
def test_joined_streams_are_all_read(read, pack, between):
    scan = read(between.join([pack(b"a\nb"), pack(b""), pack(b"c\nd\n"), b""]))
    assert (texts(scan), scan.faults) == ([b"a", b"bc", b"d"], set())


@pytest.mark.parametrize("pack", [gzip.compress, zstd])
def test_a_stream_that_is_cut_anywhere_is_blocked(read, pack):
    packed = pack(b"alpha\nbeta\n")
    for size in range(4, len(packed)):
        scan = read(packed[:size])
        assert scan.located == {(len(scan.rows) + 1, "compression_cut_off", None)}
        assert texts(scan) == [b"alpha", b"beta"][: len(scan.rows)]


@pytest.mark.parametrize("pack", [gzip.compress, zstd])
def test_the_place_of_a_cut_does_not_depend_on_the_block_size(read, pack):
    packed = pack(NUMBERED)
    scan = read(packed[: len(packed) * 4 // 5])
    assert len(scan.rows) > 10_000
    assert scan.located == {(len(scan.rows) + 1, "compression_cut_off", None)}
    assert scan == read(packed[: len(packed) * 4 // 5], block_bytes=30_000, threads=2)


@pytest.mark.parametrize(
    "damaged",
    [
        gzip.compress(b"a\n")[:-8] + bytes(8),
        gzip.compress(b"a\n") + b"rows that were appended as text\n",
        gzip.compress(b"a\n") + b"\nb\n",
        zstd(b"a\n") + b"\n",
        zstd(b"a\n") + b"rows that were appended as text\n",
    ],
    ids=["checksum", "after gzip", "little after gzip", "little after zstd", "after zstd"],
)
def test_a_damaged_stream_is_blocked(read, damaged):
    assert {code for _, code, _ in read(damaged).located} == {"compression_corrupt"}


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (gzip.compress(NUMBERED[:999].decode().encode("utf-16")), "utf16_file"),
        (NUMBERED[:999].decode().encode("utf-16-be"), "utf16_file"),
        (gzip.compress(NUMBERED[:999].decode().encode("utf-32")), "utf16_file"),
        (tar(b""), "wrong_file_format"),
        (gzip.compress(gzip.compress(b"a\n")), "wrong_file_format"),
    ],
    ids=["utf-16", "no BOM", "utf-32", "tar", "twice"],
)
def test_a_file_that_is_not_lines_of_text_is_named_once(read, content, code):
    scan = read(content, split_bytes=200)
    assert (scan.rows, scan.rejected, scan.located) == ([], [], {(None, code, None)})


@pytest.mark.parametrize("options", [{}, {"block_bytes": 7}, {"split_bytes": 30}, {"split_bytes": 101}])
def test_the_longest_line_is_read_and_a_longer_one_is_refused(read, monkeypatch, options):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 100)
    scan = read(b"a\n" + b"b" * 99 + b"\n" + b"c" * 100 + b"\n!\n" + b"d" * 300, **options)
    assert texts(scan) == [b"a", b"b" * 99]
    assert scan.located == {(3, "line_too_long", None), (4, "bad", None), (5, "line_too_long", None)}


def test_an_endless_line_in_a_small_gzip_is_refused_in_bounded_memory(read):
    content = gzip.compress(b"a\n") + gzip.compress(b"x" * 2**22, 1) * 256
    tracemalloc.start()
    scan = read(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (texts(scan), scan.located) == ([b"a"], {(2, "line_too_long", None)})
    assert peak < 4 * lines.MAX_LINE_BYTES


def test_urls_read_like_local_files(read):
    folder = f"memory://{uuid.uuid4().hex}"
    contents = NUMBERED[:5000], gzip.compress(NUMBERED[:5000]), zstd(NUMBERED[:5000])
    fsspec.filesystem("memory").pipe({f"{folder}/{n}": content for n, content in enumerate(contents)})
    assert scan_files(HEADED, folder, parser=keep_lines, split_bytes=900) == read(*contents, schema=HEADED)


def start_scan(path, **options):
    return loop.scan(PLAIN, whole_files(find_files(path, PLAIN.layout).files), parser=keep_lines, **options)


def test_small_files_share_a_block(tmp_path):
    for number in range(50):
        (tmp_path / f"{number:02d}").write_bytes(b"a\n" * number)
    (scanned,) = start_scan(tmp_path)
    assert [origin.rows for origin in scanned.origins] == list(range(50))


def test_short_lines_under_a_wide_schema_make_smaller_blocks(tmp_path):
    (tmp_path / "a").write_bytes(b"1\n" * 5000)
    wide = Schema(PLAIN.layout, (), slots=tuple(Slot(str(number)) for number in range(100)))
    split = whole_files(find_files(tmp_path, wide.layout).files)
    counts = [s.block.lines for s in loop.scan(wide, split, parser=keep_lines, block_bytes=20_000)]
    assert sum(counts) == 5000
    assert max(counts) <= 101


def test_reading_stays_a_few_blocks_ahead_and_stops_when_closed(tmp_path):
    (tmp_path / "a").write_bytes(NUMBERED)
    parsed = []
    blocks = start_scan(tmp_path, threads=2, block_bytes=100, work=parsed.append)
    next(blocks)
    blocks.close()
    assert 1 <= len(parsed) <= 4
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("ctrprep_")]


@pytest.mark.parametrize(
    "change", [lambda path: path.write_bytes(NUMBERED[:999]), lambda path: path.unlink()]
)
def test_a_file_that_changes_while_it_is_read_is_a_storage_error(tmp_path, change):
    (tmp_path / "a").write_bytes(NUMBERED)
    blocks = start_scan(tmp_path, block_bytes=50_000)
    next(blocks)
    change(tmp_path / "a")
    with pytest.raises(StorageError) as raised:
        list(blocks)
    assert raised.value.file == str(tmp_path / "a")
