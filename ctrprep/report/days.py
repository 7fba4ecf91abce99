"""Several days side by side, as plain text."""

from collections.abc import Sequence

from ctrprep.report.summary import Table, rate_title, show_figure
from ctrprep.report.terminal import format_table
from ctrprep.report.text import printable
from ctrprep.store.manifest import DaySummary


def format_days(days: Sequence[DaySummary]) -> list[str]:
    """A table with the main label's rate and the first AUC monitor, then why each blocked day is."""
    if not days:
        return []
    label = next((name for day in reversed(days) for name in day.label_rates), None)
    monitors = (name for day in reversed(days) for name, values in day.metrics.items() if "auc" in values)
    monitor = next(monitors, None)
    header = ["day", "verdict", "rows", "bad rows"]
    header += [rate_title(label)] if label else []
    header += [monitor, "COPC"] if monitor else []
    table = format_table(Table(header, [_row(day, label, monitor) for day in days]))
    reasons = [printable(f"{day.day}: {day.reason}") for day in days if day.reason]
    return [*table, "", *reasons] if reasons else table


def _row(day: DaySummary, label: str | None, monitor: str | None) -> list[str]:
    verdict = f"{day.verdict} (accepted)" if day.accepted else day.verdict
    cells = [str(day.day), verdict, f"{day.rows:,}", f"{day.bad_rows:,}"]
    if label:
        cells.append(show_figure("actual_ctr", day.label_rates.get(label)))
    if monitor:
        values = day.metrics.get(monitor)
        cells += [show_figure(key, values[key]) if values else "-" for key in ("auc", "copc")]
    return cells
