"""Tells a mistyped key from one that a later version of EasyRec may have added."""

import re
from collections.abc import Iterable


def near_miss(word: str, names: Iterable[str]) -> str | None:
    """The name that `word` was most likely meant to be, if it is close enough to be a slip."""
    allowed = 0 if len(word) < 4 else 1 if len(word) < 8 else 2
    slips, name = min(((_slips(word, name), name) for name in names), default=(allowed + 1, ""))
    return name if slips <= allowed else None


def _slips(word: str, name: str) -> int:
    typed, meant = word.lower().replace("_", ""), name.lower().replace("_", "")
    is_new_version = typed != meant and re.sub(r"v?\d$", "", typed) == re.sub(r"v?\d$", "", meant)
    if is_new_version or len(typed) > len(meant) + 2:
        return len(word)
    if name.startswith(f"{word}_") or sorted(word.split("_")) == sorted(name.split("_")):
        return 1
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
