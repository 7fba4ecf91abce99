import gc
import gzip
import threading
import time
import tracemalloc
from itertools import count

import numpy as np
import pytest

from ctrprep import CTRReader, DataDesc, DataError, UsageError

# The rows of Paddle's own test of its reader: a label, and the slots 600x of five ids that count up from 0.
SVM_ROWS = "0 23456, 0 33344, 1 22222, 0 33334, 1 11111, 1 44455, 0 23445, 1 33555, 1 23445, 1 66333"


def write(path, text):
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


def svm(*files, batch_size=4, slots=("a",), **options):
    return CTRReader(DataDesc(batch_size, files, "plain", "svm", [], [], slots), **options)


def csv(*files, dense=(1,), sparse=(2,)):
    return CTRReader(DataDesc(3, files, "plain", "csv", dense, sparse, []))


def numbered(path, first, rows):
    return write(path, "".join(f"{row % 2} {row}:a\n" for row in range(first, first + rows)))


def plain(batch):
    return [(c.values.ravel().tolist(), None if c.lod is None else c.lod.tolist()) for c in batch]


def one_run(reader):
    reader.start()
    batches = list(iter(reader.read_next, []))
    assert reader.read_next() == []
    reader.shutdown()
    return batches


def workers():
    return [thread for thread in threading.enumerate() if thread.name == "ctrprep-reader"]


def test_svm_gives_paddles_batches_twice_over(tmp_path):
    ids = count()
    rows = [row.split() for row in SVM_ROWS.split(",")]
    text = "".join(
        f"{label} {''.join(f'{next(ids)}:600{slot} ' for slot in slots)}\n" for label, slots in rows
    )
    reader = CTRReader(DataDesc(3, [write(tmp_path / "a.gz", text)], "gzip", "svm", [], [], ["6002", "6003"]))
    for _ in range(2):
        batches = one_run(reader)
        assert list(map(plain, batches)) == [
            [([0, 0, 10, 11, 12, 13, 14], [0, 1, 2, 7]), ([1, 5, 6, 7, 0], [0, 1, 4, 5]), ([0, 0, 1], None)],
            [([0, 0, 0], [0, 1, 2, 3]), ([15, 16, 17, 18, 0, 0], [0, 4, 5, 6]), ([0, 1, 1], None)],
            [([30, 0, 40], [0, 1, 2, 3]), ([31, 35, 36, 41], [0, 1, 3, 4]), ([0, 1, 1], None)],
            [([0], [0, 1]), ([47, 48, 49], [0, 3]), ([1], None)],
        ]
        assert [column.values.shape for column in batches[0]] == [(7, 1), (5, 1), (3, 1)]
        assert [column.values.dtype for column in batches[0]] == [np.int64] * 3


def test_csv_gives_paddles_batches_twice_over(tmp_path):
    reader = csv(write(tmp_path / "a", "".join(f"{n} {n}.1,{n}.1 {n},{n},{n},{n}\n" for n in range(4))))
    dense = np.float32([0.1, 0.1, 1.1, 1.1, 2.1, 2.1, 3.1, 3.1]).tolist()
    for _ in range(2):
        batches = one_run(reader)
        assert list(map(plain, batches)) == [
            [([0, 1, 2], None), (dense[:6], None), ([0] * 4 + [1] * 4 + [2] * 4, [0, 4, 8, 12])],
            [([3], None), (dense[6:], None), ([3] * 4, [0, 4])],
        ]
        assert [column.values.shape for column in batches[0]] == [(3, 1), (3, 2), (12, 1)]
        assert [column.values.dtype for column in batches[0]] == [np.int64, np.float32, np.int64]


def test_labels_follow_paddles_rules(tmp_path):
    labels = ["5", "-1", "0.9", "1.5", "+1", "0", ".5"]
    path = write(tmp_path / "a", "".join(f"{label} 7\n" for label in labels))
    assert [label for batch in svm(path) for label in batch[-1].values[:, 0]] == [1, 0, 0, 1, 1, 0, 0]
    assert [label for batch in csv(path, sparse=()) for label in batch[0].values[:, 0]] == [
        5,
        -1,
        0,
        1,
        1,
        0,
        0,
    ]


def test_svm_skips_what_paddle_skips_and_loses_nothing_else(tmp_path):
    path = write(tmp_path / "a", f"\n1\t{2**64 - 1}:1  bare 2:01 3:1:4 x:other {2**63}:1\r\n\n0 5:label")
    (batch,) = svm(path, slots=["1", "label", 1])
    ids = ([-1, -(2**63), 0], [0, 2, 3])
    assert plain(batch) == [ids, ([0, 5], [0, 1, 2]), ids, ([1, 0], None)]


def test_csv_takes_the_listed_fields_in_the_listed_order(tmp_path):
    files = write(tmp_path / "empty", "\n"), write(tmp_path / "a", "\n1 7,8 text 0.5 9 more\n0 1,2 x 2 3,4\n")
    (batch,) = csv(*files, dense=[3, 1], sparse=[4, 1])
    assert [values for values, _ in plain(batch)] == [[1, 0], [0.5, 2], [7, 8, 1, 2], [9, 3, 4], [7, 8, 1, 2]]


@pytest.mark.parametrize(
    ("threads", "sizes"), [(1, [4] * 5), (2, [2, 2, 4, 4, 4, 4]), (9, [2, 2, 4, 4, 4, 4])]
)
def test_each_thread_makes_its_own_batches(tmp_path, threads, sizes):
    reader = svm(numbered(tmp_path / "a", 0, 10), numbered(tmp_path / "b", 10, 10), threads=threads)
    assert sorted(len(batch[-1].values) for batch in reader) == sizes


def test_every_row_arrives_once(tmp_path):
    files = [numbered(tmp_path / f"{n}{'.gz' * (n % 2)}", 500 * n, 500) for n in range(7)]
    reader = svm(*files, write(tmp_path / "empty", ""), batch_size=37, threads=3, capacity=2)
    for _ in range(2):
        ids, labels = (
            np.concatenate([column.values for column in columns]) for columns in zip(*reader, strict=True)
        )
        assert sorted(ids[:, 0]) == list(range(3500))
        assert (labels == ids % 2).all()


def test_life_cycle(tmp_path):
    reader = svm(numbered(tmp_path / "a", 0, 10))
    reader.shutdown()
    reader.start()
    with pytest.raises(UsageError, match="started already"):
        reader.start()
    assert plain(next(reader))[0][0] == [0, 1, 2, 3]
    assert len(list(reader)) == 2
    reader.shutdown()
    reader.shutdown()
    assert reader.read_next() == []
    with reader:
        assert plain(reader.read_next())[0][0] == [0, 1, 2, 3]
    assert not workers()


def test_threads_end_when_the_rest_is_not_wanted(tmp_path):
    files = [numbered(tmp_path / name, 0, 1000) for name in "ab"]
    reader = svm(*files, threads=2, capacity=1)
    reader.start()
    reader.read_next()
    reader.shutdown()
    assert not workers()

    for _ in reader:
        break
    assert not workers()

    reader.start()
    abandoned = workers()
    del reader
    gc.collect()
    for thread in abandoned:
        thread.join(30)
    assert len(abandoned) == 2 and not workers()


def test_a_slow_consumer_does_not_make_memory_grow(tmp_path, monkeypatch):
    monkeypatch.setattr("ctrprep.scan.loop.BLOCK_BYTES", 2**21)  # so that four copies fill the queue
    path = write(tmp_path / "a", ("1" + " 7:a" * 250 + "\n") * 2000)

    def peak(copies):
        tracemalloc.start()
        try:
            with svm(*[path] * copies, batch_size=500, capacity=2) as reader:
                reader.start()
                time.sleep(0.5)
                assert sum(len(batch[-1].values) for batch in reader) == 2000 * copies
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(24) < 1.3 * peak(4)


@pytest.mark.parametrize(
    ("make", "good", "bad", "words"),
    [
        (svm, "1 1:a", "1 12x:a", "12x"),
        (svm, "1 1:a", f"1 {2**64}:a", "outside 0 to"),
        (svm, "1 1:a", "x 1:a", "label"),
        (csv, "1 1,2 3", "x 1,2 3", "label"),
        (csv, "1 1,2 3", "1 1 3", "as in the first row"),
        (csv, "1 1,2 3", "1 1,2,3 3", "as in the first row"),
        (csv, "1 1,2 3", "1 1,2", "line ends"),
    ],
)
def test_a_workers_error_reaches_the_caller(tmp_path, make, good, bad, words):
    reader = make(write(tmp_path / "a", f"{good}\n"), write(tmp_path / "b.gz", f"{good}\n\n{bad}\n{good}\n"))
    with reader:
        for _ in range(2):
            with pytest.raises(DataError, match=words) as raised:
                list(iter(reader.read_next, []))
    assert (raised.value.file, raised.value.line) == (str(tmp_path / "b.gz"), 3)


def test_a_cut_off_gzip_is_an_error_that_stops_all_threads(tmp_path):
    cut = numbered(tmp_path / "a.gz", 0, 1000)
    cut.write_bytes(cut.read_bytes()[:-9])
    with pytest.raises(DataError, match=r"a\.gz"):
        list(svm(cut, numbered(tmp_path / "b", 0, 1000), threads=2, capacity=1))
    assert not workers()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"batch_size": 0}, "batch_size"),
        ({"threads": 0}, "threads"),
        ({"capacity": 1.5}, "capacity"),
        ({"file_type": "gz"}, "gzip"),
        ({"file_format": "libsvm"}, "svm or csv"),
        ({"file_names": []}, "at least one"),
        ({"file_names": "a"}, "list"),
        ({"sparse_slot_ids": "6002"}, "list"),
        ({"dense_slot_index": [-1]}, "position"),
    ],
)
def test_senseless_arguments_are_refused(tmp_path, change, words):
    desc = {
        "batch_size": 1,
        "file_names": [write(tmp_path / "a", "")],
        "file_type": "plain",
        "file_format": "svm",
    }
    desc |= change
    options = {name: desc.pop(name) for name in ("threads", "capacity") if name in desc}
    with pytest.raises(UsageError, match=words):
        CTRReader(DataDesc(**desc), **options)


@pytest.mark.parametrize("name", ["absent", "."])
def test_files_must_be_readable_when_the_reader_is_built(tmp_path, name):
    with pytest.raises(DataError, match="readable file"):
        svm(tmp_path / name)
