"""The user's own checks: the `checks` section of a job."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from ctrprep.config.validation import Choice, Invalid, Listed, Name, Settings, Share


class Check(Settings):
    name: Name
    rows: Name | None = None  # an SQL condition that each row should meet
    unique: Listed[Name] = ()
    max_rate: Share = 0.0
    action: Choice[Literal["block", "warn"]] = "block"

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if (self.rows is None) != bool(self.unique):
            raise Invalid("needs either `rows` or `unique` in each check.", "Give two checks for both.")
        return self


def _distinct(checks: tuple[Check, ...]) -> tuple[Check, ...]:
    for place, check in enumerate(checks):
        if any(other.name == check.name for other in checks[:place]):
            raise Invalid(f"has two checks named {check.name!r}.", "Rename one.", at=(place, "name"))
    return checks


Checks = Annotated[Listed[Check], AfterValidator(_distinct)]
