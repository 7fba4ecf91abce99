"""Lines and their cells, for EasyRec's text formats."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ctrprep.data.block import LineChunk
from ctrprep.data.encode.inputs import Cells, InputRows
from ctrprep.data.faults import Effect, Fault, Rule, shorten
from ctrprep.data.kernels import splitting
from ctrprep.data.kernels.vectors import Bytes
from ctrprep.data.text import PADDING, Positions, Text
from ctrprep.findings import MAX_EXAMPLES

BLANK_LINE = Rule(
    "blank_line",
    Effect.UNTIDY,
    "The line is blank, and is skipped.",
    "EasyRec fails on it. Remove blank lines where the files are written.",
)

_CACHE_LINE = 16  # positions


def field_count(expected: int | str) -> Rule:
    return Rule(
        "field_count",
        Effect.REJECT,
        f"The line does not have {expected} fields.",
        "Check the separator, that no value holds it or a line break, and that the writer finished.",
    )


class Lines:
    """A chunk's lines, of which a parser drops those that give no row."""

    def __init__(self, chunk: LineChunk) -> None:
        count, stray_returns = splitting.count_line_ends(chunk.data, chunk.size)
        self.text, blank = _find_lines(chunk.data, chunk.size, count)
        self._as_written = self.text
        if stray_returns:  # EasyRec removes them, wherever they stand
            content = chunk.data[: chunk.size]
            data = np.pad(content[content != splitting.RETURN], (0, PADDING))
            self.text, blank = _find_lines(data, len(data) - PADDING, count)
        self.numbers = np.arange(count)  # of the lines in `text`
        self.faults: list[Fault] = []
        self.drop(BLANK_LINE, blank)

    def drop(self, rule: Rule, broken: NDArray[np.bool_], detail: Callable[[int], str] | None = None) -> None:
        """Report the lines that a mask selects, and go on without them. `detail` is shown before the line."""
        if not broken.any():
            return
        positions = np.flatnonzero(broken)
        examples = positions[:MAX_EXAMPLES]
        shown = [shorten(line) for line in self._as_written.take(self.numbers[examples]).to_list()]
        if detail:
            shown = [f"{detail(at)}: {line}" for at, line in zip(examples, shown, strict=True)]
        self.faults.append(Fault(rule, None, self.numbers[positions], tuple(shown)))
        self.text, self.numbers = self.text.take(~broken), self.numbers[~broken]

    def drop_miscounted(self, rule: Rule, counts: Positions, broken: NDArray[np.bool_]) -> None:
        self.drop(rule, broken, lambda at: f"{counts[at]} field{'' if counts[at] == 1 else 's'}")

    def rows(self, cells: Cells) -> InputRows:
        """`cells` has a row for each line that is left."""
        return InputRows(
            cells, len(self._as_written), self.numbers, self._as_written.take, tuple(self.faults)
        )


def split_cells(
    text: Text, separator: int, width: int, sources: NDArray[np.int64], *, quoted: bool
) -> tuple[Cells, Positions]:
    """The cells `sources` of the strings that have `width` of them, and how many each string has."""
    most_rows = min(len(text), len(text.data) // width)
    # An odd number of cache lines apart, the columns do not compete for the same few places in the cache.
    starts, ends = np.empty((2, len(sources), (most_rows // _CACHE_LINE + 1 | 1) * _CACHE_LINE), np.int32)
    bounds, counts = np.empty(width + splitting.BOUNDS_SLACK, np.int32), np.empty(len(text), np.int32)
    unquoted = np.empty(len(text.data) if quoted else 0, np.uint8)
    rows, rewritten = splitting.find_cells(
        text.data,
        text.starts,
        text.ends,
        separator,
        quoted,
        width,
        sources,
        bounds,
        unquoted,
        starts,
        ends,
        counts,
    )
    return Cells(unquoted if rewritten else text.data, starts, ends, rows), counts


def _find_lines(data: Bytes, size: int, count: int) -> tuple[Text, NDArray[np.bool_]]:
    (starts, ends), blank = np.empty((2, count), np.int32), np.empty(count, np.bool_)
    splitting.find_lines(data, size, starts, ends, blank)
    return Text(data, starts, ends), blank
