"""Tells a file's format from its first bytes, and drafts the schema for it."""

from ctrprep.errors import DataError, UsageError
from ctrprep.formats.reading.files import SourceFile, describe, open_unchanged
from ctrprep.formats.reading.lines import first_lines
from ctrprep.infer.delimited import sample_delimited
from ctrprep.infer.draft import Draft
from ctrprep.infer.easyrec import draft_config
from ctrprep.infer.parquet import sample_parquet
from ctrprep.infer.roles import MAX_SAMPLE_ROWS
from ctrprep.infer.slots import draft_slot_schema
from ctrprep.infer.tfrecord import sample_tfrecord

_SAMPLE_BYTES = 4 << 20


def draft_schema(path: str, label: str | None = None) -> Draft:
    """`label` names the label's column or slot, where the guess is not wanted."""
    try:
        return _draft(describe(path), label)
    except (DataError, UsageError) as error:
        message = error.message.replace(", which the schema does not describe", "")
        raise UsageError(message, hint=error.hint, file=path) from None


def _draft(file: SourceFile, label: str | None) -> Draft:
    with open_unchanged(file) as stored:
        if stored.read(4) == b"PAR1":
            return draft_config(sample_parquet(stored), label)
    if records := sample_tfrecord(file, _SAMPLE_BYTES):
        return draft_config(records, label)
    found = first_lines(file, _SAMPLE_BYTES)[:MAX_SAMPLE_ROWS]
    if not (lines := [line.rstrip(b"\r").decode(errors="surrogateescape") for line in found]):
        raise UsageError("The file is empty.")
    if "\0" in lines[0]:
        raise UsageError("The file is binary.", hint="Give an EasyRec config for it with --schema.")
    return draft_slot_schema(lines, label) or draft_config(sample_delimited(lines), label)
