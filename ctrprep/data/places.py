"""Finds the file and line that one of a block's good rows came from."""

import numpy as np

from ctrprep.data.reader import Scanned


def place_of_row(scanned: Scanned, row: int, lines_before: int = 0) -> tuple[str, int]:
    """`lines_before` is how many lines of its file precede a piece that starts in mid-file."""
    for span in scanned.spans:
        blank = [fault.lines for fault in span.faults if fault.rule.code == "blank_line"]
        left_out = np.concatenate([span.rejected_lines, *blank])
        good_lines = np.setdiff1d(span.first_line + np.arange(span.lines), left_out)
        if row < len(good_lines):
            return span.piece.file.path, int(good_lines[row]) + 1 + (lines_before if span.piece.start else 0)
        row -= len(good_lines)
    raise IndexError("The block has no such row.")
