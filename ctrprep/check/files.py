"""Joins pieces into files, and finds what is wrong between files: empty ones, other headers, copies."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ctrprep.check.tally import HEAD_LINES, PieceCount
from ctrprep.config.schema import FileFormat
from ctrprep.data.faults import shorten
from ctrprep.findings import MAX_EXAMPLES, Example, Finding, Severity

BINARY_FORMATS = (
    FileFormat.TFRECORD,
    FileFormat.BATCH_TFRECORD,
    FileFormat.PARQUET,
    FileFormat.CRITEO_BINARY,
)


@dataclass
class FileCheck:
    path: str
    compressed: bool = False
    header: str | None = None
    lines: int = 0
    rows: int = 0
    bad_rows: int = 0
    digest: str = "0"  # of the unpacked content, in hex
    first_lines: dict[int, int] = field(default_factory=dict)  # by the byte at which a piece starts
    first_rejected: list[tuple[int, str]] = field(default_factory=list)  # each line's number and text


def join_pieces(paths: Iterable[str], pieces: Iterable[PieceCount]) -> dict[str, FileCheck]:
    """The files that were read, in the order of `paths`."""
    files = {path: FileCheck(path) for path in paths}
    for piece in sorted(pieces, key=lambda piece: piece.start):
        file = files.setdefault(piece.path, FileCheck(piece.path))
        first_line = file.first_lines[piece.start] = file.lines + 1
        file.compressed |= piece.compressed
        file.header = file.header or piece.header
        file.lines += piece.lines
        file.rows += piece.rows
        file.bad_rows += piece.bad_rows
        file.digest = f"{(int(file.digest, 16) + piece.digest) % 2**64:016x}"
        file.first_rejected += [(first_line + line, text) for line, text in piece.first_rejected]
        del file.first_rejected[HEAD_LINES:]
    return {path: file for path, file in files.items() if file.first_lines}


def empty_files(readable: Sequence[FileCheck]) -> Iterator[Finding]:
    if empty := [file for file in readable if not file.rows]:
        yield Finding(
            "empty_file",
            Severity.WARNING,
            "A file holds no rows.",
            "Check whether its writer failed, or just had nothing to write.",
            count=len(empty),
            examples=tuple(Example(file.path) for file in empty[:MAX_EXAMPLES]),
        )


def differing_headers(readable: Sequence[FileCheck], separator: str, *, strict: bool) -> Iterator[Finding]:
    headers = {file.path: file.header for file in readable if file.header and file.rows}
    names = {
        text: [name.strip(' "').lower() for name in text.split(separator)] for text in set(headers.values())
    }
    first = next(iter(headers), "")
    if others := [path for path, text in headers.items() if names[text] != names[headers[first]]]:
        yield Finding(
            "headers_differ",
            Severity.ERROR if strict else Severity.WARNING,
            f"A file's header differs from that of {first}. Each file is read by its own.",
            "Write the columns in one order: EasyRec's reader takes the first file's for all.",
            count=len(others),
            examples=tuple(
                Example(path, 1, shorten(headers[path].encode())) for path in others[:MAX_EXAMPLES]
            ),
        )


def copied_files(files: Sequence[FileCheck]) -> Iterator[Finding]:
    by_content = defaultdict(list)
    for file in files:
        if file.rows:
            by_content[file.digest, file.rows].append(file)
    copies, repacked = [], []
    for first, *others in by_content.values():
        originals = {first.compressed: first}
        for file in others:
            if (original := originals.setdefault(file.compressed, file)) is file:
                repacked.append((first, file))
            else:
                copies.append((original, file))
    hint = "Remove the copy, or leave it out of the data paths; its rows would be trained on twice."
    if copies:
        yield Finding(
            "duplicate_file", Severity.ERROR, _same(copies), hint, None, len(copies), _pairs(copies)
        )
    if repacked:
        message = f"{_same(repacked)} One of them is compressed."
        yield Finding("repacked_file", Severity.WARNING, message, hint, None, len(repacked), _pairs(repacked))


def _same(pairs: Sequence[tuple[FileCheck, FileCheck]]) -> str:
    original, copy = pairs[0]
    return f"{copy.path} holds the same {copy.rows:,} rows as {original.path}."


def _pairs(pairs: Sequence[tuple[FileCheck, FileCheck]]) -> tuple[Example, ...]:
    examples = (
        example
        for original, copy in pairs
        for example in (Example(original.path), Example(copy.path, value=f"a copy of {original.path}"))
    )
    return tuple(dict.fromkeys(examples))[:MAX_EXAMPLES]
