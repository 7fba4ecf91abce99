"""The one pass over a split: faults, profiles and rejected rows."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from ctrprep.check.rejected import RejectedRows
from ctrprep.check.tally import SplitCheck, Tally
from ctrprep.columns.block import ReadOptions
from ctrprep.config.schema import Schema
from ctrprep.profile.profiler import Profiler
from ctrprep.scan.loop import scan
from ctrprep.sources.splits import Split


def check_split(
    schema: Schema,
    split: Split,
    *,
    threads: int = 1,
    strict: bool = False,
    rejected_path: str | None = None,
    on_bytes: Callable[[int], None] | None = None,
    block_bytes: int | None = None,
) -> SplitCheck:
    """Rejected rows, if there are any, go to `rejected_path` in the form that `write_rejected` reads."""
    tally, profiler = Tally(schema, strict=strict), Profiler(schema)
    options = ReadOptions(profiler.raw_columns, strict, faults_only=True, hash_rows=True)
    blocks = scan(
        schema, split, options, threads=threads, digest=True, work=profiler.add, block_bytes=block_bytes
    )
    with closing(blocks), closing(RejectedRows(rejected_path)) as rejected:
        for scanned in blocks:
            tally.add(scanned)
            rejected.add(scanned)
            if on_bytes:
                on_bytes(scanned.bytes_read)
    return replace(tally.result(), sketches=profiler.sketches())
