"""The last stage: the day's history, report, manifest and marker."""

from functools import partial

from ctrprep import storage
from ctrprep.profile.day import Profile
from ctrprep.report.html import render_html
from ctrprep.stages.run import Run
from ctrprep.store.history import History
from ctrprep.store.manifest import Manifest
from ctrprep.store.publish import publish


def publish_day(run: Run, manifest: Manifest, profile_path: str) -> None:
    record_profile = partial(_record_profile, run, manifest, profile_path)
    publish(run.output, manifest, render_html(manifest), record_profile)


def _record_profile(run: Run, manifest: Manifest, profile_path: str) -> None:
    history = History(run.output.profiles)
    if manifest.is_ready:
        profile = Profile.from_bytes(storage.read_bytes(profile_path))
        history.record(run.day, profile, accepted=manifest.acceptance is not None)
    elif manifest.rows:  # a day whose logs have since expired keeps its place in the baseline
        history.forget(run.day)
