"""Separators, and the names in a header."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

# In order of preference: a tab that splits every line alike is the separator, even if commas do so too.
SEPARATORS = {
    "\t": "tabs",
    "\x01": "the byte 0x01",
    "\x02": "the byte 0x02",
    "\x03": "the byte 0x03",
    ",": "commas",
    ";": "semicolons",
    "|": "vertical bars",
    " ": "spaces",
}
MAX_TITLE_LINES = 50


@dataclass(frozen=True)
class Header:
    line: int  # from 0
    separator: str
    names: list[str]


def cells_of(line: str, separator: str, *, quoted: bool = True) -> list[str]:
    """For a file's first lines; rows are split by a kernel. Quotes that are out of place stay."""
    try:
        if quoted and '"' in line:
            return next(csv.reader([line], delimiter=separator, strict=True))
    except csv.Error:
        pass
    return line.split(separator)


def loosely(name: str) -> str:
    return "_".join(name.strip().strip('"').casefold().split())


def places_of(wanted: Iterable[str], names: Sequence[str]) -> dict[str, list[int]]:
    """Where each wanted name stands. Letter case and spaces matter only where they tell columns apart."""
    places: dict[str, list[int]] = {name: [] for name in wanted}
    loose: dict[str, list[int]] = defaultdict(list)
    for place, name in enumerate(names):
        (places[name] if name in places else loose[loosely(name)]).append(place)
    return {name: found or loose.pop(loosely(name), []) for name, found in places.items()}


def find_header(head: bytes, wanted: Iterable[str]) -> Header:
    """The first line that names every wanted column; failing that, the one that names the most."""
    keys = set(map(loosely, wanted))
    best, best_score = Header(0, ",", []), (0, 0)
    for number, line in enumerate(head.split(b"\n", MAX_TITLE_LINES)[:MAX_TITLE_LINES]):
        for separator in SEPARATORS:
            names = cells_of(line.rstrip(b"\r").decode(errors="surrogateescape"), separator)
            if (score := (len(keys.intersection(map(loosely, names))), len(names))) > best_score:
                best, best_score = Header(number, separator, names), score
        if best_score[0] == len(keys):
            break
    return best
