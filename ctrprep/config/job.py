"""The job file: where a day's data and model are, what makes the day fit, and where the result goes."""

import re
import warnings
from datetime import date, datetime, timedelta
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, Field, ValidationInfo, ValidatorFunctionWrapHandler, field_validator

from ctrprep import storage
from ctrprep.config.alerts import Alerts
from ctrprep.config.checks import Checks
from ctrprep.config.day_pattern import DayPattern
from ctrprep.config.drift import DriftSettings
from ctrprep.config.gates import Gates
from ctrprep.config.own_functions import References
from ctrprep.config.skew import SkewSettings
from ctrprep.config.validation import ByName, Choice, Invalid, Listed, Location, Settings, file_of, load_yaml
from ctrprep.errors import ConfigError, suggest
from ctrprep.storage.urls import alias

# The key hides only a deprecated method of pydantic's.
warnings.filterwarnings("ignore", 'Field name "schema" in "Job" shadows')

_Days = Annotated[int, Field(ge=0, le=366)]


class ModelSource(Settings):
    short_for = "path"

    path: Location
    signature: str | None = None
    inputs: Listed[str] = ()
    outputs: Listed[str] = ()
    shapes: ByName[Listed[Annotated[int, Field(ge=-1)]]] = Field(default_factory=dict)
    bind: ByName[str] = Field(default_factory=dict)  # model input -> column
    timeout_minutes: float = Field(default=60, ge=0.001)


class Schedule(Settings):
    cron: str | None = None
    timezone: str = "UTC"
    lag_days: _Days = 1
    wait_minutes: float = Field(default=360, ge=0)

    @field_validator("cron")
    @classmethod
    def _has_cron_shape(cls, text: str) -> str:
        """`serve` has Prefect check the rest."""
        if not text.strip().startswith("@") and len(text.split()) not in (5, 6):
            hint = 'Give minute, hour, day, month and weekday: "30 2 * * *".'
            raise ConfigError(f"{text!r} is not a cron expression.", hint=hint)
        return text.strip()

    @field_validator("timezone")
    @classmethod
    def _is_known_zone(cls, name: str) -> str:
        try:
            return ZoneInfo(name.strip()).key
        except (KeyError, ValueError, OSError):
            hint = suggest(name, sorted(available_timezones()))
            raise ConfigError(f"There is no time zone {name!r}.", hint=hint) from None

    def local_day(self, moment: datetime) -> date:
        return moment.astimezone(ZoneInfo(self.timezone)).date()

    def data_day(self, scheduled_at: datetime) -> date:
        """Counted in calendar days, so that a 23-hour or 25-hour day changes nothing."""
        return self.local_day(scheduled_at) - timedelta(days=self.lag_days)


class Job(Settings):
    """Local paths are absolute, and URLs hold no secrets."""

    name: str = Field(default=None, validate_default=True)
    schema: Location = Field()  # type: ignore[assignment]
    functions: References = Field(default_factory=dict)  # code in the schema -> FILE.py:NAME
    data: Listed[DayPattern]
    done_file: DayPattern | None = None
    model: ModelSource | None = None
    monitors: Location | None = None
    output: Location
    schedule: Schedule = Field(default_factory=Schedule)
    checks: Checks = ()
    gates: Gates = Field(default_factory=Gates)
    drift: DriftSettings = Field(default_factory=DriftSettings)
    skew: SkewSettings | None = None
    format: Choice[Literal["arrow", "parquet"]] = "arrow"
    keep: Listed[str] = ()
    lookback_days: _Days = 3
    webhook: str | None = None  # an alias, which `with_secrets` turns into the URL
    alerts: Alerts | None = None
    pages_url: str | None = None  # at which browsers reach what `serve` serves
    threads: int | None = Field(default=None, ge=1)
    split_mb: float = Field(default=256, ge=0.001)
    dask: Annotated[str, AfterValidator(storage.location)] | None = None

    _path: str

    def model_post_init(self, context: Any) -> None:
        self._path = context["file"]

    @property
    def path(self) -> str:
        """Of the job file."""
        return self._path

    @field_validator("name", mode="wrap")
    @classmethod
    def _named(cls, given: Any, as_text: ValidatorFunctionWrapHandler, info: ValidationInfo) -> str:
        if given is None:
            path = file_of(info)
            stem = path.parent.name if path.stem == "job" else path.stem
            return re.sub(r"[^\w.-]+", "-", stem).strip("-.") or "job"
        name: str = as_text(given).strip()
        # It names a Prefect deployment and an event's resource, where these characters have a meaning.
        if not name or re.search(r"[/%&<>*{}\x00-\x1f\x7f-\x9f]", name):
            hint = "Use one line without / % & < > * { or }."
            raise ConfigError(f"A job cannot be named {name!r}.", hint=hint)
        return name

    @field_validator("data", mode="wrap")
    @classmethod
    def _distinct_paths(cls, given: Any, as_patterns: ValidatorFunctionWrapHandler) -> Any:
        if not (patterns := as_patterns(given)):
            raise Invalid("must name at least one path.")
        if len(patterns) > 1:
            storage.locations(given)  # refuses two that only their secrets tell apart
        return patterns

    @field_validator("pages_url")
    @classmethod
    def _is_public(cls, url: str) -> str:
        if not re.fullmatch(r"https?://[^/\s@?#]+(/[^\s?#]*)?", url):
            raise Invalid("must be an http:// or https:// URL, without a password or a query.")
        return url

    @field_validator("webhook")
    @classmethod
    def _aliased(cls, url: str) -> str:
        if not re.match(r"https?://[^/\s]", url):
            raise Invalid("must be an http:// or https:// URL.")
        return alias(url)


def load_job(path: str) -> Job:
    return load_yaml(path, Job)
