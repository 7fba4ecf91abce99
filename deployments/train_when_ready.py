"""An example: a training flow that starts when the job named `ads` publishes a ready day.

Run it beside `ctrprep serve`, with PREFECT_API_URL set to that server, and put your training in `train`.
"""

from prefect import flow, get_run_logger
from prefect.events import DeploymentEventTrigger

from ctrprep.store.day import open_day


@flow
def train(folder: str) -> None:
    """Train on one prepared day."""
    day = open_day(folder)
    rows = sum(len(batch) for batch in day.batches(batch_size=4096, shuffle_seed=0))
    get_run_logger().info("Went through %d rows of %s", rows, folder)


def when_ready(job_name: str) -> DeploymentEventTrigger:
    return DeploymentEventTrigger(
        expect={"ctrprep.day.ready"},
        # A rerun that changes nothing is announced as a repeat, and is no reason to train again.
        match={"prefect.resource.id": f"ctrprep.dataset.{job_name}", "ctrprep.repeat": "false"},
        parameters={"folder": "{{ event.payload.folder }}"},
    )


if __name__ == "__main__":
    train.serve(name="train-ads", triggers=[when_ready("ads")])
