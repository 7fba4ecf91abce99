"""One worker's share of the data, where a cluster checks it together."""

from collections.abc import Sequence

from ctrprep.check.files import BINARY_FORMATS
from ctrprep.check.tally import PieceCount, SplitCheck
from ctrprep.config.schema import Layout
from ctrprep.data.splits import Piece, SourceFile, Split, plan_splits, whole_files
from ctrprep.data.walk import open_unchanged

_READ_BYTES = 4 * 2**20


def shard_of(layout: Layout, files: Sequence[SourceFile], index: int, workers: int) -> Split:
    """Whole files if there are enough of them, and otherwise parts of the plain text files too."""
    if len(files) >= workers or layout.format in BINARY_FORMATS:
        return whole_files(files[index::workers])
    splits = (
        split for file in files for split in plan_splits(layout, [file], max(-(-file.size // workers), 1))
    )
    return Split(tuple(piece for split in splits for piece in split.pieces)[index::workers])


def lines_before(shard: Split) -> SplitCheck:
    """Stands in for the other workers' parts of its files, so that a shard's lines are the files' own."""
    pieces = [PieceCount(piece.file.path, 0, _count_lines(piece)) for piece in shard.pieces if piece.start]
    return SplitCheck(pieces, [], {}, {})


def _count_lines(piece: Piece) -> int:
    """Those that start before the piece does."""
    lines, left = 1, piece.start - 1
    with open_unchanged(piece.file) as stored:
        while content := stored.read(min(left, _READ_BYTES)):
            lines += content.count(b"\n")
            left -= len(content)
    return lines
