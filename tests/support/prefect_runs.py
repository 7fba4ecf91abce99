from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort

from tests.support.processes import eventually


def last_flow_run(client):
    return client.read_flow_runs(sort=FlowRunSort.START_TIME_DESC, limit=1)[0]


def finished_tasks(client, flow_run, last):
    """The run's tasks by name, once the server, which hears of them late, has heard the `last` one end."""

    def look():
        runs = client.read_task_runs(flow_run_filter=FlowRunFilter(id={"any_": [flow_run.id]}))
        tasks = {task.name: task for task in runs}
        return last in tasks and all(task.state and task.state.is_final() for task in runs) and tasks

    return eventually(look)


def events_of(client, job_name):
    query = {"filter": {"resource": {"id": [f"ctrprep.dataset.{job_name}"]}, "order": "ASC"}}
    return client.request("POST", "/events/filter", json=query).json()["events"]
