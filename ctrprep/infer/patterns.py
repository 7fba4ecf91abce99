"""Turns the paths of some days' files into a job's `data` patterns."""

import re
from collections.abc import Iterable, Sequence

from ctrprep.config.dated_names import last_day, with_placeholder

_PASS_FOLDER = re.compile(r"/(?:[01][0-9]|2[0-3])[0-5][0-9]/")


def day_patterns(given: str, files: Sequence[str]) -> list[str]:
    """Patterns for what one argument names. Dates are looked for in it, else in the files below it."""
    if last_day(given) or not files or not all(map(last_day, files)):
        return [with_placeholder(given)]
    patterns = []
    for file in map(with_placeholder, files):
        end = file.find("/", file.rindex("}"))
        if end < 0:
            patterns.append(file)
        else:
            name = given.rpartition("/")[2]
            is_glob = "*" in name and file.count("/") == given.count("/")
            passes = "/{pass}" if _PASS_FOLDER.match(file, end) else ""
            patterns.append(
                f"{file.rpartition('/')[0]}/{name}" if is_glob and not passes else f"{file[:end]}{passes}/"
            )
    return patterns


def merge_parts(patterns: Iterable[str]) -> list[str]:
    """Numbered files of a day become one pattern, since another day may have more of them."""
    families: dict[str, dict[str, None]] = {}
    for pattern in patterns:
        before, brace, after = pattern.rpartition("}")
        family = before + brace + re.sub(r"[0-9]+", "*", after) if brace else pattern
        families.setdefault(family, {})[pattern] = None
    return [family if len(members) > 1 else next(iter(members)) for family, members in families.items()]
