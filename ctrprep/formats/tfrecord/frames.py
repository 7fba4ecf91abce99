"""Cuts TFRecord files into whole records. Each is a length, its checksum, the content and its checksum."""

from collections.abc import Generator, Iterator
from typing import IO

import numpy as np

from ctrprep.columns.faults import Effect, Rule
from ctrprep.columns.kernels.vectors import Bytes, load_word, signed
from ctrprep.columns.text import Positions, Text
from ctrprep.formats.reading.chunks import Chunk, ChunkMaker
from ctrprep.formats.reading.compression import Compression, compression_of, has_zlib_header
from ctrprep.formats.reading.content import ContentReader
from ctrprep.formats.reading.files import open_unchanged
from ctrprep.formats.reading.signatures import foreign_file
from ctrprep.formats.tfrecord.crc32c import checksum_follows
from ctrprep.jit import kernel

MAX_RECORD_BYTES = 64 * 2**20
_LENGTH_BYTES, _CHECKSUM_BYTES = 8, 4
_HEADER_BYTES = _LENGTH_BYTES + _CHECKSUM_BYTES
_FRAME_BYTES = _HEADER_BYTES + _CHECKSUM_BYTES
_HEAD_BYTES = 512
_BAD_LENGTH, _BAD_CONTENT, _TOO_LONG = -1, -2, -3

NOT_TFRECORD = Rule(
    "not_tfrecord",
    Effect.BLOCK,
    "The file does not start like a TFRecord file.",
    "Check that input_type matches the data, and that the path names only data files.",
)
BAD_CHECKSUM = Rule(
    "record_checksum",
    Effect.BLOCK,
    "A record fails its checksum, so the file is damaged; it was not read from there on.",
    "Have the file delivered again.",
)
CUT_OFF = Rule(
    "record_cut_off",
    Effect.BLOCK,
    "The file ends in the middle of a record, so rows are missing.",
    "It is still being written, or its writer or a copy was interrupted. Have it delivered again.",
)
TOO_LONG = Rule(
    "record_too_long",
    Effect.BLOCK,
    f"A record is larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB.",
    "Write fewer rows to a record.",
)


def cut_records(maker: ChunkMaker, block_bytes: int) -> Generator[Chunk]:
    """Parts whose payload is a `Text` of records that have passed their checksums."""
    file = maker.file_range.file
    with open_unchanged(file) as stored:
        reader = ContentReader(file, stored, compression := compression_of_records(stored))
        if compression and compression not in (Compression.GZIP, Compression.ZLIB):
            maker.only_ours(f"The file is packed with {compression.value}")
        yield from _chunks(reader, maker, block_bytes)


def compression_of_records(stored: IO[bytes]) -> Compression | None:
    head = stored.read(_HEADER_BYTES)
    # The length of a first record can look like any magic number, but its checksum settles the matter.
    if len(head) == _HEADER_BYTES and _walk(np.frombuffer(head, np.uint8).copy(), len(head), 1)[2] > 0:
        return None
    return compression_of(stored) or (Compression.ZLIB if has_zlib_header(head) else None)


def _chunks(reader: ContentReader, maker: ChunkMaker, block_bytes: int) -> Iterator[Chunk]:
    needed, most_records = _HEADER_BYTES, max(block_bytes // maker.least_line_bytes, 1)
    while True:
        reader.fill(max(needed, block_bytes))
        starts, ends, needed = _walk(reader.data, reader.size, most_records)
        if len(starts):
            size, offset = int(ends[-1]) + _CHECKSUM_BYTES, reader.offset
            data = reader.take(size)
            maker.add_to_digest(data, size, offset)
            yield maker.chunk(
                Text(data, starts, ends), size=size, lines=len(starts), position=reader.stored_position
            )
        elif needed < 0 or reader.at_end:
            if rule := _why_stopped(reader, needed):
                maker.fault_here(rule)
            return


def _why_stopped(reader: ContentReader, status: int) -> Rule | None:
    if status == _TOO_LONG:
        return TOO_LONG
    if status == _BAD_LENGTH and not reader.offset:
        return foreign_file(reader.head(_HEAD_BYTES)) or NOT_TFRECORD
    if status < 0:
        return BAD_CHECKSUM
    return reader.trouble or (CUT_OFF if reader.size else None)


def _walk(data: Bytes, size: int, most: int) -> tuple[Positions, Positions, int]:
    starts, ends = np.empty((2, min(most, size // _FRAME_BYTES + 1)), np.int32)
    count, needed = _find_records(data, size, starts, ends)
    return starts[:count], ends[:count], needed


@kernel
def _find_records(data: Bytes, size: int, starts: Positions, ends: Positions) -> tuple[int, int]:
    """How many sound records there are; then the bytes that the next one needs, or why it is unsound."""
    position = 0
    for count in range(len(starts)):
        if size - position < _HEADER_BYTES:
            return count, _HEADER_BYTES
        if not checksum_follows(data, position, position + _LENGTH_BYTES):
            return count, _BAD_LENGTH
        length = signed(load_word(data, position))
        if not 0 <= length <= MAX_RECORD_BYTES:
            return count, _TOO_LONG
        if size - position < length + _FRAME_BYTES:
            return count, length + _FRAME_BYTES
        start = position + _HEADER_BYTES
        if not checksum_follows(data, start, start + length):
            return count, _BAD_CONTENT
        starts[count], ends[count] = start, start + length
        position += length + _FRAME_BYTES
    return len(starts), _HEADER_BYTES
