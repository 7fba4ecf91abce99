"""What upstream has delivered for a day: its data files and its done files."""

from dataclasses import dataclass
from datetime import date

from ctrprep import storage
from ctrprep.config.job import Job
from ctrprep.config.schema import Layout
from ctrprep.data.sources import Listing, find_files
from ctrprep.data.splits import SourceFile
from ctrprep.data.walk import find_folders
from ctrprep.store.manifest import DaySummary
from ctrprep.store.stage import key_of


@dataclass(frozen=True)
class Delivery:
    listing: Listing
    fingerprint: str  # of the files' paths, sizes and versions
    revision: str  # also tells a file that was rewritten with its size and modification time kept

    def has_verdict_in(self, summary: DaySummary) -> bool:
        return summary.fingerprint == self.fingerprint and summary.revision in ("", self.revision)


def find_delivery(job: Job, layout: Layout, day: date) -> Delivery:
    markers = [job.done_file.fill(day).rpartition("/")[2]] if job.done_file else []
    listing = find_files(
        [pattern.glob(day) for pattern in job.data], layout, skip_names=markers, comma_lists=False
    )
    return Delivery(listing, key_of([*map(_as_listed, listing.files)]), key_of(listing.files))


def _as_listed(file: SourceFile) -> dict[str, object]:
    """Stored acceptances are named after a digest of just these keys."""
    companions = [*map(_as_listed, file.companions)]
    return {"path": file.path, "size": file.size, "version": file.version, "companions": companions}


def missing_done_files(job: Job, day: date) -> list[str]:
    """A bare name is wanted in every folder that a data pattern ends in, and a path just where it says."""
    if job.done_file is None:
        return []
    name = job.done_file.fill(day)
    if "/" in name:
        parent, _, name = job.done_file.glob(day).rpartition("/")
        folders = find_folders(parent) or [parent]
    else:
        folders = [folder for pattern in job.data for folder in _last_folders(pattern.glob(day))]
    paths = dict.fromkeys(storage.join(folder, name) for folder in folders)
    return [path for path in paths if storage.file_size(path) is None]


def _last_folders(pattern: str) -> list[str]:
    """A pattern ends in the folders that it matches, or else in those of the files that it matches."""
    parent = pattern.rpartition("/")[0]
    if pattern.endswith("/"):
        return find_folders(parent) or [parent]
    return find_folders(pattern) or find_folders(parent) or [parent]
