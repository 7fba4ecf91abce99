import re

from prefect.artifacts import create_markdown_artifact

from ctrprep.report.markdown import render_markdown
from ctrprep.stages.publish import publish_day
from ctrprep.stages.run import Run
from ctrprep.store.layout import MANIFEST
from ctrprep.store.manifest import Manifest
from ctrprep.tasks.stage_task import stage_task


@stage_task("publish")
def publish(run: Run, manifest: Manifest, profile_path: str) -> str:
    """Write the report, the manifest and, for a ready day, the marker. Gives the manifest's path."""
    publish_day(run, manifest, profile_path)
    create_markdown_artifact(
        render_markdown(manifest),
        key=re.sub("[^a-z0-9]+", "-", f"ctrprep-{run.job.name}-{run.day}".lower()),
        description=f"Summary of {run.day}: {manifest.verdict}",
    )
    return run.output.day(run.day, MANIFEST)
