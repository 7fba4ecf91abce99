"""A change that was noticed, before the job's settings say what comes of it."""

from dataclasses import dataclass

from ctrprep.drift.baseline import Alarm


@dataclass(frozen=True)
class Notice:
    code: str
    alarm: Alarm
    message: str
    hint: str
    column: str
