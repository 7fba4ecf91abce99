"""Each column's figures over the recent days, blocked ones included, for the report."""

from collections.abc import Iterator, Sequence

from ctrprep.drift.broken import series_by_name
from ctrprep.drift.ids import RECENT_DAYS, new_id_share
from ctrprep.profile.day import ColumnProfile, PastDay
from ctrprep.profile.summary import ColumnKind, ColumnTrend, Trend, Trends

_TREND_DAYS = 28
_MOST_TASKS = 2


def trends_of(today: PastDay, others: Sequence[PastDay]) -> Trends:
    """The figures' trends up to today. The other days come oldest first."""
    if not today.profile.rows:
        return Trends()
    days = [*(past for past in others if past.day < today.day and past.profile.rows), today][-_TREND_DAYS:]
    dates = [past.day for past in days]
    columns = []
    for name, own in series_by_name(days).items():
        by_day = {past.day: dict(_figures(column, past.profile.rows)) for past, column in own}
        trends = (
            Trend(*key, tuple(_short(by_day.get(day, {}).get(key)) for day in dates))
            for key in {
                **by_day[own[-2:][0][0].day],
                **by_day[dates[-1]],
            }  # an emptied column lacks most today
        )
        known = [column for past, column in own[:-1] if not past.blocked][-RECENT_DAYS:]
        columns.append(ColumnTrend(name, tuple(trends), _short(new_id_share(own[-1][1], known))))
    return Trends(tuple(dates), tuple(past.day for past in days if past.blocked), tuple(columns))


def _figures(column: ColumnProfile, rows: int) -> Iterator[tuple[tuple[str, bool], float]]:
    """Each has a title, and says whether it is a share."""
    if column.kind == ColumnKind.LABEL:
        yield ("label rate", True), column.nonzero_share
    else:
        yield ("rows with a value", True), column.present / rows
    if column.has_ids:
        yield ("distinct ids", False), column.distinct
        yield ("commonest value", True), column.top_share
    elif column.quantiles and (column.kind == ColumnKind.NUMBERS or column.distinct > 2):
        yield ("median", False), column.quantiles[3]
        yield ("99th percentile", False), column.quantiles[5]
    if column.length:
        yield ("mean list length", False), column.length.mean
    for link in column.links[:_MOST_TASKS]:
        yield (f"link to {link.task}", True), max(link.strength, 0)


def _short(number: float | None) -> float | None:
    return number and float(f"{number:.6g}")
