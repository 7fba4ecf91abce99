"""The conversion stage. Its output depends on no day, so days share it."""

from typing import Any

from ctrprep.config.job import ModelSource
from ctrprep.convert.child import convert
from ctrprep.convert.request import DayRows, Request
from ctrprep.convert.source import resolve_source, source_digest
from ctrprep.stages.run import InputChanged, Run
from ctrprep.store.locks import exclusive
from ctrprep.store.stage import StageOutput, key_of, reuse_or_build

# Raise it with any change to what the converter writes.
LOGIC_VERSION = 2


def convert_model(run: Run, model: ModelSource, data_paths: tuple[str, ...]) -> StageOutput:
    """Convert the model, and check it against TensorFlow on the first rows of `data_paths`."""
    source = resolve_source(model.path)
    digest = source_digest(source)
    request = Request(
        source=source,
        signature=model.signature,
        inputs=model.inputs,
        outputs=model.outputs,
        shapes=model.shapes,
        rows=DayRows(run.job.schema, data_paths, model.bind, run.job.functions),
    )

    def build(folder: str) -> dict[str, Any]:
        convert(request, folder, timeout=model.timeout_minutes * 60)
        if source_digest(source) != digest:
            raise InputChanged("The model changed while it was being converted.", file=source)
        return {}

    key = key_of(LOGIC_VERSION, digest, model.signature, model.inputs, model.outputs, model.shapes)
    with exclusive(run.output.lock(f"model-{key}")):
        return reuse_or_build(run.output.models, key, build, force=run.force)
