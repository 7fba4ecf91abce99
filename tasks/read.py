from prefect import State

from ctrprep.sources.splits import Split
from ctrprep.stages import read
from ctrprep.stages.run import Run
from ctrprep.store.stage import StageOutput
from ctrprep.tasks.stage_task import shown, stage_task


@stage_task("read", "read {place}")
def read_split(run: Run, split: Split, place: str, for_scoring: list[str]) -> State[StageOutput]:
    """Encode the good rows of one split as training batches."""
    return shown(read.read_split(run, split, for_scoring))
