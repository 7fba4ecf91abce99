"""Deciding whether a written model may be published."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ctrprep.convert.plan import Plan
from ctrprep.convert.verify.compare import (
    LAYER,
    ONEDNN,
    PREDICTOR,
    first_mismatch,
    run_forms,
)
from ctrprep.convert.verify.diagnose import first_divergence
from ctrprep.convert.verify.onednn_choices import onednn_choices
from ctrprep.convert.verify.trials import Trial
from ctrprep.errors import ModelError
from ctrprep.model.inference.agreement import TOLERANCE, largest_difference
from ctrprep.model.inference.publishing import Outputs, publish_program
from ctrprep.model.load import Model
from ctrprep.model.manifest import Difference, ModelManifest


def verify(
    plan: Plan, manifest: ModelManifest, trials: Sequence[Trial], folder: Path, scratch: Path
) -> ModelManifest:
    """The manifest with the measured differences. Raises ModelError if they are too large."""
    notices = _notices_of_nan(trials)
    if _is_by_row(trials[0]) and not any(map(_tells_rows_apart, trials)):
        notices.append("The outputs hardly vary on these inputs, so the check is weak; try a real --sample.")
    results = run_forms(folder, manifest, plan.code, [trial.feed for trial in trials])
    for form in (LAYER, PREDICTOR):
        if found := first_mismatch(trials, results[form]):
            trial, complaint = found
            raise ModelError(
                f"The converted model disagrees with TensorFlow ({trial.name}): the {form}'s {complaint}. "
                + first_divergence(plan.graph, trial.feed, form, scratch / "probe"),
                hint="No model was written.",
            )
    if manifest.onednn and (ONEDNN not in results or first_mismatch(trials, results[ONEDNN])):
        notices.append("Scoring will do without oneDNN, and be slower: with it, the model fails this check.")
        results.pop(ONEDNN, None)
    batches = list(map(Model(folder, manifest).layer_arrays, (trial.feed for trial in trials)))
    choices = onednn_choices(plan.code, batches, [trial.rows for trial in trials])
    expected = [trial.expected for trial in trials]
    onednn_for, published = publish_program(folder, choices, batches, expected, "TensorFlow")
    differences = []
    for index, trial in enumerate(trials):
        layer, *predictors = (_largest(outputs[index], trial) for outputs in [*results.values(), published])
        differences.append(Difference(trial.name, trial.rows, layer, max(predictors)))
    return replace(
        manifest,
        onednn=ONEDNN in results,
        onednn_for=onednn_for.name,
        tolerance=TOLERANCE,
        differences=tuple(differences),
        notices=(*manifest.notices, *notices),
    )


def _largest(outputs: Outputs, trial: Trial) -> float:
    return max(largest_difference(outputs[name], expected) for name, expected in trial.expected.items())


def _is_by_row(trial: Trial) -> bool:
    return trial.rows > 1 and all(array.shape[:1] == (trial.rows,) for array in trial.expected.values())


def _tells_rows_apart(trial: Trial) -> bool:
    outputs = [np.nan_to_num(array, posinf=0, neginf=0).astype(float) for array in trial.expected.values()]
    return any(np.ptp(array, axis=0).max() > TOLERANCE for array in outputs if array.ndim and array.size)


def _notices_of_nan(trials: Sequence[Trial]) -> list[str]:
    notices = []
    for name in trials[0].expected:
        is_nan = {trial.name: np.isnan(trial.expected[name]) for trial in trials}
        if batches := [batch for batch, mask in is_nan.items() if mask.any()]:
            if all(mask.all() for mask in is_nan.values()):
                raise ModelError(
                    f"TensorFlow gives nothing but NaN for {name!r}, so the conversion cannot be verified.",
                    hint="Check the model's weights, or give inputs that suit it with --sample.",
                )
            notices.append(
                f"TensorFlow gives NaN in {name!r} ({', '.join(batches)}); those are not compared."
            )
    return notices
