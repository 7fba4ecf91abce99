"""Tells a file's format from its first bytes, and drafts the schema for it."""

import re
from contextlib import suppress
from typing import IO

import webencodings

from ctrprep.errors import UsageError
from ctrprep.formats.reading.compression import (
    BrokenStream,
    Compression,
    compression_of,
    has_zlib_header,
    unpack,
)
from ctrprep.formats.reading.signatures import foreign_file
from ctrprep.infer.delimited import sample_delimited
from ctrprep.infer.draft import Draft
from ctrprep.infer.easyrec import draft_config
from ctrprep.infer.roles import MAX_SAMPLE_ROWS
from ctrprep.infer.slots import draft_slot_schema
from ctrprep.storage import open_file, storage_errors

_SAMPLE_BYTES = 4 << 20
# A record's length, which leaves its high bytes zero, then a checksum, then an Example's first field.
_TFRECORD = re.compile(rb".{4}\0{4}.{4}\x0a", re.DOTALL)


def draft_schema(path: str, label: str | None = None) -> Draft:
    """`label` names the label's column or slot, where the guess is not wanted."""
    try:
        with storage_errors(path), open_file(path) as stored:
            return _draft(stored, label)
    except UsageError as error:
        error.file = path
        raise


def _draft(stored: IO[bytes], label: str | None) -> Draft:
    start = stored.read(16)
    stored.seek(0)
    if start.startswith(b"PAR1"):
        from ctrprep.infer.parquet import sample_parquet

        return draft_config(sample_parquet(stored), label)
    compression = None if _TFRECORD.match(start) else compression_of(start)
    head = _head(stored, compression)
    if not compression and has_zlib_header(start):
        stored.seek(0)
        if _TFRECORD.match(unpacked := _head(stored, Compression.ZLIB)):
            head, compression = unpacked, Compression.ZLIB
    if _TFRECORD.match(head):
        from ctrprep.infer.tfrecord import sample_tfrecord

        return draft_config(sample_tfrecord(head, compression), label)
    lines = _lines(head)
    return draft_slot_schema(lines, label) or draft_config(sample_delimited(lines), label)


def _head(stored: IO[bytes], compression: Compression | None) -> bytes:
    if not compression:
        return stored.read(_SAMPLE_BYTES)
    head = bytearray()
    with suppress(BrokenStream):  # what precedes the damage is sample enough; `check` reports the rest
        for step in unpack(stored, compression):
            head += step
            if len(head) >= _SAMPLE_BYTES:
                break
    return bytes(head)


def _lines(head: bytes) -> list[str]:
    if foreign := foreign_file(head):
        raise UsageError(
            foreign.message.replace(", which the schema does not describe", ""), hint=foreign.hint
        )
    if b"\0" in head[:4096]:
        raise UsageError(
            "The file is binary, or text in UTF-16.",
            hint="Save it as UTF-8 text, or give an EasyRec config for it with --schema.",
        )
    if b"\r" in head.strip() and b"\n" not in head:
        raise UsageError("The lines end in a lone CR.", hint="Save the file with LF or CRLF line ends.")
    lines = webencodings.decode(head, "utf-8", "surrogateescape")[0].split("\n")
    if len(head) >= _SAMPLE_BYTES:
        lines.pop()  # it is cut short
    lines = [line.rstrip("\r") for line in lines[:MAX_SAMPLE_ROWS] if line.strip()]
    if not lines:
        raise UsageError(f"The file is empty, or its first line is longer than {_SAMPLE_BYTES >> 20} MiB.")
    return lines
