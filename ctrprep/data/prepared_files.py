"""Opens a prepared file, of either format, as a list of chunks: record batches or row groups."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ctrprep.data.prepared_columns import FORMAT_VERSION, ROW_COUNTS_KEY, VERSION_KEY
from ctrprep.errors import DataError, require_known_version
from ctrprep.storage import is_url, open_file, storage_errors


@dataclass(frozen=True)
class PreparedFile:
    schema: Any
    row_counts: Callable[[], list[int]]  # of each chunk
    read_chunk: Callable[[int], Any]  # as a table, which stays valid after the file is closed


@contextmanager
def open_prepared(path: str) -> Iterator[PreparedFile]:
    with storage_errors(path), _open(path) as source:
        try:
            is_parquet = source.read(4) == b"PAR1"
            yield _open_parquet(source, path) if is_parquet else _open_arrow(source, path)
        except (pa.ArrowInvalid, KeyError) as error:
            raise DataError(
                f"This is not a whole file of prepared data ({error}).", hint="Prepare it again.", file=path
            ) from error


def _open(path: str) -> Any:
    if not is_url(path):
        return pa.memory_map(path)
    return open_file(path, cache_type="none")


def _open_arrow(source: Any, path: str) -> PreparedFile:
    reader = pa.ipc.open_file(source)
    _require_ours(reader.schema, path)

    def row_counts() -> list[int]:
        _, metadata = reader.get_batch_with_custom_metadata(reader.num_record_batches - 1)
        return list(json.loads(dict(metadata or {})[ROW_COUNTS_KEY]))

    def read_chunk(index: int) -> Any:
        batch = reader.get_batch(index)
        batch.validate(full=True)  # damaged offsets would crash the trainer
        return pa.Table.from_batches([batch])

    return PreparedFile(reader.schema, row_counts, read_chunk)


def _open_parquet(source: Any, path: str) -> PreparedFile:
    import pyarrow.parquet as pq

    reader = pq.ParquetFile(source, pre_buffer=is_url(path), page_checksum_verification=True)
    _require_ours(reader.schema_arrow, path)
    return PreparedFile(
        reader.schema_arrow,
        lambda: [reader.metadata.row_group(index).num_rows for index in range(reader.num_row_groups)],
        lambda index: reader.read_row_group(index, use_threads=False),
    )


def _require_ours(schema: Any, path: str) -> None:
    version = (schema.metadata or {}).get(VERSION_KEY, b"").decode(errors="replace")
    if not version.isdecimal():
        raise DataError(
            "This file was not prepared by ctrprep.", hint="Use read_batches for raw files.", file=path
        )
    require_known_version(int(version), FORMAT_VERSION, path)
