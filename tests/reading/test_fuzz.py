"""No bytes crash or hang a reader."""

import gzip
import random

import pyarrow as pa
import pytest

from ctrprep.columns.text import Text
from ctrprep.formats.tfrecord.examples import BYTES, INT64, ExampleParser
from tests.support.formats import (
    LAYOUTS,
    example,
    make_rows,
    schema_of,
    sequence_example,
    write_records,
    write_rows,
)
from tests.support.fuzzing import ROUNDS, mutated
from tests.support.scanning import scan_files

ROWS = make_rows(8)


def assert_consistent(schema, path, chance):
    scan = scan_files(schema, path)
    assert len(scan.rows) + len(scan.rejected) == scan.row_counts[path.name]
    assert {line for _, line, _ in scan.rejected} <= {line for line, _, _ in scan.located}
    sizes = {"block_bytes": chance.randrange(200, 1500), "split_bytes": chance.randrange(300, 3000)}
    assert scan_files(schema, path, threads=2, **sizes) == scan


@pytest.mark.parametrize("file_format", LAYOUTS)
def test_damaged_files(tmp_path, file_format):
    chance = random.Random(file_format)
    path = write_rows(tmp_path / "rows", file_format, ROWS)
    whole = path.read_bytes()
    packed = [gzip.compress(whole, mtime=0), pa.compress(whole, "zstd", asbytes=True)]
    for _ in range(ROUNDS):
        path.write_bytes(mutated(chance.choice([whole] * 4 + packed), chance))
        assert_consistent(schema_of(file_format), path, chance)


@pytest.mark.parametrize("file_format", ["tfrecord", "batch_tfrecord"])
def test_damaged_records_with_sound_checksums(tmp_path, file_format):
    chance = random.Random(file_format)
    batched = sequence_example({name: [row[name] for row in ROWS[:3]] for name in ROWS[0]})
    records = [batched] if file_format == "batch_tfrecord" else list(map(example, ROWS))
    for _ in range(ROUNDS):
        path = write_records(tmp_path / "rows", (mutated(chance.choice(records), chance) for _ in range(8)))
        assert_consistent(schema_of(file_format), path, chance)


def test_an_example_that_is_taken_as_sound_reads_as_protobuf_reads_it():
    import tensorflow as tf
    from google.protobuf.message import DecodeError

    chance = random.Random(0)
    whole = example({"i": [1, -2, 300], "s": ["ab", ""], "f": [0.5]})
    records = [mutated(whole, chance) for _ in range(50 * ROUNDS)]
    parsed = ExampleParser("is").parse(Text.from_strings(records))
    integers, strings = parsed.features["i"][INT64], parsed.features["s"][BYTES]
    all_strings, compared = strings.values.to_list(), 0
    for index, record in enumerate(records):
        try:
            expected = tf.train.Example.FromString(record).features.feature
        except DecodeError:
            continue
        if not parsed.malformed[index] and len(expected) == 3:
            found = integers.values[integers.lod[index] : integers.lod[index + 1]]
            assert found.tolist() == expected["i"].int64_list.value
            assert all_strings[strings.lod[index] : strings.lod[index + 1]] == expected["s"].bytes_list.value
            compared += 1
    assert compared > ROUNDS


def test_a_rejected_float_is_spelled_the_same_beside_a_value_of_another_kind(tmp_path):
    records = [example({**ROWS[0], "weight": weight}) for weight in (-0.1, "2")]
    alone, together = (
        scan_files(schema_of("tfrecord"), write_records(tmp_path / "rows", records[:count])).rejected
        for count in (1, 2)
    )
    assert alone == together
    assert alone[0][2].endswith(b"\t-0.1")
