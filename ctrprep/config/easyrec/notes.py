"""Gathers what is wrong with a config."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from ctrprep.errors import suggest
from ctrprep.findings import Example, Finding, Severity, worst_first

_MAX_OF_A_KIND = 20


@dataclass(frozen=True)
class Rule:
    code: str
    severity: Severity = Severity.ERROR


UNKNOWN_NAME = Rule("config_unknown_name")
INVALID_SETTING = Rule("config_invalid_setting")
IGNORED_SETTING = Rule("config_ignored_setting", Severity.WARNING)
DUPLICATE_NAME = Rule("config_duplicate_name", Severity.WARNING)


class Notes:
    """Keeps the first findings of each kind. The last one kept also counts those after it."""

    def __init__(self) -> None:
        self._kept: dict[Rule, list[Finding]] = {}
        self._left_out: Counter[Rule] = Counter()

    def add(
        self, rule: Rule, place: Example, message: str, hint: str = "", column: str | None = None
    ) -> None:
        finding = Finding(rule.code, rule.severity, message, hint, column, examples=(place,))
        if self.is_full(rule):
            self._left_out[rule] += 1
        elif finding not in self._kept.setdefault(rule, []):
            self._kept[rule].append(finding)

    def is_full(self, rule: Rule) -> bool:
        return len(self._kept.get(rule, ())) >= _MAX_OF_A_KIND

    def require_name(self, name: str, known: Collection[str], place: Example, user: str, kind: str) -> bool:
        """Whether the name is known. If not, notes that `user` names something that is no `kind`."""
        if name not in known:
            hint = "" if self.is_full(UNKNOWN_NAME) else suggest(name, known)
            self.add(UNKNOWN_NAME, place, f"{user} names {name!r}, which is not {kind}.", hint, name)
        return name in known

    def findings(self) -> tuple[Finding, ...]:
        findings = []
        for rule, (*earlier, last) in self._kept.items():
            if more := self._left_out[rule]:
                last = replace(
                    last, count=1 + more, message=f"{last.message} There are {more:,} more like it."
                )
            findings += [*earlier, last]
        return worst_first(sorted(findings, key=lambda finding: finding.examples[0].line or 0))
