"""Turns the splits' fault counts into findings: one for each rule and column, with the files' own lines."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ctrprep.check.diagnosis import Diagnosis
from ctrprep.check.files import FileCheck
from ctrprep.check.tally import FaultCount
from ctrprep.data.faults import Effect, Rule, shorten
from ctrprep.findings import MAX_EXAMPLES, Example, Finding, Severity


@dataclass
class _Group:
    is_error: bool
    count: int = 0
    examples: set[Example] = field(default_factory=set)


class FaultGroups:
    """Faults that a diagnosis of their file explains give way to it."""

    def __init__(
        self,
        faults: Iterable[FaultCount],
        files: Mapping[str, FileCheck],
        diagnoses: Mapping[str, Sequence[Diagnosis]],
    ) -> None:
        self.blocks = False  # whatever the budget
        self.unreadable_paths: set[str] = set()
        self._files = files
        self._groups: dict[tuple[Rule, str | None], _Group] = {}
        for path, causes in diagnoses.items():
            for cause in causes:
                self._add_diagnosis(path, cause)
        for fault in faults:
            self._add_fault(fault, diagnoses.get(fault.path or "", ()))

    def findings(self) -> list[Finding]:
        """The commonest first."""
        positions: dict[str | None, int] = {path: position for position, path in enumerate(self._files)}

        def place(example: Example) -> tuple[int, int, str]:
            return positions[example.file], example.line or 0, example.value or ""

        findings = [
            Finding(
                rule.code,
                Severity.ERROR if group.is_error else Severity.WARNING,
                rule.message,
                rule.hint,
                column,
                group.count,
                tuple(sorted(group.examples, key=place)[:MAX_EXAMPLES]),
            )
            for (rule, column), group in self._groups.items()
            if group.count
        ]
        return sorted(
            findings, key=lambda found: (-found.count, found.code, found.column or "", found.message)
        )

    def _add_diagnosis(self, path: str, cause: Diagnosis) -> None:
        group = self._groups.setdefault((cause.rule, None), _Group(is_error=True))
        group.count += 1
        group.examples.add(Example(path, cause.line, shorten(cause.text.encode())))
        if cause.rule.effect == Effect.BLOCK:
            self.blocks = True
            self.unreadable_paths.add(path)

    def _add_fault(self, fault: FaultCount, causes: Sequence[Diagnosis]) -> None:
        self.blocks |= fault.blocks
        if fault.rule.effect == Effect.BLOCK and fault.path:
            self.unreadable_paths.add(fault.path)
        is_about_rows = fault.rule.effect == Effect.REJECT or fault.rule.code.startswith("header_")
        if is_about_rows and any(cause.whole_file for cause in causes):
            return
        group = self._groups.setdefault((fault.rule, fault.column), _Group(fault.is_error))
        explained_lines = {cause.line for cause in causes if is_about_rows}
        group.count += fault.count
        for path, piece_start, line, value in fault.sightings:
            file_line = None if line is None else self._files[path].first_lines[piece_start] + line
            example = Example(path, file_line, value)
            # Each piece of a file repeats the faults of the file as a whole.
            if file_line in explained_lines or (line is None and example in group.examples):
                group.count -= 1
            else:
                group.examples.add(example)
