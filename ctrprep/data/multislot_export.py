"""Prepared data as MultiSlot text, for trainers built on Paddle's `InMemoryDataset` or `QueueDataset`."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ctrprep.data.arrow_arrays import empty_record_batch, to_arrow
from ctrprep.data.batch import Batch, Column
from ctrprep.data.prepared_batches import iter_batches
from ctrprep.data.prepared_columns import batch_of
from ctrprep.data.prepared_files import open_prepared
from ctrprep.errors import UsageError, suggest
from ctrprep.storage import join, list_names, make_folder, open_file, remove, storage_errors, write_atomically

FORMAT_VERSION = 1
_DESCRIPTION = "_slots.json"
_ROWS_PER_STEP = 4096


@dataclass(frozen=True)
class ExportedSlot:
    name: str
    dtype: str  # int64 or float32, as `paddle.static.data` takes it
    dim: int | None  # None where the number of values varies: `lod_level=1`


@dataclass(frozen=True)
class MultiSlotExport:
    files: tuple[str, ...]
    slots: tuple[ExportedSlot, ...]  # in the order of each line
    rows: int


def export_multislot(
    files: Sequence[str], folder: str, *, columns: Sequence[str] | None = None, id_offset: int = 0
) -> MultiSlotExport:
    """Write a text file for each prepared file, and last their description, into a new or empty folder.

    `columns` chooses and orders the slots; by default they are all numeric columns. MultiSlot has no empty
    slot, so a row without ids gets id 0. An `id_offset` of 1 keeps real ids apart from it.
    """
    if list_names(folder):
        raise UsageError("The folder is not empty.", hint="Export to a new or empty folder.", file=folder)
    empty = _empty_batch(files)
    names = _chosen(empty, columns)
    slots = tuple(_description(name, column) for name, column in _slots(empty, names, id_offset))
    texts = [f"part-{number:05}.txt" for number in range(len(files))]
    paths = tuple(join(folder, text) for text in texts)
    with storage_errors(folder):
        make_folder(folder)
        try:
            rows = sum(_export(file, path, names, id_offset) for file, path in zip(files, paths, strict=True))
        except BaseException:
            for path in paths:
                remove(path)
            raise
        document = {"format_version": FORMAT_VERSION, **asdict(MultiSlotExport(tuple(texts), slots, rows))}
        write_atomically(join(folder, _DESCRIPTION), json.dumps(document, indent=1).encode())
    return MultiSlotExport(paths, slots, rows)


def _empty_batch(files: Sequence[str]) -> Batch:
    if not files:
        raise UsageError("There are no prepared files to export.")
    with open_prepared(files[0]) as prepared:
        return batch_of(empty_record_batch(prepared.schema)).widened()


def _chosen(batch: Batch, columns: Sequence[str] | None) -> list[str]:
    numeric = [name for name in batch if batch[name].values.dtype.kind in "bif"]
    if columns is None:
        return numeric
    if isinstance(columns, str) or not columns:
        raise UsageError("`columns` must be a list of at least one name.")
    for name in columns:
        if name not in numeric:
            raise UsageError(f"There is no numeric column {name!r}.", hint=suggest(name, numeric))
    return list(columns)


def _slots(batch: Batch, names: list[str], id_offset: int) -> Iterator[tuple[str, Column]]:
    """MultiSlot has one level and no weights, so step sizes and weights become slots of their own."""
    for name in names:
        column = batch[name]
        values, lod = column.values, column.lod
        if lod is not None and values.dtype.kind == "i":
            values = values + id_offset
        if lod is not None and column.inner_lod is not None:
            lod = column.inner_lod[lod]
        yield name, Column(values, lod)
        if column.weights is not None:
            yield f"{name}.weights", Column(column.weights, lod)
        if column.inner_lod is not None:
            yield f"{name}.step_sizes", Column(np.diff(column.inner_lod), column.lod)


def _description(name: str, column: Column) -> ExportedSlot:
    dtype = "float32" if column.values.dtype.kind == "f" else "int64"
    return ExportedSlot(name, dtype, column.values.shape[1] if column.lod is None else None)


def _export(file: str, path: str, names: list[str], id_offset: int) -> int:
    rows = 0
    with open_file(path, "wb") as sink:
        for batch in iter_batches([file], _ROWS_PER_STEP):
            fields = [
                field for _, column in _slots(batch, names, id_offset) for field in _count_and_values(column)
            ]
            lines = pc.binary_join_element_wise(*fields, _text(" "))
            sink.write(_joined(lines, np.array([0, len(lines)]), "\n")[0].as_buffer())
            sink.write(b"\n")
            rows += len(batch)
    return rows


def _count_and_values(column: Column) -> tuple[Any, Any]:
    """Two texts a row. Floats get the fewest digits that read back as the same float32."""
    width = int(np.prod(column.values.shape[1:]))
    lod = width * (np.arange(column.rows + 1) if column.lod is None else column.lod)
    is_float = column.values.dtype.kind == "f"
    values = column.values.astype(np.float32 if is_float else np.uint64).ravel()
    is_empty = lod[1:] == lod[:-1]
    if is_empty.any():
        values = np.insert(values, lod[:-1][is_empty], 0)
        lod = lod + np.concatenate([[0], np.cumsum(is_empty)])
    texts = to_arrow(values).cast(pa.large_string())
    if len(texts) == column.rows:
        return _text("1"), texts
    return to_arrow(np.diff(lod)).cast(pa.large_string()), _joined(texts, lod, " ")


def _joined(texts: Any, lod: np.ndarray, separator: str) -> Any:
    return pc.binary_join(pa.LargeListArray.from_arrays(to_arrow(lod), texts), _text(separator))


def _text(text: str) -> Any:
    return pa.scalar(text, pa.large_string())
