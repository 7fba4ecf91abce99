"""Tells a mistyped key from one that a later version of EasyRec may have added."""

import re
from collections.abc import Iterable
from functools import lru_cache

_MOST_SLIPS = 2
_VERSION = re.compile(r"v?\d$")  # negative_sampler_v3 is news, not a slip


def near_miss(word: str, names: Iterable[str]) -> str | None:
    """The name that `word` was most likely meant to be, if it is close enough to be a slip."""
    allowed = 0 if len(word) < 4 else 1 if len(word) < 8 else _MOST_SLIPS
    slips, name = min(((_slips(word, name), name) for name in names), default=(allowed + 1, ""))
    return name if slips <= allowed else None


@lru_cache(maxsize=4096)
def _slips(word: str, name: str) -> int:
    typed, meant = word.lower().replace("_", ""), name.lower().replace("_", "")
    if name.startswith(f"{word}_") or sorted(word.split("_")) == sorted(name.split("_")):
        return 1
    is_plainly_far = abs(len(typed) - len(meant)) > _MOST_SLIPS or len(set(typed) - set(meant)) > _MOST_SLIPS
    if is_plainly_far or (typed != meant and _VERSION.sub("", typed) == _VERSION.sub("", meant)):
        return _MOST_SLIPS + 1
    return _edit_distance(typed, meant)


def _edit_distance(first: str, second: str) -> int:
    """Insertions, deletions, replacements and swaps of neighbours."""
    rows = [list(range(len(second) + 1))]
    for i, letter in enumerate(first, 1):
        row = [i]
        for j, other in enumerate(second, 1):
            cost = min(rows[-1][j] + 1, row[-1] + 1, rows[-1][j - 1] + (letter != other))
            if i > 1 and j > 1 and letter == second[j - 2] and other == first[i - 2]:
                cost = min(cost, rows[-2][j - 2] + 1)
            row.append(cost)
        rows.append(row)
    return rows[-1][-1]
