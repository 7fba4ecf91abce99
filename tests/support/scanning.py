"""All that a scan says about some files, in plain values that tests can compare."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from ctrprep.columns.block import ReadOptions
from ctrprep.formats.reading.digest import MODULUS
from ctrprep.scan.loop import scan
from ctrprep.sources.listing import find_files
from ctrprep.sources.splits import SPLIT_BYTES, plan_splits, whole_files


@dataclass
class Scan:
    rows: list = field(default_factory=list)
    faults: set = field(default_factory=set)  # file name, line from 1 or None, code and column
    rejected: list = field(default_factory=list)  # file name, line and text
    row_counts: Counter = field(default_factory=Counter)  # by file name, good and rejected
    bytes_read: Counter = field(default_factory=Counter)
    digests: dict = field(default_factory=lambda: defaultdict(int))

    @property
    def located(self):
        return {(line, code, column) for _, line, code, column in self.faults}


def rows_of(batches):
    """A dict for each row, in which a cell is a list, and a weighted id a pair."""
    rows = []
    for batch in batches:
        columns = {name: _cells(column) for name, column in batch.columns.items()}
        rows += [{name: cells[row] for name, cells in columns.items()} for row in range(len(batch))]
    return rows


def _cells(column):
    cells = column.values.tolist()
    if column.weights is not None:
        cells = list(zip(cells, column.weights.tolist(), strict=True))
    for lod in (column.inner_lod, column.lod):
        if lod is not None:
            assert lod[0] == 0
            assert lod[-1] == len(cells)
            cells = [cells[start:end] for start, end in pairwise(lod)]
    return cells


def scan_files(schema, paths, *, split_bytes=SPLIT_BYTES, together=False, strict=False, **options):
    """`together` reads all files as one split."""
    listing = find_files(paths, schema.layout)
    assert not listing.findings
    splits = (
        [whole_files(listing.files)] if together else plan_splits(schema.layout, listing.files, split_bytes)
    )
    result, lines_before = Scan(), Counter()
    for split in splits:
        lines = {}
        for scanned in scan(schema, split, ReadOptions(strict=strict), digest=True, **options):
            result.rows += rows_of([scanned.block.batch])
            for origin in scanned.origins:
                name = Path(origin.file_range.file.path).name
                _add_origin(result, origin, name, lines_before[name] + 1)
                lines[name] = origin.first_line + origin.lines
        assert len(lines) == len(split.ranges)
        lines_before.update(lines)
    return result


def _add_origin(result, origin, name, first):
    for fault in origin.faults:
        lines = (fault.lines + first).tolist() or [None]
        result.faults |= {(name, line, fault.rule.code, fault.column) for line in lines}
    texts = origin.rejected_text.to_list()
    result.rejected += [
        (name, *pair) for pair in zip((origin.rejected_lines + first).tolist(), texts, strict=True)
    ]
    result.row_counts[name] += origin.rows
    result.bytes_read[name] += origin.bytes_read
    result.digests[name] = (result.digests[name] + origin.digest) % MODULUS
