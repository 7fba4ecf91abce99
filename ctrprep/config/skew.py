"""Which served prediction is compared with the model's own: the `skew` section of a job."""

from pydantic import NonNegativeFloat

from ctrprep.config.validation import Listed, Name, Settings

SKEW = "skew"  # stands for the comparison wherever a monitor is named


class SkewSettings(Settings):
    short_for = "logged"

    logged: Name
    output: Name | None = None  # by default the prediction of the main label
    tolerance: NonNegativeFloat = 0.001  # logs seldom hold all digits
    slices: Listed[Name] = ()
