"""The number parsers, against Python's exact arithmetic."""

import random
import re
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from ctrprep.columns.kernels.numbers import EMPTY, FRACTION, INVALID, LOOSE, NOT_FINITE, NULL, OK, OVERFLOW
from ctrprep.columns.strings import parse_numbers
from ctrprep.columns.text import Text

DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def parsed(cells, dtype):
    values, statuses = parse_numbers(Text.from_strings(cells), dtype)
    return list(zip(values.tolist(), statuses.tolist(), strict=True))


def nearest_single(cell):
    """Rounded once, which going through a double would not be."""
    exact, guess = abs(Fraction(cell)), np.float32(abs(float(cell)))
    candidates = [np.nextafter(guess, np.float32(0)), guess, np.nextafter(guess, np.float32(np.inf))]
    best = min(candidates, key=lambda x: (abs(Fraction(float(x)) - exact), x.view(np.uint32) & 1))
    return -float(best) if cell.startswith("-") else float(best)


def decimals(seed, low, high, count=3000):
    pick = random.Random(seed)
    for _ in range(count):
        digits = "".join(
            pick.choices("0123456789", k=pick.choice([1, 2, 3, 5, 6, 7, 8, 9, 16, 17, 19, 20, 30]))
        )
        point = pick.randint(0, len(digits))
        exponent = pick.choice(["", "", f"e{pick.randint(low, high)}"])
        yield f"{pick.choice(['', '-'])}{digits[:point]}.{digits[point:]}{exponent}"
        yield digits


def around_ties(values):
    """The numbers halfway to each one's neighbour, and just to either side of that."""
    for value in values:
        half = (Fraction(float(value)) + Fraction(float(np.nextafter(value, value + value)))) / 2
        digits = half.numerator * 10**1200 // half.denominator
        yield from (f"{digits + nudge}e-1200" for nudge in (-1, 0, 1))
        yield f"{Decimal(digits).scaleb(-1200):.18e}"


def test_doubles_are_correctly_rounded():
    ties = around_ties(10 ** np.random.default_rng(0).uniform(-320, 300, 200))
    cells = [*decimals(1, -340, 270), *ties, "9007199254740993", "1.7976931348623157e308", "2e-324"]
    assert parsed(cells, np.float64) == [(float(cell), OK) for cell in cells]


def test_singles_are_correctly_rounded():
    ties = around_ties(np.float32(10 ** np.random.default_rng(0).uniform(-44, 37, 200)))
    cells = [*decimals(2, -60, 7, 1500), *ties, "16777217", "16777217.000000001"]
    assert parsed(cells, np.float32) == [(nearest_single(cell), OK) for cell in cells]


def integer_by_the_rules(cell, limit):
    if not DECIMAL.fullmatch(cell.strip()):
        return 0, INVALID if cell.strip() else NULL if cell else EMPTY
    exact = Fraction(Decimal(cell))
    if not -limit <= int(exact) < limit:
        return 0, OVERFLOW
    return int(exact), FRACTION if exact != int(exact) else OK if re.fullmatch(r" *-?\d+ *", cell) else LOOSE


def test_any_mix_of_number_characters_is_judged_by_the_rules():
    pick = random.Random(3)
    cells = ["".join(pick.choices("000123456789..--+e /:", k=pick.randint(0, 10))) for _ in range(20_000)]
    cells = [cell for cell in cells if not re.search(r"e[-+]?\d{3}", cell)]
    cells += [str(sign * 2**bits + step) for sign in (1, -1) for bits in (31, 63, 64) for step in (-1, 0, 1)]
    for dtype, limit in ((np.int32, 2**31), (np.int64, 2**63)):
        assert parsed(cells, dtype) == [integer_by_the_rules(cell, limit) for cell in cells]
    for cell, (value, status) in zip(cells, parsed(cells, np.float64), strict=True):
        is_number = DECIMAL.fullmatch(cell.strip())
        assert (value, status) == ((float(cell), OK) if is_number else integer_by_the_rules(cell, 0)), cell


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["\\N", "NULL", "null", " Null ", " "], (0, NULL)),
        (
            ["nan", "-NaN", "inf", "+Infinity", "1e39", "3.5e38", "1" * 40, "1e99999999999999999999"],
            (0, NOT_FINITE),
        ),
        (["1_0", "1.5f", "1,5", "0x", "0xg", "None", "\\n", "nul", "nanny", "\uff11", "1\0"], (0, INVALID)),
        (["0x10", "+16", "1.6e1", " 16. "], (16, OK)),
        (["1e-99999999999999999999", "0e99999999999999999999", "-0"], (0, OK)),
    ],
)
def test_words_and_extremes(cells, expected):
    assert parsed(cells, np.float32) == [expected] * len(cells)


def test_a_cell_ends_where_it_is_said_to():
    data = Text.from_strings(["-12.5e10789"]).data
    text = Text(data, np.zeros(9, np.int32), np.arange(9, dtype=np.int32))
    values, statuses = parse_numbers(text, np.float64)
    assert values.tolist() == [0, 0, -1, -12, -12, -12.5, 0, -125, -12.5e10]
    assert statuses.tolist() == [EMPTY, INVALID, OK, OK, OK, OK, INVALID, OK, OK]
