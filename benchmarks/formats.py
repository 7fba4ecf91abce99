"""The pre-check on formats that a library reads, against that library's own cost and the check of Parquet."""

import json
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import pyarrow as pa

from benchmarks import check, criteo_data
from benchmarks.harness import Answer, Case

INPUT_TYPES = {"json": "JsonLinesInput", "orc": "OrcInput", "avro": "AvroInput", "parquet": "ParquetInput"}


def write(path: Path, tables: Iterable[pa.Table]) -> None:
    """In the format that the name ends in."""
    if path.suffix == ".json":
        with path.open("w") as file:
            file.writelines(json.dumps(row) + "\n" for table in tables for row in table.to_pylist())
    elif path.suffix == ".avro":
        import fastavro

        kinds = {
            **dict.fromkeys(("label", *criteo_data.NUMBERS), "long"),
            **dict.fromkeys(criteo_data.IDS, "string"),
        }
        fields = [{"name": name, "type": ["null", kind]} for name, kind in kinds.items()]
        with path.open("wb") as file:
            rows = (row for table in tables for row in table.to_pylist())
            fastavro.writer(file, {"type": "record", "name": "row", "fields": fields}, rows, "snappy")
    elif path.suffix == ".orc":
        import pyarrow.orc

        pyarrow.orc.write_table(pa.concat_tables(tables), path, compression="snappy")
    else:
        import pyarrow.parquet

        pyarrow.parquet.write_table(pa.concat_tables(tables), path)
    criteo_data.write_config(path.with_suffix(f"{path.suffix}.config"), INPUT_TYPES[path.suffix[1:]])


def generate(form: str, folder: Path, rows: int) -> None:
    for name, count in ((f"rows.{form}", rows), (f"half.{form}", rows // 2), ("rows.parquet", rows)):
        write(folder / name, criteo_data.tables(count))


def ours(form: str, folder: Path, threads: int) -> Callable[[], Callable[[], Answer]]:
    return check.ours(folder, threads, f"rows.{form}", f"rows.{form}.config")


def library_and_parquet(form: str, folder: Path, threads: int) -> Callable[[], Callable[[], Answer]]:
    """The library reads one and a half times the rows, and does nothing with them."""
    import fastavro
    import pyarrow.json
    import pyarrow.orc

    def read_avro(path: Path) -> None:
        with path.open("rb") as file:
            for _ in fastavro.reader(file):
                pass

    pa.set_cpu_count(threads)
    read = {"json": pyarrow.json.read_json, "orc": pyarrow.orc.read_table, "avro": read_avro}[form]
    check_parquet = ours("parquet", folder, threads)

    def work() -> Callable[[], Answer]:
        read(folder / f"rows.{form}")
        read(folder / f"half.{form}")
        return check_parquet()

    return work


CASES = [
    Case(
        f"check-{form}",
        rows,
        *(partial(step, form) for step in (generate, ours, library_and_parquet)),
        f"1.5 x {library}, and the check of Parquet",
    )
    for form, rows, library in (
        ("json", 200_000, "pyarrow"),
        ("orc", 600_000, "pyarrow"),
        ("avro", 100_000, "fastavro"),
    )
]
