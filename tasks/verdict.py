from prefect import State, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed, Failed


@task(name="verdict", task_run_name="verdict", cache_policy=NO_CACHE, persist_result=False)
def show_verdict(is_ready: bool, message: str) -> State[None]:
    """Ends as the day does, so that the tasks of a blocked run are not all green."""
    return Completed(name="Ready", message=message) if is_ready else Failed(name="Blocked", message=message)
