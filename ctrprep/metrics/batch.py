"""The columns of one batch, each converted once for all monitors."""

from collections.abc import Iterable
from typing import Any

from ctrprep.config.monitors import MonitorSpec
from ctrprep.errors import DataError, UsageError, suggest
from ctrprep.metrics.cells import Cells


class BadValue(DataError):
    """A value that a monitor cannot count, in row `row` of the batch, from 0."""

    row: int

    def __init__(self, column: str, cells: Cells, row: int, rule: str, hint: str = "") -> None:
        self.row = row
        self._problem = f"{column!r} has {cells.show(row)}, but {rule}."
        super().__init__(f"Row {row} of the batch (from 0): {self._problem}", hint=hint, column=column)

    def at(self, file: str, line: int) -> DataError:
        return DataError(self._problem, hint=self.hint, file=file, line=line, column=self.column)


def read_columns(batch: Any, specs: Iterable[MonitorSpec]) -> dict[str, Cells]:
    """What the monitors need of a mapping, a DataFrame or an Arrow table."""
    if not hasattr(batch, "keys") and not hasattr(batch, "column_names"):
        raise UsageError(f"A batch must be a mapping of columns or a table, not {type(batch).__name__}.")
    names = list(batch.keys() if hasattr(batch, "keys") else batch.column_names)
    columns: dict[str, Cells] = {}
    for spec in specs:
        for name in spec.columns:
            if name not in names:
                message = f"There is no column {name!r}, which the monitor {spec.name!r} needs."
                raise DataError(message, hint=suggest(name, map(str, names)), column=name)
            if name not in columns:
                columns[name] = _cells(name, batch[name])
    if len({len(cells) for cells in columns.values()}) > 1:
        lengths = ", ".join(f"{name!r} has {len(cells)}" for name, cells in columns.items())
        raise DataError(f"The columns differ in their number of rows: {lengths}.")
    return columns


def _cells(name: str, column: Any) -> Cells:
    try:
        return Cells.of(column)
    except ValueError as error:
        raise DataError(
            f"{name!r} must have one value per row, but {error}.",
            hint="Of two class probabilities, pass the second.",
            column=name,
        ) from error
