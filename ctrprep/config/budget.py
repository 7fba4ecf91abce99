"""The bad-row budget, which `check`, `read`, `score` and the flow all apply."""

from fractions import Fraction

DEFAULT_BAD_ROW_RATE = 0.0001


def is_over_budget(bad_rows: int, rows: int, rate: float) -> bool:
    """The rate counts as the decimal that was typed, so a share exactly at it passes."""
    return bad_rows > Fraction(str(rate)) * rows
