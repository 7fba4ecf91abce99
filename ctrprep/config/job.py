"""The job file: where a day's data and model are, what makes the day fit, and where the result goes."""

import os
import re
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any, Literal
from zoneinfo import ZoneInfo, available_timezones

from ctrprep import storage
from ctrprep.config.budget import DEFAULT_BAD_ROW_RATE
from ctrprep.config.day_pattern import DayPattern
from ctrprep.config.drift import DriftSettings, read_drift_settings
from ctrprep.config.own_functions import read_references
from ctrprep.config.yaml_file import Value, read_yaml
from ctrprep.errors import suggest
from ctrprep.storage.urls import alias


@dataclass(frozen=True)
class ModelSource:
    path: str
    signature: str | None = None
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    bind: dict[str, str] = field(default_factory=dict)  # model input -> column
    timeout_minutes: float = 60


@dataclass(frozen=True)
class Schedule:
    cron: str | None = None
    timezone: str = "UTC"
    lag_days: int = 1
    wait_minutes: float = 360

    def local_day(self, moment: datetime) -> date:
        return moment.astimezone(ZoneInfo(self.timezone)).date()

    def data_day(self, scheduled_at: datetime) -> date:
        """Counted in calendar days, so that a 23-hour or 25-hour day changes nothing."""
        return self.local_day(scheduled_at) - timedelta(days=self.lag_days)


@dataclass(frozen=True)
class Gates:
    max_bad_row_rate: float = DEFAULT_BAD_ROW_RATE
    allow_repeated_rows: bool = False
    min_auc: float | None = None
    max_auc_drop: float | None = None
    copc: tuple[float, float] | None = None
    monitors: tuple[str, ...] = ()  # those that the metric gates apply to; none means all


@dataclass(frozen=True)
class Job:
    """Local paths are absolute, and URLs hold no secrets."""

    path: str
    name: str
    schema: str
    data: tuple[DayPattern, ...]
    output: str
    functions: dict[str, str] = field(default_factory=dict)  # code in the schema -> FILE.py:NAME
    done_file: DayPattern | None = None
    model: ModelSource | None = None
    monitors: str | None = None
    schedule: Schedule = field(default_factory=Schedule)
    gates: Gates = field(default_factory=Gates)
    drift: DriftSettings = field(default_factory=DriftSettings)
    format: Literal["arrow", "parquet"] = "arrow"
    keep: tuple[str, ...] = ()
    lookback_days: int = 3
    webhook: str | None = None  # an alias, which `with_secrets` turns into the URL
    threads: int | None = None
    split_mb: float = 256
    dask: str | None = None


def load_job(path: str) -> Job:
    absolute = os.path.abspath(path)  # noqa: PTH100 - a linked job file keeps its own folder
    folder = str(Path(absolute).parent)
    readers = {
        "name": _name,
        "schema": lambda value: _path(value, folder),
        "functions": lambda value: read_references(value, folder),
        "data": lambda value: _patterns(value, folder),
        "done_file": lambda value: DayPattern.read(value, folder),
        "model": lambda value: _model(value, folder),
        "monitors": lambda value: _path(value, folder),
        "output": lambda value: _path(value, folder),
        "schedule": _schedule,
        "gates": _gates,
        "drift": read_drift_settings,
        "format": lambda value: value.choice(("arrow", "parquet")),
        "keep": _names,
        "lookback_days": lambda value: value.integer(0, 366),
        "webhook": _webhook,
        "threads": lambda value: value.integer(1),
        "split_mb": lambda value: value.number(0.001),
        "dask": lambda value: storage.location(value.text()),
    }
    settings = _read(read_yaml(path), readers, required=("schema", "data", "output"))
    return Job(path=absolute, **{"name": _default_name(Path(absolute)), **settings})


def _read(value: Value, readers: dict[str, Any], required: tuple[str, ...] = ()) -> dict[str, Any]:
    return {key: readers[key](entry) for key, entry in value.mapping(readers, required=required).items()}


def _default_name(path: Path) -> str:
    name = path.parent.name if path.stem == "job" else path.stem
    return re.sub(r"[^\w.-]+", "-", name).strip("-.") or "job"


def _name(value: Value) -> str:
    # It names a Prefect deployment and an event's resource, where these characters have a meaning.
    name = value.text().strip()
    if not name or re.search(r"[/%&<>*{}\x00-\x1f\x7f-\x9f]", name):
        raise value.error(f"A job cannot be named {name!r}.", "Use one line without / % & < > * { or }.")
    return name


def _names(value: Value) -> tuple[str, ...]:
    return tuple(item.text() for item in value.items())


def _path(value: Value, folder: str) -> str:
    text = value.text()
    if not text.strip() or "\0" in text:
        raise value.error(f"`{value.key}` must be a path.")
    if storage.is_url(text):
        return storage.location(text).rstrip("/")
    return os.path.normpath(Path(folder, os.path.expanduser(text)))  # noqa: PTH111


def _patterns(value: Value, folder: str) -> tuple[DayPattern, ...]:
    if not value.items():
        raise value.error("`data` must name at least one path.")
    storage.locations(item.text() for item in value.items())  # refuses two that only their secrets tell apart
    return tuple(DayPattern.read(item, folder) for item in value.items())


def _model(value: Value, folder: str) -> ModelSource:
    if not value.is_mapping:
        return ModelSource(_path(value, folder))
    readers = {
        "path": lambda value: _path(value, folder),
        "signature": Value.text,
        "inputs": _names,
        "outputs": _names,
        "shapes": lambda value: {
            name: tuple(size.integer(-1) for size in shape.items()) for name, shape in value.mapping().items()
        },
        "bind": lambda value: {name: column.text() for name, column in value.mapping().items()},
        "timeout_minutes": lambda value: value.number(0.001),
    }
    return ModelSource(**_read(value, readers, required=("path",)))


def _schedule(value: Value) -> Schedule:
    readers = {
        "cron": _cron,
        "timezone": _timezone,
        "lag_days": lambda value: value.integer(0, 366),
        "wait_minutes": lambda value: value.number(0),
    }
    return Schedule(**_read(value, readers))


def _cron(value: Value) -> str:
    # Only the shape is checked here; `serve` has Prefect check the rest.
    text = value.text().strip()
    if not text.startswith("@") and len(text.split()) not in (5, 6):
        raise value.error(
            f"{text!r} is not a cron expression.", 'Give minute, hour, day, month and weekday: "30 2 * * *".'
        )
    return text


def _timezone(value: Value) -> str:
    name = value.text().strip()
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = suggest(name, sorted(available_timezones()))
        raise value.error(f"There is no time zone {name!r}.", hint) from None
    return name


def _gates(value: Value) -> Gates:
    readers = {
        "max_bad_row_rate": lambda value: value.number(0, 1),
        "allow_repeated_rows": Value.boolean,
        "min_auc": lambda value: value.number(0, 1),
        "max_auc_drop": lambda value: value.number(0, 1),
        "copc": _range,
        "monitors": _names,
    }
    return Gates(**_read(value, readers))


def _range(value: Value) -> tuple[float, float]:
    bounds = [item.number(0) for item in value.items()]
    if len(bounds) != 2 or bounds[0] > bounds[1]:
        raise value.error(f"`{value.key}` must be a lower and an upper bound.", "For example: [0.8, 1.25].")
    return bounds[0], bounds[1]


def _webhook(value: Value) -> str:
    if not re.match(r"https?://[^/\s]", value.text()):
        raise value.error("`webhook` must be an http:// or https:// URL.")
    return alias(value.text())
