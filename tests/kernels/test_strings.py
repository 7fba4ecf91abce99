"""Operations on columns of strings, against TensorFlow's own ops."""

import random

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

from ctrprep.columns import strings
from ctrprep.columns.cells import Cells
from ctrprep.columns.text import PADDING, Text, offsets_of
from tests.support.text_blocks import feature, parse, rows_of, schema_of


def random_strings(seed, alphabet, longest, count=500):
    pick = random.Random(seed)
    return [bytes(pick.choices(alphabet, k=pick.randint(0, longest))) for _ in range(count)]


@pytest.mark.parametrize("buckets", [1, 2, 1000, 2**31 + 11, 2**62 + 1, 2**63 - 1])
def test_hashes_equal_tensorflows_at_every_length_to_300(buckets):
    pick = random.Random(buckets)
    words = [pick.randbytes(size) for size in [*range(301), 4096, 5000] for _ in range(4)]
    expected = tf.strings.to_hash_bucket_fast(words, buckets).numpy()
    np.testing.assert_array_equal(strings.hash_strings(Text.from_strings(words), buckets), expected)


@pytest.mark.parametrize("sizes", [[8], [0, 8], [13, 0], [16], [7], [17], [8, 9], [0], range(70)])
def test_cells_of_one_width_or_many_hash_as_in_tensorflow(sizes):
    pick = random.Random(0)
    words = ["".join(pick.choices("0123456789abcdef", k=pick.choice(sizes))) for _ in range(1100)]
    schema = schema_of(["a"], feature("ID", hash_buckets=999_983))
    ids = rows_of(parse(schema, "".join(f"1,{word}\n" for word in words)).batch["f"])
    expected = tf.strings.to_hash_bucket_fast(words, 999_983).numpy().tolist()
    assert ids == [[hashed] if word else [] for word, hashed in zip(words, expected, strict=True)]


def assert_same_pieces(ours, theirs, rows):
    pieces, lod = ours
    assert pieces.to_list() == theirs.values.numpy().tolist()
    np.testing.assert_array_equal(lod, offsets_of(np.bincount(theirs.indices[:, 0], minlength=rows)))


@pytest.mark.parametrize("separator", [b"|", b"|;", b"||", b"a|a", b""])
def test_splits_equal_tensorflows(separator):
    words = random_strings(1, b"aab||; ", 150) + random_strings(2, b"a|", 3)
    text = Text.from_strings(words)
    for skip_empty in (True, False):
        theirs = tf.raw_ops.StringSplit(input=words, delimiter=separator, skip_empty=skip_empty)
        assert_same_pieces(strings.split_any(text, separator, skip_empty), theirs, len(words))
    theirs = tf.raw_ops.StringSplitV2(input=words, sep=separator)
    assert_same_pieces(strings.split_on(text, separator), theirs, len(words))


@pytest.mark.parametrize("precision", [-1, 0, 1, 2, 7, 17, 25])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_are_written_as_tensorflow_writes_them(dtype, precision):
    generator = np.random.default_rng(0)
    spread = generator.normal(size=500) * 10 ** generator.uniform(-12, 18, 500)
    numbers = np.concatenate(
        [spread, np.arange(-400, 400) / 16, np.arange(3000) / 1000, [-0.0, np.inf]]
    ).astype(dtype)
    expected = tf.strings.as_string(numbers, precision=precision).numpy().tolist()
    assert strings.format_numbers(numbers, precision).to_list() == expected


def test_integers_are_written_in_decimal():
    for numbers in (
        np.array([0, -1, 10, -(2**63), 2**63 - 1]),
        np.array([2**64 - 1], np.uint64),
        np.int8([-128]),
    ):
        assert strings.format_numbers(numbers).to_list() == [b"%d" % number for number in numbers.tolist()]


def test_cross_equals_tensorflows():
    columns = [tf.strings.split(random_strings(seed, b"abc ", 8, 60)) for seed in range(3)]
    ids, lod = strings.cross(
        [(strings.fingerprints(Text.from_strings(c.values.numpy())), c.row_splits.numpy()) for c in columns],
        1000,
    )
    theirs = tf.sparse.cross_hashed([column.to_sparse() for column in columns], 1000)
    np.testing.assert_array_equal(ids, theirs.values)
    np.testing.assert_array_equal(np.repeat(np.arange(60), np.diff(lod)), theirs.indices[:, 0])


def test_joining_undoes_splitting():
    words = random_strings(3, b"ab|", 12)
    text = Text.from_strings(words)
    assert strings.join_pieces(*strings.split_on(text, b"|a"), b"|a").to_list() == words
    assert strings.join([text, text], b"--").to_list() == [word + b"--" + word for word in words]


def test_vocabulary_gives_the_first_position_of_each_word():
    known, asked = random_strings(4, b"abc", 6), random_strings(5, b"abcd", 6)
    positions = strings.Vocabulary(known).lookup(Text.from_strings(asked))
    assert positions.tolist() == [known.index(word) if word in known else -1 for word in asked]
    assert strings.Vocabulary([]).lookup(Text.from_strings(["a"])).tolist() == [-1]


@pytest.mark.parametrize(
    "arrange",
    [
        lambda array: array,
        lambda array: array.cast(pa.large_string()),
        lambda array: array.cast(pa.string_view()),
        lambda array: array.dictionary_encode(),
        lambda array: pa.chunked_array([array[:1], array[1:]]),
    ],
)
def test_text_goes_to_and_from_arrow(arrange):
    array = arrange(pa.array(["skipped", "中", None, "", "bc"]))
    assert Text.from_arrow(array[1:]).to_arrow().to_pylist() == ["中".encode(), b"", b"", b"bc"]
    assert Text.from_arrow(array[:0]).to_list() == []


def test_packing_keeps_strings_of_every_length_and_nothing_of_their_neighbours():
    words = [bytes([65 + size % 26]) * size for size in range(40)]
    order = random.Random(0).sample(range(40), 40)
    for rows in ([], [0], [1], order):
        data, offsets = Text.from_strings(words).take(np.array(rows, int)).packed()
        assert data.tobytes() == b"".join(words[row] for row in rows) + bytes(PADDING)
        assert np.diff(offsets).tolist() == rows


@pytest.mark.parametrize("columns", [[], [1], [2, 0]])
@pytest.mark.parametrize(("rows", "longest"), [(0, 0), (3, 0), (1, 500), (1500, 12), (1500, 150)])
def test_a_table_of_cells_is_packed_column_by_column(columns, rows, longest):
    words = random_strings(rows, range(256), longest, 3 * (rows + 2))
    text = Text.from_strings(words)
    cells = Cells(text.data, text.starts.reshape(-1, 3).T.copy(), text.ends.reshape(-1, 3).T.copy(), rows)
    arrays = cells.to_arrow(np.array(columns, np.int64))
    assert [array.to_pylist() for array in arrays] == [words[column::3][:rows] for column in columns]
