"""The profiles of earlier days that were fit to train on, one file a day."""

import re
from dataclasses import dataclass
from datetime import date

from ctrprep import storage
from ctrprep.check import documents
from ctrprep.check.profile import Profile

REMEMBERED_DAYS = 56  # four weeks of residuals, each against the four weeks before it
_LATER_DAYS = 7
_FILE_NAME = re.compile(r"(\d{4}-\d\d-\d\d)\.profile\.json")


@dataclass(frozen=True)
class PastDay:
    day: date
    profile: Profile
    accepted: bool = False  # someone overrode the gates for it


@dataclass(frozen=True)
class History:
    folder: str

    def record(self, day: date, profile: Profile, accepted: bool = False) -> None:
        storage.write_atomically(self.path(day), documents.to_bytes(accepted=accepted, **vars(profile)))

    def forget(self, day: date) -> None:
        storage.remove(self.path(day))

    def before(self, day: date) -> list[PastDay]:
        """The latest days before this one, the oldest first."""
        return [*map(self._read, [each for each in self._days() if each < day][-REMEMBERED_DAYS:])]

    def after(self, day: date) -> list[PastDay]:
        """The next days after this one, the oldest first."""
        return [*map(self._read, [each for each in self._days() if each > day][:_LATER_DAYS])]

    def _days(self) -> list[date]:
        matches = filter(None, map(_FILE_NAME.fullmatch, storage.list_names(self.folder)))
        return [date.fromisoformat(match[1]) for match in matches]

    def _read(self, day: date) -> PastDay:
        path = self.path(day)
        hint = "Delete the file, or check that day again."
        with documents.reading(storage.read_bytes(path), file=path, hint=hint) as document:
            return PastDay(day, Profile.from_document(document), document["accepted"])

    def path(self, day: date) -> str:
        return storage.join(self.folder, f"{day.isoformat()}.profile.json")
