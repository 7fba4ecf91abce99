from ctrprep.stages.report import Results, assemble_manifest
from ctrprep.stages.run import Run
from ctrprep.store.manifest import Manifest
from ctrprep.tasks.stage_task import stage_task


@stage_task("report")
def report(run: Run, results: Results) -> Manifest:
    """Merge the metrics, apply the gates and decide the verdict."""
    return assemble_manifest(run, results)
