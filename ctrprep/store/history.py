"""What is remembered of each day: its profile, its summary, and any acceptance."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import date

from ctrprep import fs
from ctrprep.ahead import map_ahead
from ctrprep.profile import documents
from ctrprep.profile.day import PastDay, Profile
from ctrprep.profile.receipt import DeliveredFile, Receipt
from ctrprep.store.layout import MANIFEST, Output, days_in
from ctrprep.store.manifest import Acceptance, DaySummary, InputFile, Manifest
from ctrprep.store.stage import key_of
from ctrprep.store.versions import read_intact_record, write_record

_REMEMBERED_DAYS = 56  # four weeks of residuals, each against the four weeks before it
_LATER_DAYS = 7
_SUFFIX = ".profile.json"
_DAYS_WITH_FILES = 14
_READERS = 2  # one can fetch or inflate while the other parses


@dataclass(frozen=True)
class History:
    """The profile of each day, and what came of it, one file a day."""

    folder: str
    pass_name: str = ""  # if it is that of one pass of each day

    def record(self, past: PastDay) -> None:
        for path, content in self.documents(past).items():
            fs.write_atomically(path, content)

    def documents(self, past: PastDay) -> dict[str, bytes]:
        """What to store of a day. A blocked one without rows keeps its record: its logs may have expired."""
        outcome = {"accepted": past.accepted, "blocked": past.blocked, "is_sound": past.is_sound}
        if past.blocked and not past.profile.rows:
            return {}
        return {self.path(past.day): documents.to_bytes(**outcome, **past.profile.to_document())}

    def before(self, day: date) -> list[PastDay]:
        """The latest days before this one, the oldest first."""
        days = days_in(self.folder, _SUFFIX, until=day)
        with closing(map_ahead(self.read, (each for each in reversed(days) if each < day), _READERS)) as read:
            return remembered(read)

    def after(self, day: date) -> list[PastDay]:
        """The next days after this one, the oldest first. Those that are dated in the future are left out."""
        return [*map(self.read, [each for each in days_in(self.folder, _SUFFIX) if each > day][:_LATER_DAYS])]

    def read(self, day: date) -> PastDay:
        path = self.path(day)
        hint = "Delete the file, or check that day again."
        with documents.reading(fs.read_bytes(path), file=path, hint=hint) as document:
            outcome = document["accepted"], document.get("blocked", False), document.get("is_sound", True)
            return PastDay(day, Profile.from_document(document), *outcome, self.pass_name)

    def path(self, day: date) -> str:
        return fs.join(self.folder, f"{day}{_SUFFIX}")


def remembered(latest_first: Iterable[PastDay]) -> list[PastDay]:
    """The days that count, the oldest first. Blocked days never push out those that were ready."""
    days, ready = [], 0
    for past in latest_first:
        days.append(past)
        ready += not past.blocked
        if ready == _REMEMBERED_DAYS:
            break
    return days[::-1]


def published_manifest(output: Output, day: date) -> Manifest | None:
    return read_intact_record(output.day(day, MANIFEST), Manifest)


def read_summary(output: Output, day: date) -> DaySummary | None:
    """A day's summary, if it has one. That of a day which 0.2 blocked before it had begun is ignored."""
    summary = read_intact_record(_day_file(output.summaries, day), DaySummary)
    is_premature = summary and not summary.rows and (day - summary.finished_at.date()).days > 1
    return None if is_premature else summary


def recent_summaries(output: Output, count: int, *, before: date = date.max) -> list[DaySummary]:
    """The summaries of the last `count` judged days, oldest first."""
    days = [day for day in days_in(output.summaries, ".json") if day < before]
    return [summary for day in days[-count:] if (summary := read_summary(output, day))]


def other_days(output: Output, day: date) -> list[PastDay]:
    """The recorded days around this one, oldest first."""
    history = History(output.profiles, output.pass_name)
    earlier = history.before(day)
    recent = [_with_files(output, past) for past in earlier[-_DAYS_WITH_FILES:]]
    return [*earlier[:-_DAYS_WITH_FILES], *recent, *history.after(day)]


def _with_files(output: Output, past: PastDay) -> PastDay:
    """Give a profile of version 1 the list of the day's files, from its manifest."""
    if past.profile.receipt or (manifest := published_manifest(output, past.day)) is None:
        return past
    files = tuple(DeliveredFile(f.path, f.rows - f.bad_rows, f.digest) for f in manifest.inputs)
    return replace(past, profile=replace(past.profile, receipt=Receipt(files))) if files else past


def acceptance_of(
    output: Output, day: date, fingerprint: str, inputs: Sequence[InputFile]
) -> Acceptance | None:
    """The acceptance of files that hold just this, whatever their sizes and times say."""
    acceptance = read_acceptance(output, day, fingerprint)
    if (
        acceptance
        and not acceptance.content
        and (manifest := published_manifest(output, day))
        and manifest.fingerprint == fingerprint
    ):
        # It was stored without the content, which the manifest that followed it has.
        acceptance = acceptance.model_copy(update={"content": content_of(manifest.inputs)})
        write_acceptance(output, day, acceptance)
    return acceptance if acceptance and acceptance.content in ("", content_of(inputs)) else None


def content_of(inputs: Sequence[InputFile]) -> str:
    return key_of([file.digest for file in inputs])


def read_acceptance(output: Output, day: date, fingerprint: str) -> Acceptance | None:
    """The acceptance of just this data, if there is one."""
    return read_intact_record(_acceptance_file(output, day, fingerprint), Acceptance)


def write_acceptance(output: Output, day: date, acceptance: Acceptance) -> None:
    write_record(_acceptance_file(output, day, acceptance.fingerprint), acceptance)


def _day_file(folder: str, day: date) -> str:
    return fs.join(folder, f"{day}.json")


def _acceptance_file(output: Output, day: date, fingerprint: str) -> str:
    return fs.join(output.acceptances, f"{day}-{fingerprint}.json")
