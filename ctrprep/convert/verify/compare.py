"""Running a written model in each of its forms, and measuring how far it is from TensorFlow."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ctrprep.convert.verify.trials import Trial
from ctrprep.convert.writing.code import Code
from ctrprep.convert.writing.folder import located, write_inference_model
from ctrprep.errors import DataError, ModelError
from ctrprep.model.layer import load_layer
from ctrprep.model.load import Model
from ctrprep.model.manifest import ModelManifest
from ctrprep.model.values import Array
from ctrprep.tamed_paddle import paddle

TOLERANCE = 1e-4  # absolute, and relative for values beyond 1

LAYER, PREDICTOR, ONEDNN = "Layer", "predictor", "predictor with oneDNN"

Outputs = dict[str, Array]


def run_forms(
    folder: Path, manifest: ModelManifest, code: Code, feeds: Sequence[Mapping[str, Array]]
) -> dict[str, list[Outputs]]:
    """The outputs for each feed, from each way of running the model. This writes the inference model."""

    def predictions(*, onednn: bool) -> list[Outputs]:
        return list(map(Model(folder, replace(manifest, onednn=onednn)).predict, feeds))

    try:
        eager = _run_layer_and_save(Model(folder, manifest), code, feeds)
        results = {LAYER: eager, PREDICTOR: predictions(onednn=False)}
        if manifest.onednn:
            with suppress(ModelError):  # the plain engine has just run the same files
                results[ONEDNN] = predictions(onednn=True)
        return results
    except DataError as error:
        raise ModelError(
            f"The converted model refuses inputs that TensorFlow takes. {error.message}",
            hint="No model was written.",
        ) from error


def _run_layer_and_save(model: Model, code: Code, feeds: Sequence[Mapping[str, Array]]) -> list[Outputs]:
    names = [spec.name for spec in model.manifest.outputs]
    results = []
    with located(code, "failed in Paddle"), paddle.no_grad():
        layer = load_layer(model.folder)
        for feed in feeds:
            tensors = layer(*model.layer_inputs(feed))
            results.append({name: tensor.numpy() for name, tensor in zip(names, tensors, strict=True)})
    write_inference_model(layer, code, model.folder)
    return results


def first_mismatch(trials: Sequence[Trial], results: Sequence[Outputs]) -> tuple[Trial, str] | None:
    for trial, outputs in zip(trials, results, strict=True):
        for name, expected in trial.expected.items():
            if not agrees(outputs[name], expected):
                return trial, f"output {name!r} {mismatch(outputs[name], expected)}"
    return None


def largest_difference(actual: Array, expected: Array) -> float:
    """Infinite where they cannot be compared."""
    return float(_differences(actual, expected).max(initial=0))


def agrees(actual: Array, expected: Array) -> bool:
    differences = _differences(actual, expected)
    if expected.dtype.kind != "f":
        return not differences.any()
    scale = np.abs(np.nan_to_num(expected, posinf=0, neginf=0)).clip(min=1)
    return bool(np.isfinite(differences).all() and (differences <= TOLERANCE * scale).all())


def mismatch(actual: Array, expected: Array) -> str:
    if actual.dtype != expected.dtype or not _same_shape(actual, expected):
        return f"is {actual.dtype} {list(actual.shape)}, not {expected.dtype} {list(expected.shape)}"
    return f"differs by up to {largest_difference(actual, expected):.3g}"


def _differences(actual: Array, expected: Array) -> Array:
    if actual.dtype != expected.dtype or not _same_shape(actual, expected):
        return np.array(math.inf)
    actual = actual.reshape(expected.shape)
    with np.errstate(invalid="ignore"):
        gaps = np.abs(actual.astype(np.float64) - expected.astype(np.float64))
    if expected.dtype.kind != "f":
        gaps = np.maximum(gaps, 1)  # large integers may round to the same float
    # Kernels differ in whether NaN survives a maximum, so TensorFlow's NaN is no answer to compare with.
    is_same = (actual == expected) | np.isnan(expected)
    return np.where(is_same, 0, np.where(np.isnan(gaps), math.inf, gaps))


def _same_shape(actual: Array, expected: Array) -> bool:
    """A Squeeze without axes also drops the batch axis of a single row, which the converted model keeps."""
    return actual.shape in (expected.shape, (1, *expected.shape))
