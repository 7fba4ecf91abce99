"""Days as people type them, and path patterns that name a day's files."""

import glob
import os
import re
from dataclasses import dataclass
from datetime import date
from functools import cache

from ctrprep import storage
from ctrprep.config.yaml_file import Value
from ctrprep.errors import UsageError

PASS = "{pass}"
_DAY = re.compile(r"\{day(?::([^{}]+))?\}")


def parse_day(text: str) -> date:
    if match := re.fullmatch(r"([0-9]{4})(-?)([0-9]{2})\2([0-9]{2})", text.strip()):
        try:
            return date(int(match[1]), int(match[3]), int(match[4]))
        except ValueError:
            pass
    raise UsageError(f"{text!r} is not a day.", hint="Write it as 2026-12-24 or 20261224.")


@dataclass(frozen=True)
class DayPattern:
    """A glob with `{day}`, `{day:FORMAT}` and `{pass}` in it."""

    text: str
    folder: str  # where a relative pattern starts; no character in it has a special meaning

    @classmethod
    def read(cls, value: Value, folder: str) -> "DayPattern":
        text = value.text()
        if not text.strip() or "\0" in text:
            raise value.error(f"`{value.key}` must be a path.")
        if unknown := re.search(r"\{[^{}]*\}?|\}", _DAY.sub("", text).replace(PASS, "")):
            raise value.error(
                f"`{value.key}` holds {unknown[0]!r}, which stands for nothing.",
                "Use {day}, {day:%Y%m%d} or {pass}; for several paths, use a list.",
            )
        for day_format in _DAY.findall(text):
            if day_format and "%" not in day_format:
                raise value.error(f"{day_format!r} is not a date format.", "Write it as in {day:%Y%m%d}.")
        return cls(text, folder)

    def fill(self, day: date) -> str:
        """The pattern as written, with the day put in."""
        return _DAY.sub(lambda match: day.strftime(match[1] or "%Y-%m-%d"), self.text)

    def glob(self, day: date) -> str:
        """The absolute pattern for one day, all passes included."""
        return self._absolute(day).replace(PASS, "*")

    def pass_of(self, path: str, day: date) -> str | None:
        """What `{pass}` stands for in a path that the pattern has matched."""
        pattern = self._absolute(day)
        if PASS not in pattern:
            return None
        match = re.match(_as_regex(pattern) + "(/|$)", path)
        return match[1] if match else None

    def _absolute(self, day: date) -> str:
        text = self.fill(day)
        if storage.is_url(text):
            return text
        text = os.path.expanduser(text)  # noqa: PTH111
        path = os.path.normpath(os.path.join(glob.escape(self.folder), text))  # noqa: PTH118
        return path + "/" if text.endswith("/") else path


@cache
def _as_regex(pattern: str) -> str:
    """A glob as a regular expression whose first group is the pass."""
    wildcards = {PASS: "([^/]*)", "**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}
    pieces = re.findall(r"\{pass\}|\*\*/|\[!?.[^\]]*\]|.", pattern.rstrip("/"), re.DOTALL)
    return "".join(wildcards.get(piece) or _literal_or_set(piece) for piece in pieces)


def _literal_or_set(piece: str) -> str:
    if len(piece) == 1:
        return re.escape(piece)
    members = re.escape(piece[1:-1]).replace(r"\-", "-")
    return f"[^{members[1:]}]" if members.startswith("!") else f"[{members}]"
