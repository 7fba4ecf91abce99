from prefect import State
from prefect.states import Completed, Failed

from ctrprep.tasks.stage_task import stage_task


@stage_task("verdict")
def show_verdict(is_ready: bool, message: str) -> State[str]:
    """Ends as the day does, so that the tasks of a blocked run are not all green."""
    if is_ready:
        return Completed(name="Ready", message=message, data=message)
    return Failed(name="Blocked", message=message)
