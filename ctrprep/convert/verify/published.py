"""Writing `inference/`, and checking it the way that a user would load it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ctrprep.convert.verify.compare import Outputs, first_mismatch
from ctrprep.convert.verify.trials import Trial
from ctrprep.convert.writing.code import Code
from ctrprep.convert.writing.guards import OneDnnFor, write_guarded
from ctrprep.errors import ModelError
from ctrprep.model.load import Model
from ctrprep.model.manifest import INFERENCE_PREFIX, INFERENCE_PROGRAM_FILE, SCORING_PROGRAM_FILE
from ctrprep.model.predictor import PADDLE_ERRORS, plain_config, summary
from ctrprep.model.values import Array
from ctrprep.tamed_paddle import paddle

Batch = Sequence[Array]  # the Layer's inputs, or its outputs

_SIZED_BY_VALUES = ("DynamicPartition", "Where")


def publish_program(model: Model, code: Code, trials: Sequence[Trial]) -> list[Outputs]:
    """Write the fastest program that agrees with TensorFlow, and give its outputs under a plain `Config`."""
    folder, names = model.folder, [spec.name for spec in model.manifest.outputs]
    batches = [model.layer_arrays(trial.feed) for trial in trials]
    for onednn_for in onednn_choices(code, batches, [trial.rows for trial in trials]):
        write_guarded(folder / SCORING_PROGRAM_FILE, folder / INFERENCE_PROGRAM_FILE, onednn_for)
        try:
            for run in (run_with_jit_load, run_with_plain_config):
                results = [dict(zip(names, arrays, strict=True)) for arrays in run(folder, batches)]
                if found := first_mismatch(trials, results):
                    complaint = f"its {found[1]} ({found[0].name})"
                    break
            else:
                return results
        except PADDLE_ERRORS as error:
            complaint = summary(error)
    raise ModelError(
        f"The inference model disagrees with TensorFlow under Paddle's default settings: {complaint}.",
        hint="No model was written. This is a fault in ctrprep.",
    )


def onednn_choices(code: Code, batches: Sequence[Batch], rows: Sequence[int]) -> list[OneDnnFor]:
    """On an empty tensor oneDNN raises, crashes or gives stale memory, so it is not even tried on one."""
    shapes = [value.shape for node in code.lowered for value in (*node.inputs, *node.outputs)]
    has_open_lengths = any(shape is None or 0 in shape or shape.count(None) > 1 for shape in shapes)
    has_rows_without_values = any(
        value.dims[:1] == (None,) and len(array) < count
        for batch, count in zip(batches, rows, strict=True)
        for value, array in zip(code.inputs.values(), batch, strict=True)
    )
    picks_values = any(node.op in _SIZED_BY_VALUES for node in code.lowered)
    fills_empty_rows = any(value.op == "SparseFillEmptyRows" for value in code.inputs.values())
    pools_bare_lists = not fills_empty_rows and any("Segment" in node.op for node in code.lowered)
    may_be_empty = has_open_lengths or has_rows_without_values or picks_values or pools_bare_lists
    return [choice for choice in OneDnnFor if not (may_be_empty and choice is OneDnnFor.ALL)]


def run_with_plain_config(folder: Path, batches: Sequence[Batch]) -> Iterator[Batch]:
    predictor = paddle.inference.create_predictor(plain_config(folder, INFERENCE_PROGRAM_FILE))
    for batch in batches:
        for name, array in zip(predictor.get_input_names(), batch, strict=True):
            predictor.get_input_handle(name).copy_from_cpu(array)
        predictor.run()
        yield [predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()]


def run_with_jit_load(folder: Path, batches: Sequence[Batch]) -> Iterator[Batch]:
    layer = paddle.jit.load(str(folder / INFERENCE_PREFIX))
    for batch in batches:
        yield [tensor.numpy() for tensor in paddle.utils.flatten(layer(*map(paddle.to_tensor, batch)))]
