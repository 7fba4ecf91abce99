"""Parameters that Prefect's forms and its server check before a run is made."""

from typing import Annotated

from pydantic import Field

_LEAP_YEAR = r"(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)"
_DATE = (
    r"(\d{4}-?((0[1-9]|1[0-2])-?(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-?(29|30)|(0[13578]|1[02])-?31)"
    rf"|{_LEAP_YEAR}-?02-?29)"
)
NO_DAY = "none given"  # in an arrival event, whose run must then be made, so that its failure is seen

Day = Annotated[str, Field(json_schema_extra={"pattern": rf"^\s*{_DATE}\s*$"})]
DayOrNone = Annotated[str, Field(json_schema_extra={"pattern": rf"^\s*({_DATE}|{NO_DAY})?\s*$"})]
Reason = Annotated[str, Field(json_schema_extra={"pattern": r"\S"})]
