"""Makes a result the day's own. The manifest is the moment at which it does."""

from datetime import datetime, timedelta

from ctrprep import storage
from ctrprep.store.history import published_manifest, write_summary
from ctrprep.store.layout import MANIFEST, REPORT, SUCCESS, Output
from ctrprep.store.manifest import Manifest
from ctrprep.store.versions import write_record

# How long outputs stay after a rerun has replaced them, so that open readers finish.
GRACE = timedelta(days=1)


def publish(output: Output, manifest: Manifest, report: str) -> None:
    day = manifest.day
    superseded = _superseded(published_manifest(output, day), manifest)
    if not manifest.is_ready:
        storage.remove(output.day(day, SUCCESS))
    storage.write_atomically(output.day(day, REPORT), report.encode(errors="backslashreplace"))
    write_record(output.day(day, MANIFEST), manifest.model_copy(update={"superseded": superseded}))
    write_summary(output, manifest.summary())
    if manifest.is_ready:
        storage.write_atomically(output.day(day, SUCCESS), b"")
    # Without a lock, another run may have published in between. The marker follows whichever manifest won.
    current = published_manifest(output, day)
    if current and not current.is_ready:
        storage.remove(output.day(day, SUCCESS))


def _superseded(previous: Manifest | None, manifest: Manifest) -> dict[str, datetime]:
    if previous is None:
        return {}
    now = manifest.finished_at
    folders = previous.superseded | dict.fromkeys(previous.stage_folders, now)
    in_use = set(manifest.stage_folders)
    return {name: since for name, since in folders.items() if name not in in_use and now - since < GRACE}
