"""Which monitors a job has, and where each of their columns comes from."""

from collections.abc import Sequence

from ctrprep.config.job import Job
from ctrprep.config.loaded import LoadedConfig
from ctrprep.config.monitors import MonitorSpec, default_monitors
from ctrprep.errors import ConfigError, suggest
from ctrprep.metrics.monitors_file import load_monitors
from ctrprep.scan.kept import raw_column_names

# What EasyRec, Estimators and others call a binary model's probability.
_PROBABILITY_NAMES = ("probs", "logistic", "probability", "prob", "probabilities", "prediction", "score")


def choose_monitors(job: Job, config: LoadedConfig, outputs: Sequence[str]) -> tuple[MonitorSpec, ...]:
    """The job's own monitors, or else one for each binary label that a model output predicts."""
    if job.monitors:
        monitors = load_monitors(job.monitors)
    else:
        monitors = default_monitors(config, _outputs_by_label(config, outputs))
    known = [*outputs, *(label.name for label in config.schema.labels), *raw_column_names(config.schema)]
    for monitor in monitors:
        for column in monitor.columns:
            if column not in known:
                raise ConfigError(
                    f"Monitor {monitor.name!r} needs {column!r}, which is no column of the data"
                    + (" and no output of the model." if job.model else ", and the job has no model."),
                    hint=suggest(column, dict.fromkeys(known)),
                    file=job.monitors or job.schema,
                )
    names = [monitor.name for monitor in monitors]
    for name in job.gates.monitors:
        if name not in names:
            message = f"`gates.monitors` names {name!r}, which is no monitor."
            raise ConfigError(message, hint=suggest(name, names), file=job.path)
    return monitors


def _outputs_by_label(config: LoadedConfig, outputs: Sequence[str]) -> dict[str, str]:
    chosen = {}
    for position, label in enumerate(config.schema.labels):
        towers = [tower for tower, tower_label in config.towers if tower_label == label.name]
        candidates = [f"probs_{name}" for name in (*towers, label.name)] + [*towers, f"{label.name}_pred"]
        if position == 0:
            candidates += [*_PROBABILITY_NAMES, *(outputs if len(outputs) == 1 else ())]
        if output := next((name for name in candidates if name in outputs), None):
            chosen[label.name] = output
    return chosen
