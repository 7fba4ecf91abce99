"""Judges a day by the others in its history: whether it is new and whole, and whether it has drifted."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from ctrprep.check.missing import missing_usual_files
from ctrprep.check.stale import overlapping_rows, stale_rows
from ctrprep.check.verdict import DayCheck, as_allowed
from ctrprep.config.drift import ROWS, Action, DriftSettings
from ctrprep.config.gates import Gates
from ctrprep.drift.compare import Drift, compare
from ctrprep.profile.day import PastDay, Profile


def compare_with_others(
    day: date, checked: DayCheck, others: Sequence[PastDay], settings: DriftSettings, gates: Gates
) -> tuple[DayCheck, Drift]:
    """The check with what no acceptance makes up for, and the drift. `others` has the oldest first."""
    profile, earlier = checked.profile, [past for past in others if past.day < day]
    # A later day that was recorded without a sample may itself be the stale one.
    later = [past for past in others if past.day > day and past.profile.receipt]
    stale = as_allowed(stale_rows(profile, checked.sample, earlier, later), gates.allow_repeated_rows)
    drift = drift_from_others(day, profile, earlier, settings, gates)
    action = settings.action_for(ROWS)
    if profile.receipt and profile.rows and action != Action.OFF and not (stale or gates.allow_repeated_rows):
        overlaps = overlapping_rows(profile.receipt, checked.sample, earlier)
        drift = replace(drift, findings=(*as_allowed(overlaps, action == Action.WARN), *drift.findings))
    return checked.with_findings(stale), drift


def drift_from_others(
    day: date, profile: Profile, earlier: Sequence[PastDay], settings: DriftSettings, gates: Gates
) -> Drift:
    """All that the profiles alone can tell."""
    drift = compare(day, profile, earlier, settings, may_repeat=gates.allow_repeated_rows)
    action = settings.action_for(ROWS)
    if profile.receipt is None or not profile.rows or action == Action.OFF:
        return drift
    missing = as_allowed(missing_usual_files(day, profile.receipt, earlier), action == Action.WARN)
    return replace(drift, findings=(*missing, *drift.findings))
