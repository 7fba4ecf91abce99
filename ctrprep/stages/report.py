"""The report stage: merges the parts' metrics, has all the evidence judged, and assembles the manifest."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from ctrprep import __version__
from ctrprep.config.outline import outline_of
from ctrprep.config.skew import SKEW
from ctrprep.findings import Severity
from ctrprep.model.manifest import read_manifest
from ctrprep.prepared.encodings import encodings_of
from ctrprep.profile.health import feature_health
from ctrprep.stages.challengers import challenger_result
from ctrprep.stages.convert import record_encoding
from ctrprep.stages.faults import UNSCORED, Fault
from ctrprep.stages.figures import Measured, gated_figures, gated_slices, measure
from ctrprep.stages.intervals import with_intervals
from ctrprep.stages.judge import Evidence, Past, judge
from ctrprep.stages.merging import merged_skew
from ctrprep.stages.models import ModelRun, Models
from ctrprep.stages.plan import Plan
from ctrprep.stages.precheck import FAILING_FILE, REJECTED_FILE, CheckedDay
from ctrprep.stages.run import Run
from ctrprep.stages.score import PREDICTIONS_FILE
from ctrprep.stages.steps import Account, Part, Sets, step_plan
from ctrprep.stages.worth import with_worth
from ctrprep.store.history import recent_summaries
from ctrprep.store.manifest import (
    Holdout,
    Links,
    Manifest,
    MonitorResult,
    RowCounts,
    ScoredSample,
    SkewResult,
    Stage,
    all_figures,
)
from ctrprep.store.stage import StageOutput

TREND_DAYS = 28


@dataclass(frozen=True)
class PreparedRows:
    """What the read stage has made. It is empty for a day that was not read."""

    kept_for_scoring: tuple[str, ...] = ()
    parts: tuple[Part, ...] = ()
    sets: tuple[Sets, ...] = ()  # what the row steps made of each part
    fault: Fault | None = None


def assemble_manifest(
    run: Run, plan: Plan, data: CheckedDay, rows: PreparedRows, models: Models, links: Links
) -> Manifest:
    """Work out the figures, and judge the day on all the evidence."""
    started, champion = time.monotonic(), models.champion
    relative = partial(run.output.relative_to_day, run.day)
    specs = champion.scoring.monitors if champion.scoring else ()
    measured = {"all": measure(specs, champion.states)}
    if run.job.rows.holdout:
        measured["holdout"] = measure(specs, champion.states, held_out=True)
    monitors, details, skew = (
        _marked(measured["all"].monitors, champion),
        measured["all"].details,
        _skew(champion),
    )
    monitors = with_worth(monitors, details, champion.worth)
    slices = gated_slices(run.job.gates, monitors, details)
    if margins := champion.sample_margins:
        intervals = margins.intervals(all_figures(monitors | slices, details, skew))
        monitors, slices = with_intervals(monitors, intervals), with_intervals(slices, intervals)
        skew = skew and skew.model_copy(update={"intervals": intervals[SKEW]})
        for name in (name for name, own in details.items() if "auc_interval" in own):
            details[name]["auc_interval"] = intervals[name].get("auc")  # DeLong's takes rows for independent
        if held := measured.get("holdout"):
            intervals = margins.intervals(held.figures, held_out=True)
            measured["holdout"] = replace(held, monitors=with_intervals(held.monitors, intervals))
    account = Account.of(run, rows.sets) if rows.sets else None
    faults = _faults(run, data, rows, models, account)
    trend = recent_summaries(run.output, TREND_DAYS, before=run.day)
    evidence = Evidence(
        data.seen,
        drift=data.judged.drift,
        of_stages=tuple(fault.finding for fault in faults),
        figures=gated_figures(monitors | slices, details, skew) if rows.parts else None,
    )
    past = Past(
        run.day,
        summaries=trend,
        is_pass=bool(run.pass_name),
        waivers=data.acceptance.waivers if data.acceptance else (),
    )
    judged = judge(evidence, past, run.job.gates, run.job.drift)

    outputs = [*data.checks, data.merged, *rows.parts, *rows.sets]
    outputs += [output for each in models.all for output in each.outputs]
    drift, model = judged.drift, champion.model
    scored = [each.model for each in models.all if each.model and each.scores]
    return Manifest(
        job=run.job.name,
        day=run.day,
        pass_name=run.pass_name,
        verdict=judged.verdict,
        reason=judged.reason,
        can_be_accepted=judged.can_be_accepted,
        acceptance=data.acceptance,
        rows=data.seen.rows,
        bad_rows=data.seen.bad_rows,
        findings=list(judged.findings),
        passed=list(judged.passed),
        observations=data.seen,
        stage_findings=list(evidence.of_stages),
        **_prepared(run, data, rows, account, measured, judged.is_ready),
        score_sample=_sample(champion),
        monitors=monitors,
        skew=skew,
        challengers={
            each.challenger: challenger_result(
                run, each.model, each.scoring, each.states, each.margins, measured
            )
            for each in models.challengers
            if each.model and each.scoring and each.scores
        },
        passes={
            name: measure(champion.scoring.monitors_of_passes, [state]).monitors
            for name, state in champion.states_by_pass.items()
            if champion.scoring
        },
        rejected=[relative(data.merged.path(REJECTED_FILE))] if data.seen.bad_rows else [],
        failing_rows=relative(data.merged.path(FAILING_FILE)) if data.seen.failed_checks else None,
        predictions=[
            relative(each.path(PREDICTIONS_FILE)) for each in champion.scores if model and each.rows
        ],
        model=relative(model.folder) if model else None,
        model_source=model.source if model else "",
        model_fault=champion.fault.finding.message if champion.fault and judged.is_ready else "",
        encoding_file=relative(record_encoding(run, scored)) if judged.is_ready or scored else None,
        kept_for_scoring=list(rows.kept_for_scoring),
        inputs=data.inputs,
        tables=list(plan.listing.tables),
        gated_slices=slices,
        monitor_details=details,
        profile=data.profile,
        drift=list(drift.comparisons) if drift else [],
        drift_history=list(drift.histories) if drift else [],
        trends=data.trends,
        features=list(feature_health(run.schema, data.profile, data.trends)),
        baseline_days=drift.baseline_days if drift else 0,
        trend=[day.model_copy(update={"worth": {}}) for day in trend],
        conversion=read_manifest(model.folder) if model else None,
        fingerprint=plan.fingerprint,
        revision=plan.revision,
        stage_folders=[relative(output.folder) for output in outputs],
        stages=_stages(plan, data, rows, champion, time.monotonic() - started)
        | {
            fault.stage: Stage(status="failed")
            for fault in faults
            if fault.finding.is_error or fault.finding.code in UNSCORED
        },
        job_file=run.job.path,
        schema_file=run.job.schema_file,
        links=links,
        ctrprep_version=__version__,
        finished_at=datetime.now(UTC),
    )


def _faults(
    run: Run, data: CheckedDay, rows: PreparedRows, models: Models, account: Account | None
) -> list[Fault]:
    """The later stages' faults. Those of rows are left out if the pre-check has found the rows unsound."""
    of_steps = [Fault("read", finding) for finding in (account.findings(run.schema) if account else ())]
    of_tasks = [Fault("report", each) for m in models.all if m.scoring for each in m.scoring.findings]
    if margins := models.champion.sample_margins:
        of_tasks += [Fault("report", each) for each in margins.findings]
    faults = filter(
        None,
        [
            _of_champion(run, models.champion),
            rows.fault,
            *of_steps,
            *(m.fault for m in models.challengers),
            *of_tasks,
        ],
    )
    return [fault for fault in faults if data.judged.is_sound or not fault.is_of_rows]


def _of_champion(run: Run, champion: ModelRun) -> Fault | None:
    """A model's fault is a warning, unless a gate needs its figures. One in a logged column is the day's."""
    fault, logged = champion.fault, champion.scoring.logged if champion.scoring else ()
    if fault and run.job.model and fault.finding.column not in logged:
        return replace(fault, finding=replace(fault.finding, severity=Severity.WARNING))
    return fault


def _marked(monitors: dict[str, MonitorResult], champion: ModelRun) -> dict[str, MonitorResult]:
    seen = champion.scoring.seen if champion.scoring else ()
    note = "The model was trained on this day, so these figures flatter it, and gate nothing."
    return monitors | {
        name: each.model_copy(update={"has_seen_the_day": True, "notes": [*each.notes, note]})
        for name, each in monitors.items()
        if name in seen
    }


def _prepared(
    run: Run,
    data: CheckedDay,
    rows: PreparedRows,
    account: Account | None,
    measured: dict[str, Measured],
    is_ready: bool,
) -> dict[str, Any]:
    """The manifest's keys on the prepared rows. Only a ready day names its files."""

    def named(paths: list[str]) -> list[str]:
        return [run.output.relative_to_day(run.day, path) for path in paths if is_ready]

    keys: dict[str, Any] = {"label_rates": data.label_rates}
    if account:
        keys |= {"row_counts": account.row_counts(), "label_rates": account.label_rates(account.traffic)}
        if run.job.rows.holdout:
            keys["holdout"] = Holdout(
                rule=run.job.rows.holdout.model_dump(),
                files=named([each.path(each.files["holdout"]) for each in rows.sets]),
                label_rates=account.label_rates(["holdout"]),
                monitors=measured["holdout"].monitors,
            )
    elif rows.parts:
        keys["row_counts"] = RowCounts(train=sum(part.rows for part in rows.parts))
    if not is_ready:
        return keys
    plan, trained_on = step_plan(run.job, run.schema), rows.sets or rows.parts
    return keys | {
        "files": named([each.file for each in trained_on]),
        "columns": trained_on[0].columns if trained_on else [],  # a pass may have no rows
        "encodings": encodings_of(run.schema),
        "weight_column": plan.weight if plan and plan.kept_share else run.schema.sample_weight,
        "outline": outline_of(run.schema),
        "bind": run.job.model.bind if run.job.model else {},
    }


def _sample(champion: ModelRun) -> ScoredSample | None:
    if not (champion.scores and champion.scoring and (sample := champion.scoring.sample)):
        return None
    rows = sum(each.rows for each in champion.scores)
    return ScoredSample(share=sample.share, by=[operand.column for operand in sample.key], rows=rows)


def _skew(champion: ModelRun) -> SkewResult | None:
    if not (champion.scores and champion.scoring and champion.scoring.skew):
        return None
    return SkewResult(**merged_skew(champion.scoring.skew, champion.states).result())


def _stages(
    plan: Plan, data: CheckedDay, rows: PreparedRows, champion: ModelRun, report_seconds: float
) -> dict[str, Stage]:
    return {
        "config": Stage(status="ran", seconds=plan.seconds),
        "precheck": _stage(data.checks, data.seconds, has_run=not data.checks),
        "convert": _stage([champion.model] if champion.model else []),
        "read": _stage(rows.parts, sum(s.seconds for s in rows.sets), not all(s.reused for s in rows.sets)),
        "report": _stage(champion.scores, report_seconds, has_run=True),
    }


def _stage(outputs: Sequence[StageOutput], further_seconds: float = 0.0, has_run: bool = False) -> Stage:
    """Sum up a stage. `has_run` says that it did other work than making those outputs."""
    reused = sum(output.reused for output in outputs)
    return Stage(
        status="ran" if has_run or reused < len(outputs) else "reused" if outputs else "skipped",
        seconds=round(sum(output.seconds for output in outputs) + further_seconds, 3),
        splits=len(outputs),
        reused_splits=reused,
    )
