from prefect import State

from ctrprep.sources.splits import Split
from ctrprep.stages import score
from ctrprep.stages.run import Run
from ctrprep.store.stage import StageOutput
from ctrprep.tasks.stage_task import shown, stage_task


@stage_task("score", "score {place}")
def score_split(
    run: Run, split: Split, place: str, scoring: score.Scoring, lines_before: int
) -> State[StageOutput]:
    """Predict the good rows of one split, and feed the monitors."""
    return shown(score.score_split(run, split, scoring, lines_before))
