"""What `check` and `pre_check` share: reading the data with progress, and showing the result."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack

import typer

from ctrprep import storage
from ctrprep.check.rejected import write_rejected
from ctrprep.check.shards import lines_before, shard_of
from ctrprep.check.split import check_split
from ctrprep.check.verdict import DayCheck, merge_checks
from ctrprep.cli.options import require_safe_target
from ctrprep.cli.output import print_json
from ctrprep.cli.progress import progress
from ctrprep.config.loaded import LoadedConfig
from ctrprep.cores import thread_count
from ctrprep.errors import UsageError
from ctrprep.findings import Verdict
from ctrprep.report.findings import print_findings, print_verdict
from ctrprep.sources.listing import Listing, find_files


def list_data(config: LoadedConfig, paths: Sequence[str] | None) -> Listing:
    if not paths and not config.data_paths:
        raise UsageError(
            "No data was given, and the schema names none.", hint="Add the files, folders or globs to check."
        )
    return find_files(paths or config.data_paths, config.schema.layout)


def check_files(
    config: LoadedConfig,
    listing: Listing,
    *,
    threads: int | None,
    strict: bool,
    max_bad_row_rate: float,
    allow_repeated_rows: bool,
    shard: tuple[int, int] = (0, 1),
    rejected: str | None = None,
) -> DayCheck:
    """`shard` is this worker's index and the number of workers."""
    schema = config.schema
    split = shard_of(schema.layout, listing.files, *shard)
    with ExitStack() as stack:
        draft = None
        if rejected:
            require_safe_target("--rejected", rejected, (file.path for file in listing.files))
            draft = storage.join(stack.enter_context(tempfile.TemporaryDirectory()), "rejected")
        with progress("Checking", split.size) as advance:
            checked = check_split(
                schema,
                split,
                threads=thread_count(threads),
                strict=strict,
                rejected_path=draft,
                on_bytes=advance,
            )
        checks = lines_before(split), checked
        day = merge_checks(
            schema,
            listing,
            checks,
            max_bad_row_rate=max_bad_row_rate,
            allow_repeated_rows=allow_repeated_rows,
            whole_day=shard[1] == 1,
        )
        if rejected and draft:
            write_rejected(day, [draft], rejected)
    return day.with_findings(config.findings)


def conclude(day: DayCheck, *, as_json: bool) -> None:
    if as_json:
        print_json(day.document())
    else:
        print_findings(day.findings)
        print_verdict(day)
    if day.verdict == Verdict.BLOCKED:
        raise typer.Exit(1)
