"""The user's own checks: conditions on rows, and keys that must be unique."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ctrprep.check.verdict import DayCheck
from ctrprep.config.checks import Check
from ctrprep.config.schema import Schema

if TYPE_CHECKING:
    from ctrprep.check.user.recording import Recorder


class UserChecks:
    """Making one refuses a check that cannot run. Without any check, DuckDB is never imported."""

    def __init__(self, schema: Schema, checks: Sequence[Check], file: str) -> None:
        self.recipe = [(check.rows, check.unique) for check in checks]  # all that a split's record depends on
        self._plan = None
        if checks:
            from ctrprep.check.user.plan import CheckPlan

            self._plan = CheckPlan(schema, checks, file)

    def recorder(self, folder: str) -> "Recorder | None":
        if self._plan is None:
            return None
        from ctrprep.check.user.recording import Recorder

        return Recorder(self._plan, folder)

    def judge(self, day: DayCheck, folders: Sequence[str]) -> DayCheck:
        """`folders` are those that each split's recorder has filled."""
        if self._plan is None or day.rows == day.bad_rows:
            return day
        from ctrprep.check.user.findings import judge_checks

        return day.with_findings(judge_checks(self._plan, folders, day.files))
