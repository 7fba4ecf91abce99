"""Evaluates conditions on columns of good rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ctrprep.columns.arrow_arrays import nulls_of, numbers_of
from ctrprep.columns.raw import GivenColumns
from ctrprep.errors import UsageError
from ctrprep.sql import engine
from ctrprep.sql.operands import Operand, as_arrow

FALSE, TRUE, UNKNOWN, FAULTY = range(4)  # UNKNOWN is SQL's NULL; FAULTY is a row that raised an error


@dataclass(frozen=True)
class Condition:
    sql: str
    operands: tuple[Operand, ...]

    def require_sound(self) -> None:
        if not self.operands:
            hint = "Text in single quotes is a value; put a column's name in double quotes, or in none."
            raise UsageError("It names no column.", hint=hint)
        rows = _relation({operand: operand.no_rows() for operand in self.operands})
        [result] = rows.filter(self.sql).project(self.sql).types
        if str(result) != "BOOLEAN":
            raise UsageError(f"It gives a {result}, not true or false.", hint="Compare it with something.")


def evaluate(conditions: Sequence[Condition], given: GivenColumns) -> list[NDArray[np.uint8]]:
    """What each condition says of each row. One query serves all, since starting it costs the most."""
    operands = dict.fromkeys(operand for condition in conditions for operand in condition.operands)
    readings = {operand: operand.read(given) for operand in operands}
    rows = _relation({operand: as_arrow(reading) for operand, reading in readings.items()})
    try:
        answers = rows.project(", ".join(f"({each.sql}) AS c{n}" for n, each in enumerate(conditions)))
        outcomes = [*map(_outcome, answers.to_arrow_table().columns)]
    except duckdb.Error:  # catching each row's error takes half as long again
        answers = rows.project(", ".join(_outcomes(conditions)))
        outcomes = [*map(_outcome, answers.to_arrow_table().columns)]
    for condition, outcome in zip(conditions, outcomes, strict=True):
        for operand in condition.operands:
            if (unreadable := readings[operand].unreadable) is not None:
                outcome[unreadable & (outcome == UNKNOWN)] = FAULTY
    return outcomes


def _outcome(column: Any) -> NDArray[np.uint8]:
    array = column.combine_chunks()
    outcome, nulls = numbers_of(array).astype(np.uint8), nulls_of(array)
    return outcome if nulls is None else np.maximum(outcome, nulls * np.uint8(UNKNOWN))


def _outcomes(conditions: Sequence[Condition]) -> Iterable[str]:
    for index, condition in enumerate(conditions):
        answer = f"coalesce(({condition.sql})::UTINYINT, {UNKNOWN}::UTINYINT)"
        yield f"coalesce(try({answer}), {FAULTY}::UTINYINT) AS c{index}"


def _relation(columns: Mapping[Operand, Any]) -> Any:
    batch = pa.RecordBatch.from_arrays([*columns.values()], [operand.alias for operand in columns])
    return engine.cursor().from_arrow(batch)
