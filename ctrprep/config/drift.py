"""What counts as drift, and what is done about it: the `drift` section of a job."""

from enum import StrEnum
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from ctrprep.config.schema import Schema
from ctrprep.config.validation import ByName, Choice, Invalid, Settings
from ctrprep.errors import ConfigError, suggest

ROWS = "rows"  # stands for the day's volume wherever a column is named


class Action(StrEnum):
    BLOCK = "block"
    WARN = "warn"
    OFF = "off"


def _above_one(factor: float) -> float:
    if factor <= 1:
        hint = "1.25 allows a rise by a quarter, or a fall by a fifth."
        raise Invalid(f"must be a factor above 1, but is {factor:g}.", hint)
    return factor


_Threshold = Annotated[float, AfterValidator(_above_one)] | None


class ColumnSettings(Settings):
    """A threshold is the smallest factor, up or down, that counts as a change."""

    short_for = "action"

    action: Choice[Action] | None = None
    rows: _Threshold = None
    label_rate: _Threshold = None
    repeats: _Threshold = None
    presence: _Threshold = None
    scale: _Threshold = None
    length: _Threshold = None
    top_share: _Threshold = None
    ids: _Threshold = None


class DriftSettings(ColumnSettings):
    action: Choice[Action] = Action.BLOCK
    columns: ByName[ColumnSettings] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _rows_is_for_the_day(self) -> Self:
        for name, column in self.columns.items():
            if column.rows and name != ROWS:
                hint = "It is the threshold of the day's volume. Set it beside `columns`."
                raise Invalid("does not apply to a column.", hint, at=("columns", name, ROWS))
        return self

    def action_for(self, column: str) -> Action:
        return self.columns.get(column, self).action or self.action

    def threshold_for(self, column: str, name: str) -> float | None:
        return getattr(self.columns.get(column), name, None) or getattr(self, name, None)

    def check_columns(self, schema: Schema) -> None:
        names = [ROWS, *schema.column_names]
        for column in self.columns:
            if column not in names:
                raise ConfigError(
                    f"The drift settings name the column {column!r}, which is no input field or slot.",
                    hint=suggest(column, names),
                )
