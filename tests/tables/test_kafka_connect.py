"""The job in `configs/`, on files named and written as Kafka Connect's storage sinks do."""

import gzip
import json
import shutil
from pathlib import Path

import fastavro
import pyarrow.parquet as pq
import pytest

from tests.support.jobs import DAY, SCHEMA
from tests.tables.support import FIELDS, NEXT_DAY, clicks, expected, published

TYPES = {"click": "int", "user": "string", "price": "double", "logged": "double"}
AVRO = {
    "type": "record",
    "name": "ConnectDefault",
    "namespace": "io.confluent.connect.avro",
    "connect.name": "ConnectDefault",
    "fields": [{"name": name, "type": ["null", kind], "default": None} for name, kind in TYPES.items()],
}


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(rows, path)
    elif path.suffix == ".avro":
        with path.open("wb") as file:
            fastavro.writer(file, AVRO, rows.to_pylist(), codec="deflate")
    else:
        lines = "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows.to_pylist()).encode()
        path.write_bytes(gzip.compress(lines) if path.suffix == ".gz" else lines)


@pytest.mark.parametrize(
    ("ending", "input_type"),
    [
        ("json", "JsonLinesInput"),
        ("json.gz", "JsonLinesInput"),
        ("avro", "AvroInput"),
        ("snappy.parquet", "ParquetInput"),
    ],
)
def test_hourly_folders_run_as_they_are(job, run, ending, input_type):
    shutil.copy(Path(__file__).parents[2] / "configs" / "kafka_connect_job.yaml", job.path)
    (job.folder / "ads.config").write_text(
        SCHEMA.replace("data_config {", f"data_config {{ input_type: {input_type}")
    )
    for day in (DAY, NEXT_DAY):
        for part in range(4):
            folder = job.folder / f"topics/clicks/{day:year=%Y/month=%m/day=%d}/hour=0{part // 2}"
            write(
                folder / f"clicks+{part % 2}+{100 * part:010}.{ending}",
                clicks(day).select(FIELDS).slice(100 * part, 100),
            )
    assert [each["code"] for each in run(job)["findings"]] == ["no_history"]
    (job.folder / "prepared").rename(job.folder / "out")
    assert published(job) == expected(job, clicks())
