"""Knows other kinds of file by their first bytes, so that one is named instead of read as bad rows."""

import re

from ctrprep.columns.faults import Effect, Rule
from ctrprep.config.formats import FORMATS

_UNPACK = "Unpack it; of compressed files, ctrprep reads gzip and zstd."
_EXPORT = "Export its rows in the format that the schema describes."
_DECLARE = "Set input_type to {}, or leave the file out."
_KINDS = (
    (rb"ARROW1\0\0", "an Arrow file", "If it is prepared data, keep the output out of the data folder."),
    (rb"PK\x03\x04", "a zip archive or an Excel workbook", "Unpack it, or save the sheet as CSV."),
    (rb"\xd0\xcf\x11\xe0\xa1\xb1", "an Excel workbook", "Save the sheet as CSV."),
    (rb".{257}ustar(?:\x0000|  \0)", "a tar archive", "Unpack it, and give the files inside."),
    (rb"\x1f\x8b\x08|\x28\xb5\x2f\xfd", "compressed twice", "Unpack it once."),
    (rb"BZh[1-9]1AY&SY", "compressed with bzip2", _UNPACK),
    (rb"\xfd7zXZ\0", "compressed with xz", _UNPACK),
    (rb"\x04\x22\x4d\x18", "compressed with LZ4", _UNPACK),
    (rb"\xff\x06\0\0sNaPpY", "compressed with Snappy", _UNPACK),
    (rb"Obj\x01.{1,3}avro\.", "an Avro file", _EXPORT),
    (rb"SEQ\x06.org\.apache", "a Hadoop SequenceFile", _EXPORT),
)


def foreign_file(head: bytes) -> Rule | None:
    known = [
        (row.signature, f"a {row.title} file", _DECLARE.format(row.input_types.split()[0]))
        for row in FORMATS.values()
        if row.signature
    ]
    for signature, kind, hint in (*known, *_KINDS):
        if re.match(signature, head, re.DOTALL):
            message = f"The file is {kind}, which the schema does not describe."
            return Rule("wrong_file_format", Effect.BLOCK, message, hint)
    return None
