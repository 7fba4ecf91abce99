"""Knows other kinds of file by their first bytes, so that one is named instead of read as bad rows."""

import re

from ctrprep.columns.faults import Effect, Rule
from ctrprep.config.formats import FORMATS

_UNPACK = "Unpack it, or pack it with gzip or zstd."
_EXPORT = "Export its rows in the format that the schema describes."
_DECLARE = "Set input_type to {}, or leave the file out."
_KINDS = (
    (rb"ARROW1\0\0", "an Arrow file", "If it is prepared data, keep the output out of the data folder."),
    (rb"\xd0\xcf\x11\xe0\xa1\xb1", "an Excel workbook", "Save the sheet as CSV."),
    (rb".{257}ustar(?:\x0000|  \0)", "a tar archive", "Unpack it, and give the files inside."),
    (
        rb"\x1f\x8b\x08|\x28\xb5\x2f\xfd|PK\x03\x04|BZh[1-9]1AY&SY|\xfd7zXZ\0|\x04\x22\x4d\x18",
        "compressed twice",
        "Unpack it once.",
    ),
    (rb"\xff\x06\0\0sNaPpY", "compressed with framed Snappy", _UNPACK),
    (rb"\x89LZO\0", "compressed with LZO", _UNPACK),
    (rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07", "a 7z or RAR archive", _UNPACK),
    (rb"SQLite format 3\0", "an SQLite database", _EXPORT),
    (rb"\x93NUMPY|\x89HDF\r\n|\x80[\x04\x05]\x95", "a NumPy, HDF5 or pickle file", _EXPORT),
    (rb"SEQ\x06.org\.apache", "a Hadoop SequenceFile", _EXPORT),
)


def foreign_file(head: bytes) -> Rule | None:
    known = [
        (
            row.signature,
            f"{'an' if row.title[0] in 'AO' else 'a'} {row.title} file",
            _DECLARE.format(row.input_types.split()[0]),
        )
        for row in FORMATS.values()
        if row.signature
    ]
    for signature, kind, hint in (*known, *_KINDS):
        if re.match(signature, head, re.DOTALL):
            message = f"The file is {kind}, which the schema does not describe."
            return Rule("wrong_file_format", Effect.BLOCK, message, hint)
    return None
