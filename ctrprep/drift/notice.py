"""A change that was noticed, before the job's settings say what comes of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from ctrprep.drift.baseline import Alarm
from ctrprep.profile.summary import FigureHistory

_PLOTTED_DAYS = 28


class Figure(NamedTuple):
    """What was compared, on each day that has it."""

    title: str
    is_share: bool
    values: Sequence[tuple[date, float]]
    expected: float | None = None


@dataclass(frozen=True)
class Notice:
    code: str
    alarm: Alarm
    message: str
    hint: str
    column: str
    figure: Figure

    def history(self) -> FigureHistory:
        title, is_share, values, expected = self.figure
        return FigureHistory(
            self.code, self.column, title, is_share, tuple(values[-_PLOTTED_DAYS:]), expected
        )
