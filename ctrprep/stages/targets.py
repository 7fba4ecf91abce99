"""What a job measures, and where each column for that comes from."""

from collections.abc import Sequence

from ctrprep.config.job import Job
from ctrprep.config.loaded import LoadedConfig
from ctrprep.config.monitors import MonitorSpec, default_monitors
from ctrprep.config.skew import SKEW
from ctrprep.errors import ConfigError, suggest
from ctrprep.metrics.cells import Cells
from ctrprep.metrics.methods import METHODS
from ctrprep.metrics.monitors_file import load_monitors
from ctrprep.metrics.skew import FIGURES, SkewSpec
from ctrprep.profile.summary import ColumnKind, ColumnSummary
from ctrprep.scan.kept import raw_column_names

# What EasyRec, Estimators and others call a binary model's probability.
_PROBABILITY_NAMES = ("probs", "logistic", "probability", "prob", "probabilities", "prediction", "score")
_FEW_NUMBERS, _FEW_IDS = 16, 500


def choose_monitors(job: Job, config: LoadedConfig, outputs: Sequence[str]) -> tuple[MonitorSpec, ...]:
    """The job's own monitors, or else one for each binary label that a model output predicts."""
    if job.monitors:
        monitors = load_monitors(job.monitors)
    else:
        monitors = default_monitors(config, outputs_by_label(config, outputs))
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
    _check_gates(job, monitors)
    return monitors


def check_before_the_model(job: Job, config: LoadedConfig) -> None:
    """What can be known to be wrong while the model's outputs are not."""
    if job.model is None:
        choose_monitors(job, config, outputs=())
    elif job.monitors:
        _check_gates(job, load_monitors(job.monitors))
    else:
        _check_gates(job, default_monitors(config, {label.name: "" for label in config.schema.labels}))
    if job.skew and job.model is None:
        hint = "Give the job the `model` that served the logged predictions."
        raise ConfigError("`skew` needs a model to compare with.", hint=hint, file=job.path)
    known = raw_column_names(config.schema)
    for name in (job.skew.logged, *job.skew.slices) if job.skew else ():
        if name not in known:
            message = f"`skew` names {name!r}, which is no input field."
            raise ConfigError(message, hint=suggest(name, known), file=job.path)


def plan_skew(
    job: Job,
    config: LoadedConfig,
    outputs: Sequence[str],
    monitors: Sequence[MonitorSpec],
    profile: Sequence[ColumnSummary],
) -> SkewSpec | None:
    """Slices by the columns that were asked for, by each with few values, and by ranges of each number."""
    if (skew := job.skew) is None:
        return None
    schema = config.schema
    output = skew.output or next(iter(outputs_by_label(config, outputs).values()), "")
    if output not in outputs:
        message = f"`skew.output` must name an output of the model, but is {output!r}."
        raise ConfigError(message, hint=suggest(output, outputs), file=job.path)
    fields = {field.name: field for field in schema.fields}
    asked = (*skew.slices, *(name for monitor in monitors for name in monitor.slices))
    slices: dict[str, tuple[float, ...]] = {name: () for name in asked if name in raw_column_names(schema)}
    for column in profile:
        if column.name in fields and column.kind != ColumnKind.LABEL and column.mean_length is None:
            if column.kind == ColumnKind.NUMBERS and column.distinct > _FEW_NUMBERS:
                slices[column.name] = tuple(sorted({float(f"{each:.3g}") for each in column.quantiles[2:-1]}))
            elif column.distinct <= _FEW_IDS:
                slices[column.name] = ()
    slices.pop(skew.logged, None)
    default = fields[skew.logged].default if skew.logged in fields else None
    filler = float(Cells.of([default or "0"]).numbers[0])
    return SkewSpec(skew.logged, output, skew.tolerance, filler, tuple(slices.items()))


def _check_gates(job: Job, monitors: Sequence[MonitorSpec]) -> None:
    kinds = {spec.name: METHODS[spec.method].monitor for spec in monitors}
    figures = {name: (*kind.figures, *kind.detail_figures) for name, kind in kinds.items()}
    if job.skew and SKEW in figures:
        message = f"A monitor is named {SKEW!r}, which is the name of the job's `skew`."
        raise ConfigError(message, hint="Give the monitor another name.", file=job.monitors)
    job.gates.check_figures(figures | ({SKEW: FIGURES} if job.skew else {}), job.path)


def outputs_by_label(config: LoadedConfig, outputs: Sequence[str]) -> dict[str, str]:
    chosen = {}
    for position, label in enumerate(config.schema.labels):
        towers = [tower for tower, tower_label in config.towers if tower_label == label.name]
        candidates = [f"probs_{name}" for name in (*towers, label.name)] + [*towers, f"{label.name}_pred"]
        if position == 0:
            candidates += [*_PROBABILITY_NAMES, *(outputs if len(outputs) == 1 else ())]
        if output := next((name for name in candidates if name in outputs), None):
            chosen[label.name] = output
    return chosen
