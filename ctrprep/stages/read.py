"""The read stage: a split's good rows, encoded and stored as training batches."""

from dataclasses import asdict
from typing import Any

from ctrprep.prepared.writer import write_split
from ctrprep.sources.splits import Split
from ctrprep.stages.run import Run
from ctrprep.store.layout import PARTS
from ctrprep.store.stage import StageOutput

# Raise it with any change to the results of parsing or encoding.
LOGIC_VERSION = 2


def read_split(run: Run, split: Split) -> StageOutput:
    """The facts are those of a `PreparedPart`."""
    job = run.job

    def build(folder: str) -> dict[str, Any]:
        part = write_split(
            run.schema, split, folder, file_format=job.format, keep=job.keep, threads=run.threads
        )
        return asdict(part)

    return run.split_stage(PARTS, split, (LOGIC_VERSION, job.format, job.keep), build)
