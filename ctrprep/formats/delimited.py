"""Lines and their cells, for EasyRec's text formats."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns.block import LineBuffer
from ctrprep.columns.cells import Cells, new_bounds
from ctrprep.columns.faults import BLANK_LINE, CONTINUED_LINE, Effect, Fault, Rule, shorten
from ctrprep.columns.kernels import splitting
from ctrprep.columns.kernels.splitting import BAD_QUOTES, BOUNDS_ROWS, BOUNDS_SLACK, SPACE
from ctrprep.columns.kernels.vectors import Bytes
from ctrprep.columns.text import MAX_BYTES, PADDING, Positions, Text
from ctrprep.features.inputs import InputRows, Values
from ctrprep.findings import MAX_EXAMPLES
from ctrprep.formats.reading import records

_SHORT_LINE = 16  # bytes; a chunk of shorter lines is searched twice
_BAD_QUOTES = Rule(
    "bad_quotes",
    Effect.REJECT,
    "A quote is not closed, or stands inside a cell that is not quoted.",
    "Quote the whole cell and double the quotes in it. CSVInputEx ignores quotes.",
)


def field_count(expected: int | str) -> Rule:
    return Rule(
        "field_count",
        Effect.REJECT,
        f"The line does not have {expected} fields.",
        "Check the separator, that no value holds it or a line break, and that the writer finished.",
    )


class Lines:
    """A chunk's lines, of which a parser drops those that give no row."""

    def __init__(
        self, chunk: LineBuffer, filler: int = SPACE, spanning: tuple[int, int] | None = None
    ) -> None:
        """A line of spaces and `filler` is blank. `spanning` is as in a file's `Head`."""
        self.text, blank, has_stray_returns = _find_lines(chunk.data, chunk.size, filler)
        self._as_written = self.text
        if has_stray_returns or spanning:  # EasyRec removes them, wherever they stand
            content = chunk.data[: chunk.size]
            data = np.pad(content[content != splitting.RETURN], (0, PADDING))
            self.text, blank, _ = _find_lines(data, len(data) - PADDING, filler)
        self.numbers = np.arange(len(self.text))  # of the lines in `text`
        self.faults: list[Fault] = []
        if spanning:
            continues = np.empty(len(blank), np.bool_)
            records.join_lines(self.text.data, self.text.starts, self.text.ends, *spanning, continues)
            self._as_written, blank = (
                self.text,
                blank & (self.text.ends <= np.append(self.text.starts[1:], MAX_BYTES)),
            )
            self.drop(CONTINUED_LINE, continues)
            blank = blank[~continues]
        self.drop(BLANK_LINE, blank)

    def split(
        self, separator: int, width: int, sources: NDArray[np.int64], *, quoted: bool, spaced: bool = False
    ) -> Cells:
        """The cells `sources` of the lines that have `width` of them. The other lines are dropped."""
        text = self.text
        if spaced:
            text = Text(text.data.copy(), text.starts, text.ends.copy())
            records.drop_spaces(text.data, text.starts, text.ends, separator, quoted)
        cells, counts = split_cells(text, separator, width, sources, quoted=quoted)
        if cells.rows < len(counts):
            self.drop_miscounted(field_count(width), counts, width)
        return cells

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

    def drop_miscounted(self, rule: Rule, counts: Positions, width: int) -> None:
        """Drop the lines with bad quotes or the wrong number of cells. `counts` is from `split_cells`."""
        self.drop(_BAD_QUOTES, counts == BAD_QUOTES)
        counts = counts[counts != BAD_QUOTES]
        self.drop(rule, counts != width, lambda at: f"{counts[at]} field{'' if counts[at] == 1 else 's'}")

    def rows(self, cells: Cells | Mapping[str, Values]) -> InputRows:
        """The input rows of the lines that are left. `cells` has a row for each."""
        return InputRows(
            cells, len(self._as_written), self.numbers, self._as_written.take, tuple(self.faults)
        )


def table_of(
    chunk: LineBuffer,
    separator: int,
    width: int,
    sources: NDArray[np.int64],
    *,
    strict: bool = False,
    **options: bool,
) -> tuple[Lines, Cells]:
    """Split a chunk into lines and cells. Lines are joined only where a quote is left open."""
    lines = Lines(chunk, SPACE if strict else separator)
    cells = lines.split(separator, width, sources, **options)
    if not strict and any(fault.rule is _BAD_QUOTES for fault in lines.faults):
        lines = Lines(chunk, separator, (separator, width))
        cells = lines.split(separator, width, sources, **options)
    return lines, cells


def split_cells(
    text: Text, separator: int, width: int, sources: NDArray[np.int64], *, quoted: bool
) -> tuple[Cells, Positions]:
    """The cells `sources` of the strings that have `width` of them, and how many each string has."""
    starts, ends = new_bounds(len(sources), min(len(text), len(text.data) // width))
    bounds, counts = np.empty(BOUNDS_ROWS * (width + BOUNDS_SLACK), np.int32), np.empty(len(text), np.int32)
    unquoted = np.empty(len(text.data) if quoted else 0, np.uint8)
    empties = np.zeros(len(sources), np.int64)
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
        empties,
    )
    return Cells(unquoted if rewritten else text.data, starts, ends, rows, empties), counts


def _find_lines(data: Bytes, size: int, filler: int, room: int = 0) -> tuple[Text, NDArray[np.bool_], bool]:
    room = room or size // _SHORT_LINE + 1
    (starts, ends), blank = np.empty((2, room), np.int32), np.empty(room, np.bool_)
    count, has_stray_returns = splitting.find_lines(data, size, filler, starts, ends, blank)
    if count > room:
        return _find_lines(data, size, filler, count)
    return Text(data, starts[:count], ends[:count]), blank[:count], has_stray_returns
