"""Tells a file's compression from its first bytes, and unpacks it.

Streams are unpacked in steps of a fixed size, so what is saved from a damaged one is always the same.
"""

from collections.abc import Iterator
from enum import Enum, auto
from typing import IO

from isal import igzip_lib

from ctrprep.columns.faults import Effect, Rule

_STEP = 128 * 1024
_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_ZSTD_SKIPPABLE_MAGIC = b"\x2a\x4d\x18"  # after a byte from 0x50 to 0x5F; pzstd starts with such a frame
_FILLER = b"\0\n\r\t "

CUT_OFF = Rule(
    "compression_cut_off",
    Effect.BLOCK,
    "The compressed file ends in the middle of its stream, so rows are missing.",
    "It is still being written, or its writer or a copy was interrupted. Have it delivered again.",
)
CORRUPT = Rule(
    "compression_corrupt",
    Effect.BLOCK,
    "The compressed stream is damaged or fails its checksum, so its rows cannot be trusted.",
    "Have the file delivered again.",
)


class Compression(Enum):
    GZIP = auto()
    ZLIB = auto()
    ZSTD = auto()


class BrokenStream(Exception):
    def __init__(self, rule: Rule) -> None:
        self.rule = rule


def compression_of(head: bytes) -> Compression | None:
    """Never zlib, whose two-byte header can as well begin a line of text."""
    if head.startswith(_GZIP_MAGIC):
        return Compression.GZIP
    if head.startswith(_ZSTD_MAGIC) or (head[1:4] == _ZSTD_SKIPPABLE_MAGIC and head[0] >> 4 == 5):
        return Compression.ZSTD
    return None


def has_zlib_header(head: bytes) -> bool:
    return len(head) >= 2 and head[0] & 0x8F == 0x08 and int.from_bytes(head[:2]) % 31 == 0


def unpack(stored: IO[bytes], compression: Compression) -> Iterator[bytes]:
    """The content, a step at a time. Raises BrokenStream after the last step that could be read."""
    if compression == Compression.ZSTD:
        return _unpack_zstd(stored)
    flag = igzip_lib.DECOMP_GZIP if compression == Compression.GZIP else igzip_lib.DECOMP_ZLIB
    return _inflate(stored, flag)


def _inflate(stored: IO[bytes], flag: int) -> Iterator[bytes]:
    packed = stored.read(_STEP)
    while packed:
        member = igzip_lib.IgzipDecompressor(flag=flag)
        while not member.eof:
            try:
                content = member.decompress(packed, _STEP)
            except igzip_lib.IsalError as error:  # type: ignore[misc]  # isal's stub has it as an instance
                raise BrokenStream(CORRUPT) from error
            yield content
            packed = stored.read(_STEP) if member.needs_input and not member.eof else b""
            if not (packed or content or member.eof):
                raise BrokenStream(CUT_OFF)
        packed = _next_member(member.unused_data, stored)
        if flag == igzip_lib.DECOMP_GZIP and not _GZIP_MAGIC.startswith(packed[:2]):
            raise BrokenStream(CORRUPT)  # too few bytes for a header would pass for a cut


def _next_member(packed: bytes, stored: IO[bytes]) -> bytes:
    """The start of a joined member, if any. Zeros and white space may follow a member: they hold no row."""
    while not (packed := packed.lstrip(_FILLER)):
        if not (packed := stored.read(_STEP)):
            break
    return packed


def _unpack_zstd(stored: IO[bytes]) -> Iterator[bytes]:
    import pyarrow as pa

    stream = pa.CompressedInputStream(_KeptOpen(stored), "zstd")
    try:
        while content := stream.read(_STEP):
            yield content
    except OSError as error:
        # Arrow reports a bad stream and a failing disk with the same type.
        if str(error).startswith("Truncated compressed"):
            raise BrokenStream(CUT_OFF) from error
        if str(error).startswith("ZSTD"):
            raise BrokenStream(CORRUPT) from error
        raise


class _KeptOpen:
    """Arrow closes the file under a stream that it drops, but the file is the caller's."""

    closed = False

    def __init__(self, stored: IO[bytes]) -> None:
        self.read = stored.read

    def close(self) -> None:
        pass
