"""Finds the date in a path or a partition."""

import re
from datetime import date

# The text between year, month and day may be a dash, nothing, or Hive's `/month=` and `/day=`.
_DATE = re.compile(
    r"(?<![0-9])((?:19|20)[0-9]{2})([-_./]?|/month=)([01][0-9])([-_./]?|/day=)([0-3][0-9])(?![0-9])"
)


def last_day(path: str) -> date | None:
    days = [day for match in _DATE.finditer(path) if (day := _day(match))]
    return days[-1] if days else None


def _day(match: re.Match[str]) -> date | None:
    try:
        return date(int(match[1]), int(match[3]), int(match[5]))
    except ValueError:
        return None


def with_placeholder(path: str) -> str:
    """The path with its last date, wherever that occurs, as `{day}`. Literal braces become wildcards."""
    day = last_day(path)

    def placeholder(match: re.Match[str]) -> str:
        if day is None or _day(match) != day:
            return match[0]
        return "{day}" if match[2] == match[4] == "-" else f"{{day:%Y{match[2]}%m{match[4]}%d}}"

    return _DATE.sub(placeholder, re.sub("[{}]", "?", path))
