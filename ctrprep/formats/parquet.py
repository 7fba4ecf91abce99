"""EasyRec's Parquet inputs: columns by name, as scalars or lists. A large file splits between row groups."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from ctrprep.columns.arrow_cells import has_short_entries, is_coded
from ctrprep.columns.faults import Effect, Rule
from ctrprep.formats.arrow import (
    LEAST_HOLE,
    QUICK_STEPS,
    READ_BYTES,
    ArrowFormat,
    quick_until_damage,
    raise_unless_damage,
)
from ctrprep.formats.arrow_values import holds_lists
from ctrprep.formats.parquet_pages import safe_rows, start_of
from ctrprep.formats.reading.chunks import ChunkMaker
from ctrprep.formats.reading.compression import TOO_LARGE, BrokenStream, most_unpacked
from ctrprep.formats.reading.expansion import VALUE_BYTES
from ctrprep.formats.reading.fetched import Fetched
from ctrprep.formats.reading.holes import ZEROED
from ctrprep.fs import is_url

_ROWS_PER_READ = 8192
_FEWEST_CODED_ROWS = 4096  # in a row group; fewer do not repay the work for each dictionary
_LONGEST_CODED = 128  # bytes
_MOST_ROWS_PER_GROUP = 2**32  # a damaged footer may claim any number
_COLUMN_BUFFER_BYTES = 256 * 1024
_SMALL_DICTIONARY = 512 * 1024

NOT_PARQUET = Rule(
    "not_parquet",
    Effect.BLOCK,
    "The file does not start like a Parquet file.",
    "Check that input_type matches the data. If the file was compressed as a whole, unpack it.",
)
BAD_FOOTER = Rule(
    "parquet_cut_off",
    Effect.BLOCK,
    "The Parquet file has no readable footer, so it is cut off or damaged.",
    "It is still being written, or its writer or a copy was interrupted. Have it delivered again.",
)
BAD_ROW_GROUP = Rule(
    "parquet_corrupt",
    Effect.BLOCK,
    "A row group of the Parquet file cannot be read from this row on.",
    "Have the file delivered again.",
)


class Parquet(ArrowFormat):
    @staticmethod
    def schema_of(stored: IO[bytes]) -> Any:
        return pq.ParquetFile(stored).schema_arrow

    def batches(self, stored: IO[bytes], maker: ChunkMaker, holes: list[int]) -> Iterator[tuple[Any, int]]:
        return parquet_batches(
            stored, maker, lambda schema: self.columns_in(schema, maker), holes, quickly=True
        )


def open_parquet(source: Any, *, pre_buffer: bool = False, **options: Any) -> Any:
    """Arrow's reader of a file. It verifies the checksums of pages, and holds only some of them at a time."""
    options |= {"buffer_size": _COLUMN_BUFFER_BYTES, "page_checksum_verification": True}
    return pq.ParquetFile(source, pre_buffer=pre_buffer, **options)


def parquet_batches(
    stored: IO[bytes],
    maker: ChunkMaker,
    columns_in: Callable[[Any], list[str] | None],
    holes: Sequence[int] = (),
    most_rows: int = _ROWS_PER_READ,
    *,
    quickly: bool = False,
) -> Iterator[tuple[Any, int]]:
    """The record batches of the maker's range, each with about where it ends. Faults go to the maker.

    `columns_in` chooses from the file's schema. With None, nothing is read.
    `quickly` gives larger batches, in which short strings may be coded.
    """
    # Reading a row group jumps about, so a remote one is fetched first.
    source: Any = Fetched(stored) if is_url(maker.file_range.file.path) else stored
    try:
        file = open_parquet(source)
        columns = columns_in(file.schema_arrow) if file.metadata.num_rows else None
        if holes and _are_in_packed_pages(holes, file.metadata):
            maker.fault_of_file(ZEROED)
        tops = (path[0] for path in file.reader.column_paths)
        leaves = {n: file.schema.column(n) for n, top in enumerate(tops) if top in (columns or ())}
    except Exception as error:
        raise_unless_damage(error)
        stored.seek(0)
        if maker.file_range.start == 0:
            maker.fault_of_file(BAD_FOOTER if stored.read(4) == b"PAR1" else NOT_PARQUET)
        return
    if columns is None:
        return
    if file.metadata.num_rows * len(leaves) * VALUE_BYTES > most_unpacked(maker.file_range.file.size):
        maker.fault_of_file(TOO_LARGE)
        return
    coded, has_categories = None, any(_decoded(field) != field for field in file.schema_arrow)
    for index, start, end in _own_row_groups(file.metadata, maker):
        group = file.metadata.row_group(index)
        unread = rows = group.num_rows
        try:
            if source is not stored:
                source.fetch(
                    (start_of(each), each.total_compressed_size) for each in map(group.column, leaves)
                )
            step = min(max(rows * READ_BYTES // max(group.total_byte_size, 1), 1), most_rows)
            safe = safe_rows(source, group, leaves, step * QUICK_STEPS)
            batches = _plain_batches(file, index, [*leaves], step := min(step, safe), has_categories)
            if quickly and rows >= _FEWEST_CODED_ROWS:
                coded = coded or open_parquet(
                    source, metadata=file.metadata, read_dictionary=_repetitive(group, leaves)
                )
                batches = quick_until_damage(
                    _coded_batches(coded, index, [*leaves], safe - safe % step), batches
                )
            for batch in batches:
                unread -= len(batch)
                yield batch, end - (end - start) * unread // rows
        except BrokenStream as broken:
            maker.fault_here(broken.rule)
            return
        except Exception as error:
            raise_unless_damage(error)
            unread = unread or 1
        if unread:
            maker.fault_here(BAD_ROW_GROUP)
            maker.skip_lines(min(max(unread, 0), _MOST_ROWS_PER_GROUP))


def _plain_batches(
    file: Any, group: int, leaves: list[int], step: int, has_categories: bool
) -> Iterator[Any]:
    for batch in file.reader.iter_batches(step, [group], leaves, use_threads=False):
        yield batch.cast(pa.schema(map(_decoded, batch.schema))) if has_categories else batch


def _repetitive(group: Any, leaves: Mapping[int, Any]) -> list[int]:
    """The columns of single strings that are stored as codes: a string itself takes four bytes or more."""
    return [
        index
        for index, leaf in leaves.items()
        if leaf.physical_type == "BYTE_ARRAY" and leaf.path == leaf.name
        if group.column(index).total_uncompressed_size < 3 * group.num_rows
    ]


def _coded_batches(file: Any, group: int, leaves: list[int], step: int) -> Iterator[Any]:
    """Batches in which short strings stay coded, since spelling them out takes most of Arrow's time."""
    for batch in file.reader.iter_batches(step, [group], leaves, use_threads=False):
        for place, field in enumerate(batch.schema):
            if is_coded(field.type) and has_short_entries(batch.column(place), _LONGEST_CODED):
                continue
            if (plain := _decoded(field)) is not field:
                batch = batch.set_column(place, plain, batch.column(place).cast(plain.type))
        yield batch


def _decoded(field: Any) -> Any:
    """The field with plain values in place of dictionaries, which hide how large the rows are."""
    kind = field.type
    if pa.types.is_dictionary(kind):
        return field.with_type(kind.value_type)
    if pa.types.is_struct(kind) and (members := [*map(_decoded, kind)]) != [*kind]:
        return field.with_type(pa.struct(members))
    if holds_lists(kind) and (item := _decoded(kind.value_field)) != kind.value_field:
        return field.with_type(pa.list_(item))
    return field


def _are_in_packed_pages(holes: Sequence[int], metadata: Any) -> bool:
    """Whether a run of zeros lies in a page whose codec or dictionary would have packed real zeros."""
    for index in range(metadata.num_row_groups):
        for chunk in map(metadata.row_group(index).column, range(metadata.num_columns)):
            start = start_of(chunk)
            # A writer whose dictionary grows large goes on without it.
            is_packed = (
                chunk.compression != "UNCOMPRESSED" or 0 < chunk.data_page_offset - start < _SMALL_DICTIONARY
            )
            if is_packed and bisect_left(holes, start) < bisect_right(
                holes, start + chunk.total_compressed_size - LEAST_HOLE
            ):
                return True
    return False


def _own_row_groups(metadata: Any, maker: ChunkMaker) -> Iterator[tuple[int, int, int]]:
    """The range's row groups, and where each starts and ends, if rows are spread evenly over the file."""
    file_range = maker.file_range
    counts = [max(metadata.row_group(index).num_rows, 0) for index in range(metadata.num_row_groups)]
    total, before = sum(counts), 0
    for index, rows in enumerate(counts):
        if rows and file_range.start <= (start := file_range.file.size * before // total) < file_range.end:
            yield index, start, file_range.file.size * (before + rows) // total
        before += rows
