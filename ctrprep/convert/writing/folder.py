"""Writes a graph as a model's folder, all but the manifest."""

import re
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ctrprep.convert.graph import Graph, Value
from ctrprep.convert.passes.parameters import id_limit
from ctrprep.convert.writing.code import Code
from ctrprep.convert.writing.prelude import build_prelude, outline
from ctrprep.errors import CtrprepError, ModelError
from ctrprep.model.arrays import write_arrays
from ctrprep.model.inputs import describe_inputs
from ctrprep.model.manifest import (
    CODE_FILE,
    INFERENCE_PREFIX,
    INFERENCE_PROGRAM_FILE,
    SCORING_PROGRAM_FILE,
    WEIGHTS_FILE,
    ModelManifest,
    TensorSpec,
)
from ctrprep.model.predictor import summary
from ctrprep.model.prelude_file import save_prelude
from ctrprep.model.values import Array
from ctrprep.tamed_paddle import paddle

_FRAMES_RECORDED = 6


def write_layer(graph: Graph, code: Code, folder: Path, *, easyrec: Path | None = None) -> ModelManifest:
    """Write the code, the weights and the prelude. The manifest says what they take and give."""

    def spec(name: str, value: Value) -> TensorSpec:
        return TensorSpec(name, value.dtype, value.shape, id_limit(graph, value))

    prelude = build_prelude(graph.needed_inputs, list(code.inputs.values()))
    (folder / CODE_FILE).write_text(code.text, encoding="utf-8")
    write_arrays(folder / WEIGHTS_FILE, ((name, _contents(value)) for name, value in code.members.items()))
    save_prelude(folder, prelude)
    inputs = [spec(*item) for item in graph.needed_inputs.items()]
    return ModelManifest(
        inputs=describe_inputs(inputs, outline(graph), easyrec=easyrec),
        layer_inputs=tuple(spec(*item) for item in code.inputs.items()),
        outputs=tuple(TensorSpec(name, value.dtype, value.shape) for name, value in graph.outputs.items()),
    )


def _contents(value: Value) -> Array:
    return value.constant if value.constant is not None else value.node.attrs["value"].read()


def write_inference_model(layer: Any, code: Code, folder: Path) -> None:
    """All of it but the program that is published, which is made from the one for scoring."""
    # The generated code already runs in both of Paddle's modes, and rewriting its syntax tree takes long.
    paddle.jit.not_to_static(type(layer).forward)
    specs = [
        paddle.static.InputSpec(list(value.dims), value.dtype, name) for name, value in code.inputs.items()
    ]
    with located(code, "could not be saved for inference"), _quick_tracing():
        paddle.jit.save(paddle.jit.to_static(layer, specs, full_graph=True), str(folder / INFERENCE_PREFIX))
    (folder / INFERENCE_PROGRAM_FILE).rename(folder / SCORING_PROGRAM_FILE)


@contextmanager
def _quick_tracing() -> Iterator[None]:
    """Paddle records the whole call stack for every op that it traces, which takes most of the time."""
    limit = getattr(sys, "tracebacklimit", 1000)
    sys.tracebacklimit = _FRAMES_RECORDED
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        sys.tracebacklimit = limit


@contextmanager
def located(code: Code, what: str) -> Iterator[None]:
    """Name the node behind an error that is raised in the generated code."""
    try:
        yield
    except (CtrprepError, MemoryError):
        raise
    except Exception as error:  # Paddle raises errors of every class
        # An error in tracing has its frames in its message.
        frames = "".join(traceback.format_exception(error))
        lines = re.findall(rf'{re.escape(CODE_FILE)}", line (\d+)', frames)
        node = next(filter(None, (code.line_nodes.get(int(line)) for line in reversed(lines))), None)
        place = f" at the {node.op} node {node.name!r}" if node else ""
        raise ModelError(
            f"The converted model {what}{place}: {summary(error)}.", hint="No model was written."
        ) from error
