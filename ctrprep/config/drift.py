"""What counts as drift, and what is done about it: the `drift` section of a job."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from ctrprep.config.schema import Schema
from ctrprep.config.yaml_file import Value
from ctrprep.errors import ConfigError, suggest

ROWS = "rows"  # stands for the day's volume wherever a column is named
COLUMN_THRESHOLDS = ("label_rate", "presence", "scale", "length", "top_share", "ids")


class Action(StrEnum):
    BLOCK = "block"
    WARN = "warn"
    OFF = "off"


@dataclass(frozen=True)
class ColumnSettings:
    action: Action | None = None
    thresholds: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class DriftSettings:
    """A threshold is the smallest factor, up or down, that counts as a change."""

    action: Action = Action.BLOCK
    thresholds: Mapping[str, float] = field(default_factory=dict)
    columns: Mapping[str, ColumnSettings] = field(default_factory=dict)

    def action_for(self, column: str) -> Action:
        return self.columns.get(column, ColumnSettings()).action or self.action

    def threshold_for(self, column: str, name: str) -> float | None:
        return self.columns.get(column, ColumnSettings()).thresholds.get(name, self.thresholds.get(name))

    def check_columns(self, schema: Schema) -> None:
        names = [
            ROWS,
            *(part.name for parts in (schema.labels, schema.fields, schema.slots) for part in parts),
        ]
        for column in self.columns:
            if column not in names:
                raise ConfigError(
                    f"The drift settings name the column {column!r}, which is no input field or slot.",
                    hint=suggest(column, dict.fromkeys(names)),
                )


def read_drift_settings(value: Value) -> DriftSettings:
    """From an action alone, or a mapping of an action, thresholds, and the same for single columns."""
    common = _column_settings(value, (ROWS, *COLUMN_THRESHOLDS), other_keys=("columns",))
    listed = value.mapping().get("columns") if value.is_mapping else None
    columns = {
        name: _column_settings(entry, (ROWS, *COLUMN_THRESHOLDS) if name == ROWS else COLUMN_THRESHOLDS)
        for name, entry in (listed.mapping() if listed else {}).items()
    }
    return DriftSettings(common.action or Action.BLOCK, common.thresholds, columns)


def _column_settings(
    value: Value, names: tuple[str, ...], other_keys: tuple[str, ...] = ()
) -> ColumnSettings:
    if not value.is_mapping:
        return ColumnSettings(_action(value))
    entries = value.mapping(("action", *names, *other_keys))
    return ColumnSettings(
        _action(entries["action"]) if "action" in entries else None,
        {name: _factor(entries[name]) for name in names if name in entries},
    )


def _action(value: Value) -> Action:
    return Action(value.choice(list(Action)))


def _factor(value: Value) -> float:
    factor = value.number()
    if factor <= 1:
        raise value.error(
            f"`{value.key}` must be a factor above 1, but is {value.text()}.",
            "1.25 allows a rise by a quarter, or a fall by a fifth.",
        )
    return factor
