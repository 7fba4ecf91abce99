"""What upstream has delivered for a day."""

from dataclasses import dataclass
from datetime import date

from ctrprep.config.job import Job
from ctrprep.config.schema import Layout
from ctrprep.formats.reading.files import SourceFile
from ctrprep.sources.done_files import missing_done_files
from ctrprep.sources.listing import Listing, find_files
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
    listing = find_files(
        [pattern.glob(day) for pattern in job.data],
        layout,
        skip_names=job.done_file.last_names(day) if job.done_file else (),
        comma_lists=False,
        is_done=lambda: job.done_file is not None and not missing_done_files(job, day),
    )
    return Delivery(
        listing, key_of([*map(_as_listed, listing.files)]), key_of(listing.files, listing.findings)
    )


def _as_listed(file: SourceFile) -> dict[str, object]:
    """Stored acceptances are named after a digest of just these keys."""
    companions = [*map(_as_listed, file.companions)]
    return {"path": file.path, "size": file.size, "version": file.version, "companions": companions}
