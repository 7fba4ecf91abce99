"""A stage's error, as a finding that blocks the day."""

from ctrprep.errors import CtrprepError
from ctrprep.findings import Example, Finding, Severity


def finding_of(stage: str, error: CtrprepError) -> Finding:
    examples = (Example(error.file, error.line),) if error.file else ()
    details = (Severity.ERROR, error.message, error.hint, error.column, 1, examples)
    if stage == "convert":
        return Finding("model_not_converted", *details)
    if stage == "read":
        return Finding("rows_not_read", *details)
    return Finding("rows_not_scored", *details)
