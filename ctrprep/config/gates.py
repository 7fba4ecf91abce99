"""What blocks a day: the `gates` section of a job."""

from typing import Annotated

from pydantic import AfterValidator, NonNegativeFloat

from ctrprep.config.budget import DEFAULT_BAD_ROW_RATE
from ctrprep.config.validation import Invalid, Listed, Settings, Share


def _bounds(bounds: tuple[float, ...]) -> tuple[float, ...]:
    if len(bounds) != 2 or bounds[0] > bounds[1]:
        raise Invalid("must be a lower and an upper bound.", "For example: [0.8, 1.25].")
    return bounds


class Gates(Settings):
    max_bad_row_rate: Share = DEFAULT_BAD_ROW_RATE
    allow_repeated_rows: bool = False
    min_auc: Share | None = None
    max_auc_drop: Share | None = None
    copc: Annotated[Listed[NonNegativeFloat], AfterValidator(_bounds)] | None = None
    monitors: Listed[str] = ()  # those that the metric gates apply to; none means all
