"""An example that closes the loop: each ready day of the job `ads` trains tomorrow's challenger.

Run it beside `ctrprep serve`, with PREFECT_API_URL set to that server. The job scores the result from the
next day on, if it has `challengers: {retrained: trained/}` and that folder lies beside its output.
"""

from prefect import flow, get_run_logger
from prefect.events import DeploymentEventTrigger

from ctrprep.model.folders import newest_model
from ctrprep.model.load import load_model
from ctrprep.store.window import open_days


@flow
def train(folder: str, models: str = "", days: int = 3, learning_rate: float = 0.002) -> str:
    """Train on the last days, from the newest trained model or else the job's. Gives the new model's folder.

    Args:
        folder: That of the day which has become ready.
        models: Where trained models lie. By default it is `trained`, beside the job's output.
        days: How many days to train on. Those that are blocked are left out.
        learning_rate: For Adam.
    """
    from ctrprep.tamed_paddle import paddle

    output, _, day = folder.rstrip("/").rpartition("/")
    models = models or f"{output.rpartition('/')[0] or '.'}/trained"
    window = open_days(output, last=days, until=day, allow_gaps=True)
    model = load_model(models) if newest_model(models) else window.model
    if model is None:
        raise ValueError("The job has no model to start from.")
    label = next(column["name"] for column in window.columns if column["kind"] == "label")
    optimizer = paddle.optimizer.Adam(learning_rate, parameters=model.parameters(), lazy_mode=True)

    for batch in window.batches(batch_size=1024, shuffle_seed=0):
        logits = model(batch)["logits"].flatten()
        clicks = paddle.to_tensor(batch[label].values[:, 0], "float32")
        weights = window.weight_column and paddle.to_tensor(batch[window.weight_column].values[:, 0])
        paddle.nn.functional.binary_cross_entropy_with_logits(logits, clicks, weights).backward()
        optimizer.step()
        optimizer.clear_grad()

    model.save(f"{models}/{day}")
    get_run_logger().info("Trained %s/%s on %d rows", models, day, window.rows)
    return f"{models}/{day}"


def when_ready(job_name: str) -> DeploymentEventTrigger:
    return DeploymentEventTrigger(
        expect={"ctrprep.day.ready"},
        # A rerun that changes nothing is announced as a repeat, and is no reason to train again.
        match={"prefect.resource.id": f"ctrprep.dataset.{job_name}", "ctrprep.repeat": "false"},
        parameters={"folder": "{{ event.payload.folder }}"},
    )


if __name__ == "__main__":
    # One at a time, since each goes on from the one before.
    train.serve(name="train-ads", triggers=[when_ready("ads")], limit=1)
