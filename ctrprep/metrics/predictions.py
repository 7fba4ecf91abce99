"""Feeds monitors from files of predictions."""

import logging
from collections.abc import Callable, Iterable

from ctrprep.config.schema import Layout
from ctrprep.errors import DataError
from ctrprep.formats.reading.files import SourceFile
from ctrprep.metrics.batch import BadValue
from ctrprep.metrics.monitors import Monitors
from ctrprep.metrics.table_files import read_table
from ctrprep.sources.listing import require_files

_log = logging.getLogger(__name__)


def find_predictions(patterns: Iterable[str]) -> tuple[SourceFile, ...]:
    return require_files(patterns, Layout("csv"))


def feed_file(monitors: Monitors, file: SourceFile, on_bytes: Callable[[int], None]) -> None:
    """Raises a DataError with the file and line of the first bad value that it meets."""
    targets = {target for spec in monitors.specs for target in spec.targets}
    rows = 0
    for block in read_table(file, monitors.columns, targets):
        try:
            monitors.update(block.columns)
        except BadValue as error:
            raise error.at(file.path, int(block.lines[error.row])) from None
        except DataError as error:
            error.file = file.path
            raise
        rows += len(block.lines)
        on_bytes(block.bytes_read)
    if not rows:
        _log.warning("The file %r has no rows.", file.path)
