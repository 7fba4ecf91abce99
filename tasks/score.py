from prefect import State

from ctrprep.sources.splits import Split
from ctrprep.stages import score
from ctrprep.stages.run import Run
from ctrprep.store.stage import StageOutput
from ctrprep.tasks.stage_task import shown, stage_task


@stage_task("score", "score {place}")
def score_part(
    run: Run, split: Split, place: str, part: StageOutput, scoring: score.Scoring, lines_before: int
) -> State[StageOutput]:
    """Predict the rows of one prepared part, and feed the monitors."""
    return shown(score.score_part(run, split, part, scoring, lines_before))
