"""What a parser or encoder says about the rows that it cannot take as they are."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

MAX_SHOWN = 120  # bytes


class Effect(Enum):
    BLOCK = auto()  # the file cannot be read, whatever the budget
    REJECT = auto()  # the row is left out, and counts against the budget
    WARN = auto()  # the row is kept; training gives it a meaning that may be unintended
    UNTIDY = auto()  # the row is read as meant, but EasyRec's reader fails on it: an error when strict
    NONE = auto()  # nothing is wrong, and nothing is reported


@dataclass(frozen=True)
class Rule:
    """A kind of fault. Each format or encoder defines its own beside the code that raises it."""

    code: str
    effect: Effect
    message: str  # a whole sentence, true of every row with the fault; may hold the column's settings
    hint: str


# The lines of these three are no rows, good or bad. A format may give the first a hint of its own.
BLANK_LINE = Rule(
    "blank_line",
    Effect.UNTIDY,
    "The line is blank, and is skipped.",
    "EasyRec fails on it. Remove blank lines where the files are written.",
)
CONTINUED_LINE = Rule(
    "line_break_in_cell",
    Effect.UNTIDY,
    "The line continues a quoted cell, and is read as a part of it.",
    "EasyRec fails on it. Take line breaks out of the cells where the files are written.",
)
NOT_LIVE = Rule("not_live", Effect.NONE, "The table has deleted the row, or gives it to another day.", "")


def only_ours(subject: str) -> Rule:
    hint = "EasyRec's own reader fails on it. For EasyRec, export plain rows."
    return Rule("only_ctrprep_reads", Effect.UNTIDY, f"{subject}, which only ctrprep reads.", hint)


@dataclass(frozen=True)
class Fault:
    """One rule broken in one column, on some lines of a block."""

    rule: Rule
    column: str | None
    lines: NDArray[np.int64]  # ascending, counted from 0 at the block's first line; empty for a whole file
    values: tuple[str, ...] = ()  # the offending text on the first MAX_EXAMPLES of those lines, shortened


def shorten(content: bytes | memoryview) -> str:
    """Offending bytes, as a finding shows them."""
    text = bytes(content[:MAX_SHOWN]).decode(errors="backslashreplace")
    return f"{text}…" if len(content) > MAX_SHOWN else text
