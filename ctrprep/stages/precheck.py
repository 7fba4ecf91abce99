"""The pre-check stage: each split alone, then the day's data as a whole and against earlier days."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ctrprep import fs
from ctrprep.check.day import DayCheck, add_up, merge_checks
from ctrprep.check.observations import Observations
from ctrprep.check.other_days import with_copied_rows
from ctrprep.check.rejected import write_failing, write_rejected
from ctrprep.check.split import check_split
from ctrprep.check.tally import SplitCheck
from ctrprep.check.user import UserChecks
from ctrprep.drift.trends import trends_of
from ctrprep.profile.day import PastDay
from ctrprep.profile.summary import ColumnSummary, Trends
from ctrprep.sources.splits import Split
from ctrprep.stages.expiry import outlived_logs
from ctrprep.stages.judge import Evidence, Judgement, judge
from ctrprep.stages.past import past_of
from ctrprep.stages.plan import Plan
from ctrprep.stages.run import Run
from ctrprep.store.history import acceptance_of
from ctrprep.store.manifest import Acceptance, InputFile, Manifest
from ctrprep.store.stage import StageOutput, key_of

# Raise it with any change to the results of parsing, checking or profiling.
LOGIC_VERSION = 5

PROFILE_FILE = "profile.bin"
REJECTED_FILE = "rejected.csv"
FAILING_FILE = "failing.csv"
_SPLIT_CHECK_FILE = "check.bin"
_SPLIT_REJECTED_FILE = "rejected.arrows"


class CheckedSplit(StageOutput):
    content: str  # a digest of what its files hold
    rows: int = 0
    list_fields: tuple[str, ...] = ()


@dataclass(frozen=True)
class CheckedDay:
    """The evidence on a day's data, and the judgement on that alone."""

    seen: Observations
    judged: Judgement
    acceptance: Acceptance | None
    label_rates: dict[str, float | None]
    inputs: list[InputFile]
    profile: list[ColumnSummary]
    trends: Trends
    lines_before: list[int]  # for each split, the lines of its first file that other splits hold
    checks: list[CheckedSplit]
    merged: StageOutput  # holds PROFILE_FILE and, if they have any rows, REJECTED_FILE and FAILING_FILE
    seconds: float
    kept: Manifest | None  # the published result, if it stands because its logs have expired


def precheck_split(run: Run, split: Split) -> CheckedSplit:
    """Check and profile the rows of one split."""
    own = UserChecks(run.schema, run.job.checks, run.job.path)
    recipe = LOGIC_VERSION, own.recipe

    def build(folder: str) -> dict[str, Any]:
        rejected, recorder = fs.join(folder, _SPLIT_REJECTED_FILE), own.recorder(folder)
        check = check_split(run.schema, split, threads=run.threads, rejected_path=rejected, recorder=recorder)
        fs.write_atomically(fs.join(folder, _SPLIT_CHECK_FILE), check.to_bytes())
        return {"content": _content(check), "rows": check.rows, "list_fields": check.list_fields}

    output = run.split_stage(CheckedSplit, "checks", split, recipe, build)
    if output.reused and not _still_holds(run, split, output.content):
        return replace(run, force=True).split_stage(CheckedSplit, "checks", split, recipe, build)
    return output


def with_contents(plan: Plan, checks: list[CheckedSplit]) -> Plan:
    """The plan with what each split holds, so that the later stages' keys change with that."""
    splits = [replace(split, content=check.content) for split, check in zip(plan.splits, checks, strict=True)]
    return plan.model_copy(update={"splits": splits})


def _content(check: SplitCheck) -> str:
    return key_of([file_range.digest % 2**64 for file_range in check.ranges])


def _still_holds(run: Run, split: Split, content: str) -> bool:
    """Whether a split still has this content. It is read again where storage can hide a rewrite."""
    if all(fs.backend_of(file_range.file.path)[0].shows_rewrites for file_range in split.ranges):
        return True
    return _content(check_split(run.schema, split, threads=run.threads)) == content


def merge_splits(run: Run, states: Sequence[CheckedSplit]) -> CheckedSplit:
    """Merge the checks of some splits into one, which can be merged in turn."""
    content = key_of([(state.key, state.content) for state in states])

    def build(folder: str) -> dict[str, Any]:
        fs.write_atomically(fs.join(folder, _SPLIT_CHECK_FILE), add_up(stored_checks(states)).to_bytes())
        return {"content": content, "rows": sum(state.rows for state in states)}

    return run.day_stage(CheckedSplit, "checks", key_of("sum", content), build)


def stored_checks(states: Sequence[CheckedSplit]) -> Iterator[SplitCheck]:
    return (SplitCheck.from_bytes(fs.read_bytes(state.path(_SPLIT_CHECK_FILE))) for state in states)


def judge_data(
    run: Run,
    plan: Plan,
    checks: list[CheckedSplit],
    states: Sequence[CheckedSplit],
    repeats: Sequence[StageOutput],
) -> CheckedDay:
    """Judge the data, on every run, since gates and history are in no key.

    `states` are `checks`, merged. `repeats` are those of the `unique` checks, where tasks have found them.
    """
    started, job = time.monotonic(), run.job
    day = merge_checks(run.schema, plan.listing, stored_checks(states)).with_seen(config=run.config.findings)
    day = UserChecks(run.schema, job.checks, job.path).with_results(
        day, [check.folder for check in checks], [each.folder for each in repeats]
    )
    past, other_passes = past_of(run)
    seen = with_copied_rows(run.day, day, past.profiles, other_passes).seen
    inputs = [InputFile.model_validate(file, from_attributes=True) for file in day.files]
    acceptance = acceptance_of(run.output, run.day, plan.fingerprint, inputs)
    past = replace(past, waivers=acceptance.waivers if acceptance else ())
    judged = judge(Evidence(seen, day.profile), past, job.gates, job.drift)
    first_lines = {file.path: file.first_lines for file in day.files}
    heads = [split.ranges[0] for split in plan.splits]
    return CheckedDay(
        seen=seen,
        judged=judged,
        acceptance=acceptance if judged.is_sound else None,
        label_rates=day.label_rates,
        inputs=inputs,
        profile=list(day.profile.describe()),
        trends=trends_of(PastDay(run.day, day.profile), past.profiles) if judged.drift else Trends(),
        lines_before=[first_lines[head.file.path][head.start] - 1 for head in heads],
        checks=checks,
        merged=_store_merged(run, day, checks),
        seconds=time.monotonic() - started,
        kept=outlived_logs(run.output, run.day, inputs, may_shrink=run.force and judged.is_ready),
    )


def _store_merged(run: Run, day: DayCheck, checks: list[CheckedSplit]) -> StageOutput:
    def build(folder: str) -> dict[str, Any]:
        fs.write_atomically(fs.join(folder, PROFILE_FILE), day.profile.to_bytes())
        if day.seen.bad_rows:
            rejected = [check.path(_SPLIT_REJECTED_FILE) for check in checks]
            write_rejected(day, rejected, fs.join(folder, REJECTED_FILE))
        if day.failing_rows:
            write_failing(day.failing_rows, fs.join(folder, FAILING_FILE))
        return {}

    contents = [(check.key, check.content) for check in checks]
    key = key_of("merged", run.schema_key, contents, *day.seen.failed_checks)
    return run.day_stage(StageOutput, "checks", key, build)
