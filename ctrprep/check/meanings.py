"""Columns that cannot mean what the model takes them for: they give the label away, or hold mangled ids."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ctrprep.config.gates import Gates
from ctrprep.config.schema import Schema
from ctrprep.features.id_screen import DECIMAL, NUMERIC, THROUGH_FLOAT, TWO_WAYS, WHOLE
from ctrprep.findings import Finding, Severity
from ctrprep.profile.class_sample import ClassSample, SampledColumns
from ctrprep.profile.leaks import Classes, find_leak


def leaks(
    schema: Schema, sample: ClassSample, positive_share: float | None, gates: Gates
) -> Iterator[Finding]:
    columns = SampledColumns(schema)
    used = (feature for feature in schema.features if feature.name not in schema.unused_features)
    read = {*(name for feature in used for name in feature.inputs), *(slot.name for slot in schema.slots)}
    classes = Classes(sample.is_positive, sample.weights, positive_share)
    for name, values in columns.values(sample).items() if columns.label else ():
        if name in read and not gates.allows("leaks", name) and (leak := find_leak(name, values, classes)):
            rows = "It" if sample.is_whole else "In a sample, it"
            yield Finding(
                "label_leak",
                Severity.ERROR,
                f"{name} gives away the label {columns.label}. {rows} {leak.describe()}.",
                "Take it out of the features. If it is known before the label is, list it under "
                "`gates.allow_leaks`, or give --allow-leak.",
                name,
            )


def with_mangled_ids(
    findings: Iterable[Finding], spellings: Mapping[str, int], gates: Gates
) -> Iterator[Finding]:
    """`3.0` is a second spelling only in a column of whole numbers, and not among versions or ratings."""
    for finding in findings:
        if finding.code != TWO_WAYS.code:
            yield finding
            continue
        found = spellings.get(finding.column or "", 0)
        is_spelling = finding.message == TWO_WAYS.message
        if gates.allows("mangled_ids", finding.column or ""):
            continue
        if finding.message == THROUGH_FLOAT.message or (found & NUMERIC and not is_spelling):
            yield replace(finding, severity=Severity.ERROR)
        elif not is_spelling:
            yield finding
        elif found & (NUMERIC | WHOLE | DECIMAL) == NUMERIC | WHOLE:
            yield replace(finding, severity=Severity.ERROR)
