"""The report stage: merges the splits' metrics, applies the gates and assembles the day's manifest."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from ctrprep import __version__, storage
from ctrprep.config.job import Job
from ctrprep.config.monitors import MonitorSpec
from ctrprep.config.skew import SKEW
from ctrprep.errors import CtrprepError
from ctrprep.findings import Example, Finding, Severity, Verdict, worst_first
from ctrprep.metrics.monitors import Monitors
from ctrprep.metrics.skew import Skew, SkewSpec
from ctrprep.model.manifest import read_manifest
from ctrprep.prepared.encodings import encodings_of
from ctrprep.profile.summary import show_share
from ctrprep.report.summary import skew_lines
from ctrprep.report.words import counted
from ctrprep.stages.gates import check_gates, overridden, passed_gates
from ctrprep.stages.plan import Plan
from ctrprep.stages.precheck import REJECTED_FILE, DataVerdict
from ctrprep.stages.run import Run
from ctrprep.stages.score import PREDICTIONS_FILE, SKEW_FILE, STATES_FOLDER
from ctrprep.store.history import recent_summaries
from ctrprep.store.manifest import Links, Manifest, MonitorResult, SkewResult, Stage, all_figures
from ctrprep.store.stage import StageOutput

TREND_DAYS = 28
_FAILURES = {
    "convert": Finding("model_not_converted", Severity.ERROR, ""),
    "read": Finding("rows_not_read", Severity.ERROR, ""),
    "report": Finding("rows_not_scored", Severity.ERROR, ""),
}


class Results(BaseModel):
    """What the stages have made. A stage that was skipped, or that failed, has made nothing."""

    plan: Plan
    checks: list[StageOutput]
    data: DataVerdict
    model: StageOutput | None = None
    parts: list[StageOutput] = []
    kept_for_scoring: list[str] = []
    monitors: tuple[MonitorSpec, ...] = ()
    skew: SkewSpec | None = None
    scores: list[StageOutput] = []
    failures: dict[str, Finding] = {}  # by stage
    links: Links = Links()

    def fail(self, stage: str, error: CtrprepError) -> None:
        places = (Example(error.file, error.line),) if error.file else ()
        self.failures[stage] = replace(
            _FAILURES[stage], message=error.message, hint=error.hint, column=error.column, examples=places
        )


def assemble_manifest(run: Run, results: Results) -> Manifest:
    started = time.monotonic()
    data, model, scores = results.data, results.model, results.scores
    trend = recent_summaries(run.output, TREND_DAYS, before=run.day)
    monitors = _merged(results.monitors if scores else (), scores)
    figures, details, skew = _figures(monitors), monitors.details(), _skew(results)
    gate_findings, passed = list(data.drift_findings), []
    if data.is_fit and not results.failures:
        gated, of_data = _gated(figures, details, skew), [*data.findings, *data.drift_findings]
        gate_findings += check_gates(run.job.gates, gated, trend, data_findings=of_data)
        passed = [*_passed_by_data(run.job, data), *passed_gates(run.job.gates, gated, trend)]
    faults = [*data.findings, *results.failures.values()]
    gate_findings = overridden(gate_findings, data.acceptance)
    # Bad rows within the budget are errors that block nothing.
    causes = [*(() if data.is_sound else data.findings), *results.failures.values(), *gate_findings]
    causes = [finding for finding in causes if finding.is_error]
    is_ready = data.is_sound and not causes

    def relative(path: str) -> str:
        return run.output.relative_to_day(run.day, path)

    parts = results.parts if is_ready else []
    outputs = [*results.checks, data.merged, *results.parts, *scores, *([model] if model else [])]
    return Manifest(
        job=run.job.name,
        day=run.day,
        verdict=Verdict.READY if is_ready else Verdict.BLOCKED,
        reason="" if is_ready else _reason(causes),
        can_be_accepted=data.is_sound and not results.failures and not is_ready,
        acceptance=data.acceptance,
        rows=data.rows,
        bad_rows=data.bad_rows,
        findings=list(worst_first(dict.fromkeys([*causes, *faults, *gate_findings, *results.plan.warnings]))),
        passed=passed,
        label_rates=data.label_rates,
        monitors=figures,
        skew=skew,
        passes=_figures_by_pass(results),
        files=[relative(part.path(name)) for part in parts for name in part.facts["files"]],
        rejected=[relative(data.merged.path(REJECTED_FILE))] if data.bad_rows else [],
        predictions=[relative(score.path(PREDICTIONS_FILE)) for score in scores] if model else [],
        model=relative(model.folder) if model else None,
        columns=list(parts[0].facts["columns"]) if parts else [],
        encodings=encodings_of(run.schema) if parts else {},
        kept_for_scoring=results.kept_for_scoring,
        inputs=data.inputs,
        monitor_details=details,
        profile=data.profile,
        drift=data.comparisons,
        drift_history=list(data.drift_history),
        baseline_days=data.baseline_days,
        trend=trend,
        conversion=read_manifest(model.folder) if model else None,
        fingerprint=results.plan.fingerprint,
        revision=results.plan.revision,
        stage_folders=[relative(output.folder) for output in outputs],
        stages=_stages(results, report_seconds=time.monotonic() - started),
        job_file=run.job.path,
        schema_file=run.job.schema,
        links=results.links,
        ctrprep_version=__version__,
        finished_at=datetime.now(UTC),
    )


def _passed_by_data(job: Job, data: DataVerdict) -> Iterator[str]:
    budget = show_share(job.gates.max_bad_row_rate)
    yield f"Bad rows are {data.bad_rows:,} of {data.rows:,}, within the budget of {budget}."
    failed = " ".join(finding.message for finding in data.findings if finding.code == "check_failed")
    yield from (
        f"The check {each.name!r} holds." for each in job.checks if f"check {each.name!r} fails" not in failed
    )
    is_compared = any(comparison.status != "not_compared" for comparison in data.comparisons)
    if is_compared and not any(finding.is_error for finding in data.drift_findings):
        yield f"No drift blocks it, against {counted(data.baseline_days, 'earlier day')}."


def _merged(specs: Sequence[MonitorSpec], scores: Sequence[StageOutput]) -> Monitors:
    monitors = Monitors(specs, details=True)
    for score in scores if specs else ():
        monitors.merge_saved(score.path(STATES_FOLDER))
    return monitors


def _figures(monitors: Monitors) -> dict[str, MonitorResult]:
    return {name: MonitorResult(**result) for name, result in monitors.results().items()}


def _skew(results: Results) -> SkewResult | None:
    if results.skew is None:
        return None
    skew = Skew(results.skew)
    for score in results.scores:
        skew.merge_bytes(storage.read_bytes(score.path(SKEW_FILE)))
    return SkewResult(**skew.result())


def _gated(
    monitors: dict[str, MonitorResult], details: dict[str, dict[str, Any]], skew: SkewResult | None
) -> dict[str, MonitorResult]:
    notes = {name: monitor.notes for name, monitor in monitors.items()}
    notes |= {SKEW: skew_lines(skew)} if skew else {}
    return {
        name: MonitorResult(method="", values=values, message="", notes=notes[name])
        for name, values in all_figures(monitors, details, skew).items()
    }


def _figures_by_pass(results: Results) -> dict[str, dict[str, MonitorResult]]:
    specs = [spec for spec in results.monitors if spec.is_per_pass]
    if not specs or not results.scores:
        return {}
    scored = list(zip(results.plan.passes, results.scores, strict=True))
    return {
        name: _figures(_merged(specs, [score for its_pass, score in scored if its_pass == name]))
        for name in sorted(set(filter(None, results.plan.passes)))
    }


def _reason(causes: Sequence[Finding]) -> str:
    """One line: the budget if it is broken, and the first cause with its column and line."""
    budget = [finding for finding in causes if finding.code == "too_many_bad_rows"]
    others = [finding for finding in causes if finding not in budget]
    sentences = [finding.message for finding in budget]
    if others:
        first = max(others, key=lambda finding: finding.count) if budget else others[0]
        is_unnamed = first.column and first.column not in first.message
        sentences.append(f"In column {first.column!r}: {first.message}" if is_unnamed else first.message)
        sentences += [f"First at {each.file}:{each.line}." for each in first.examples[:1] if each.line]
    if len(others) > 1:
        sentences.append(f"The findings have {counted(len(others) - 1, 'more error')}.")
    return " ".join(" ".join(sentences).split("\n"))


def _stages(results: Results, report_seconds: float) -> dict[str, Stage]:
    stages = {
        "config": Stage(status="ran", seconds=results.plan.seconds),
        "precheck": _stage(results.checks, results.data.seconds),
        "convert": _stage([results.model] if results.model else []),
        "read": _stage(results.parts),
        "report": _stage(results.scores, report_seconds),
    }
    # These two reach a verdict on every run, even with no split to work on.
    stages["report"].status = "ran"
    if not results.checks:
        stages["precheck"].status = "ran"
    return stages | {name: Stage(status="failed") for name in results.failures}


def _stage(outputs: Sequence[StageOutput], further_seconds: float = 0.0) -> Stage:
    reused = sum(output.reused for output in outputs)
    return Stage(
        status="skipped" if not outputs else "reused" if reused == len(outputs) else "ran",
        seconds=round(sum(output.seconds for output in outputs) + further_seconds, 3),
        splits=len(outputs),
        reused_splits=reused,
    )
