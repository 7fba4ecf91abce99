"""Turns the paths of some days' files into a job's `data` patterns."""

import re
from collections.abc import Iterable, Sequence
from datetime import date

# The text between year, month and day may be a dash, nothing, or Hive's `/month=` and `/day=`.
_DATE = re.compile(
    r"(?<![0-9])((?:19|20)[0-9]{2})([-_./]?|/month=)([01][0-9])([-_./]?|/day=)([0-3][0-9])(?![0-9])"
)
_PASS_FOLDER = re.compile(r"/(?:[01][0-9]|2[0-3])[0-5][0-9]/")


def last_day(path: str) -> date | None:
    days = [day for match in _DATE.finditer(path) if (day := _day(match))]
    return days[-1] if days else None


def _day(match: re.Match[str]) -> date | None:
    try:
        return date(int(match[1]), int(match[3]), int(match[5]))
    except ValueError:
        return None


def day_patterns(given: str, files: Sequence[str]) -> list[str]:
    """Patterns for what one argument names. Dates are looked for in it, else in the files below it."""
    if last_day(given) or not files or not all(map(last_day, files)):
        return [_with_placeholder(given)]
    patterns = []
    for file in map(_with_placeholder, files):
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


def _with_placeholder(path: str) -> str:
    """The path with its last date, wherever that occurs, as `{day}`. Literal braces become wildcards."""
    day = last_day(path)

    def placeholder(match: re.Match[str]) -> str:
        if day is None or _day(match) != day:
            return match[0]
        return "{day}" if match[2] == match[4] == "-" else f"{{day:%Y{match[2]}%m{match[4]}%d}}"

    return _DATE.sub(placeholder, re.sub("[{}]", "?", path))


def merge_parts(patterns: Iterable[str]) -> list[str]:
    """Numbered files of a day become one pattern, since another day may have more of them."""
    families: dict[str, dict[str, None]] = {}
    for pattern in patterns:
        before, brace, after = pattern.rpartition("}")
        family = before + brace + re.sub(r"[0-9]+", "*", after) if brace else pattern
        families.setdefault(family, {})[pattern] = None
    return [family if len(members) > 1 else next(iter(members)) for family, members in families.items()]
