"""The gates on a day's metrics. A gate whose figure is undefined does not pass."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median

from ctrprep.config.gates import Gates
from ctrprep.findings import Finding, Severity, Verdict
from ctrprep.store.manifest import Acceptance, DaySummary, MonitorResult

BASELINE_DAYS = 7

_HINT = "Look at the report's slices and columns. If the change is real and harmless, use `ctrprep accept`."


def check_gates(
    gates: Gates, monitors: Mapping[str, MonitorResult], earlier: Sequence[DaySummary]
) -> list[Finding]:
    if gates.min_auc is None and gates.max_auc_drop is None and gates.copc is None:
        return []
    gated = {
        name: monitor
        for name, monitor in monitors.items()
        if (name in gates.monitors if gates.monitors else "auc" in monitor.values)
    }
    if not gated:
        message = "The job has metric gates, but no monitor gives an AUC or a COPC."
        hint = "Give the job a model, or monitors of a logged prediction; or take the gates out."
        return [Finding("gate_undefined", Severity.ERROR, message, hint)]
    return [finding for name, monitor in gated.items() for finding in _check(gates, name, monitor, earlier)]


def overridden(findings: Sequence[Finding], acceptance: Acceptance | None) -> list[Finding]:
    """Gate findings as they stand after any acceptance: still shown, but as warnings."""
    if acceptance is None:
        return list(findings)
    hint = f"Accepted by {acceptance.by}: {acceptance.reason}"
    return [
        replace(each, severity=Severity.WARNING, hint=hint) if each.is_error else each for each in findings
    ]


def _check(
    gates: Gates, name: str, monitor: MonitorResult, earlier: Sequence[DaySummary]
) -> Iterator[Finding]:
    auc, copc = monitor.values.get("auc"), monitor.values.get("copc")
    if auc is None and (gates.min_auc is not None or gates.max_auc_drop is not None):
        yield _undefined("AUC", name, monitor)
    if auc is not None and gates.min_auc is not None and auc < gates.min_auc:
        message = f"The AUC of {name} is {auc:.4f}, under the minimum of {gates.min_auc:g}."
        yield Finding("auc_below_minimum", Severity.ERROR, message, " ".join([*monitor.notes, _HINT]))
    if auc is not None and gates.max_auc_drop is not None:
        yield from _check_drop(name, auc, gates.max_auc_drop, earlier)
    if gates.copc and copc is None:
        yield _undefined("COPC", name, monitor)
    if gates.copc and copc is not None and not gates.copc[0] <= copc <= gates.copc[1]:
        message = (
            f"The COPC of {name} is {copc:.4f}, outside {gates.copc[0]:g} to {gates.copc[1]:g}: "
            f"there are {'more' if copc > 1 else 'fewer'} clicks than predicted."
        )
        yield Finding("copc_out_of_range", Severity.ERROR, message, _HINT)


def _check_drop(name: str, auc: float, allowed: float, earlier: Sequence[DaySummary]) -> Iterator[Finding]:
    aucs: list[float] = []
    for day in earlier:
        past = day.metrics.get(name, {}).get("auc")
        if day.verdict == Verdict.READY and past is not None:
            is_new_normal = day.accepted and aucs and _usual(aucs) - past > allowed
            aucs = [past] if is_new_normal else [*aucs, past]
    if not aucs:
        message = f"No earlier ready day has an AUC for {name}, so it was not checked for a drop."
        yield Finding("auc_not_compared", Severity.WARNING, message, "It will be from the next day on.")
    elif _usual(aucs) - auc > allowed:
        message = (
            f"The AUC of {name} is {auc:.4f}, against {_usual(aucs):.4f} on recent days: "
            f"a drop of more than {allowed:g}."
        )
        yield Finding("auc_dropped", Severity.ERROR, message, _HINT)


def _usual(aucs: Sequence[float]) -> float:
    return median(aucs[-BASELINE_DAYS:])


def _undefined(figure: str, name: str, monitor: MonitorResult) -> Finding:
    message = " ".join([f"The {figure} of {name} is undefined, so its gate cannot pass.", *monitor.notes])
    hint = "If that is to be expected of this monitor, list the others under `gates.monitors`."
    return Finding("gate_undefined", Severity.ERROR, message, hint)
