"""What is remembered of each day beside its profile: its summary, and any acceptance."""

from datetime import date

from ctrprep import storage
from ctrprep.store.layout import MANIFEST, Output, days_in
from ctrprep.store.manifest import Acceptance, DaySummary, Manifest
from ctrprep.store.versions import read_intact_record, write_record


def published_manifest(output: Output, day: date) -> Manifest | None:
    return read_intact_record(output.day(day, MANIFEST), Manifest)


def read_summary(output: Output, day: date) -> DaySummary | None:
    return read_intact_record(_day_file(output.summaries, day), DaySummary)


def write_summary(output: Output, summary: DaySummary) -> None:
    write_record(_day_file(output.summaries, summary.day), summary)


def recent_summaries(output: Output, count: int, *, before: date = date.max) -> list[DaySummary]:
    """Oldest first."""
    days = [day for day in days_in(output.summaries, ".json") if day < before]
    return [summary for day in days[-count:] if (summary := read_summary(output, day))]


def read_acceptance(output: Output, day: date, fingerprint: str) -> Acceptance | None:
    """The acceptance of just this data, if there is one."""
    return read_intact_record(_acceptance_file(output, day, fingerprint), Acceptance)


def write_acceptance(output: Output, day: date, acceptance: Acceptance) -> None:
    write_record(_acceptance_file(output, day, acceptance.fingerprint), acceptance)


def _day_file(folder: str, day: date) -> str:
    return storage.join(folder, f"{day}.json")


def _acceptance_file(output: Output, day: date, fingerprint: str) -> str:
    return storage.join(output.acceptances, f"{day}-{fingerprint}.json")
