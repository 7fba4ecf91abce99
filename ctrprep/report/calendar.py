"""Days as the pages show them side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from ctrprep.store.manifest import DaySummary

STRIP_DAYS = 14  # at the top of a report, its own day included


@dataclass(frozen=True)
class DayCell:
    day: date
    summary: DaySummary | None
    is_damaged: bool = False
    has_report: bool = False  # a day that was pruned has none

    @property
    def status(self) -> str:
        if self.summary is None:
            return "unreadable" if self.is_damaged else "missing"
        return "accepted" if self.summary.accepted and not self.summary.reason else self.summary.verdict

    @property
    def reason(self) -> str:
        if self.summary is None:
            return "Its record is damaged. Run the day again." if self.is_damaged else "It has no verdict."
        return self.summary.reason or self.summary.acceptance


@dataclass(frozen=True)
class Neighbours:
    recent: Sequence[DayCell] = ()  # each calendar day before the report's own
    previous: date | None = None
    next: date | None = None
