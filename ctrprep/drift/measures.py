"""The figures by which days are compared, and how far each may move."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from ctrprep.columns.faults import Effect, Rule
from ctrprep.profile.day import ColumnProfile
from ctrprep.profile.receipt import Receipt
from ctrprep.profile.summary import ColumnKind

NEVER = math.inf


class Reading(NamedTuple):
    """A measure on one day."""

    value: float
    level: float  # its logarithm, kept finite
    variance: float  # due to sampling, on the measure's steady scale

    def moved(self, change: float) -> "Reading":
        return Reading(self.value * math.exp(change), self.level + change, self.variance)


@dataclass(frozen=True)
class Measure:
    name: str
    title: str
    setting: str  # the threshold that users can set for it
    rule: Rule  # its message is a template
    unit: Literal["count", "share", "amount"]
    # The least factors that count, for a fall and for a rise.
    warns: tuple[float, float]
    blocks: tuple[float, float]
    world: tuple[float, float] = (1, 1)  # the largest factors that the world is taken to cause
    is_of_day: bool = False  # one for the whole day, where the others multiply with the columns
    is_users: bool = False

    def with_threshold(self, factor: float) -> "Measure":
        factors = (NEVER if self.warns[0] == NEVER else factor, NEVER if self.warns[1] == NEVER else factor)
        return replace(self, warns=factors, blocks=factors, is_users=True)

    def is_within_world(self, change: float) -> bool:
        return abs(change) < math.log(self.world[change > 0])

    def steady(self, level: float) -> float:
        """The level on a scale on which the sampling error is the same everywhere."""
        return _STEADY_SCALES[self.unit](level)


_STEADY_SCALES: dict[str, Callable[[float], float]] = {
    "count": lambda level: 2 * math.exp(level / 2),
    "share": lambda level: 2 * math.asin(math.exp(min(level, 0) / 2)),
    "amount": lambda level: level,
}

_VOLUME = Rule(
    "drift_rows",
    Effect.BLOCK,
    "The {period} has {value} good rows, against {expected} {usually}.",
    "Check for missing, late or doubled files.",
)
_LABEL_RATE = Rule(
    "drift_label_rate",
    Effect.BLOCK,
    "{name} is positive in {value} of the rows, against {expected} {usually}.",
    "Check the job that joins the labels to the logs, and any down-sampling.",
)
_PRESENCE = Rule(
    "drift_presence",
    Effect.BLOCK,
    "{name} has a value in {value} of the rows, against {expected} {usually}.",
    "Check the job that fills the column.",
)
_STUCK = Rule(
    "drift_stuck",
    Effect.BLOCK,
    "One value{top} makes up {value} of {name}, against {expected} for the commonest {usually}.",
    "An outage upstream often shows as a default that looks valid, such as 0 or -1.",
)
_SCALE = Rule(
    "drift_scale",
    Effect.BLOCK,
    "The typical size of {name} is {value}, against {expected} {usually}.",
    "Check whether its unit has changed, or whether it has changed places with another column.",
)
_LENGTH = Rule(
    "drift_length",
    Effect.BLOCK,
    "The lists in {name} hold {value} items on average, against {expected} {usually}.",
    "Check whether they are being cut short, or joined by another separator.",
)
_USUAL_IDS = Rule(
    "drift_ids",
    Effect.BLOCK,
    "The commonest ids of recent days make up {value} of {name}, against {expected} {usually}.",
    "Check whether the ids are hashed or spelled in a new way; their embeddings would start from nothing.",
)
_KNOWN_IDS = replace(
    _USUAL_IDS,
    message="Of the distinct ids in {name}, {value} recur from recent days, where {expected} were expected.",
)

_REPEATS = Rule(
    "drift_repeats",
    Effect.BLOCK,
    "About {value} of the rows repeat another row of the day, against {expected} {usually}.",
    "Check whether a part of the day was delivered twice, or a join has multiplied rows.",
)

ROWS = Measure("rows", "good rows", "rows", _VOLUME, "count", (1.2, 1.25), (1.6, 1.8), (10, NEVER), True)
LABEL_RATE = Measure(
    "label_rate", "label rate", "label_rate", _LABEL_RATE, "share", (1.2, 1.25), (1.6, 3), (3, 10), True
)
REPEATS = Measure(
    "repeats", "repeated rows", "repeats", _REPEATS, "share", (NEVER, 2.5), (NEVER, 5), is_of_day=True
)
PRESENCE = Measure(
    "presence", "rows with a value", "presence", _PRESENCE, "share", (1.15, 1.5), (3, NEVER), (10, NEVER)
)
TOP_SHARE = Measure(
    "top_share", "commonest value", "top_share", _STUCK, "share", (NEVER, 1.5), (NEVER, 10), (1, NEVER)
)
VARIETY = Measure(
    "variety", "all other values", "top_share", _STUCK, "share", (3, NEVER), (10, NEVER), (NEVER, 1)
)
SCALE = Measure("scale", "typical size", "scale", _SCALE, "amount", (1.5, 1.5), (5, 5), (8, 8))
LENGTH = Measure("length", "mean list length", "length", _LENGTH, "amount", (1.3, 1.3), (1.8, 3), (8, 8))
USUAL_IDS = Measure(
    "usual_ids", "recent days' commonest ids", "ids", _USUAL_IDS, "share", (1.5, NEVER), (NEVER, NEVER)
)
KNOWN_IDS = Measure(
    "known_ids", "distinct ids that recur", "ids", _KNOWN_IDS, "share", (1.5, NEVER), (NEVER, NEVER)
)


def count_reading(count: int) -> Reading:
    return Reading(count, math.log(count), 1.0)


def share_reading(share: float, trials: int) -> Reading:
    return Reading(share, math.log((share * trials + 0.5) / (trials + 1)), 1 / trials)


def repeats_reading(receipt: Receipt) -> Reading:
    """The share of repeated rows. Its level adds a hundredth, so a rise from near zero must be large."""
    rows = int(receipt.counts.sum())
    share = 1 - len(receipt.counts) / rows
    return Reading(share, math.log(share + 0.01), 1 / rows)


def column_readings(column: ColumnProfile, rows: int) -> Iterator[tuple[Measure, Reading]]:
    """What one day says of a column by itself. The measure that explains the most comes first."""
    is_label = column.kind == ColumnKind.LABEL
    if is_label:
        yield LABEL_RATE, share_reading(column.nonzero_share, rows)
    else:
        yield PRESENCE, share_reading(column.present / rows, rows)
    if not column.present or not column.distinct:
        return
    if not is_label:
        yield TOP_SHARE, share_reading(column.top_share, column.present)
        yield VARIETY, share_reading(1 - column.top_share, column.present)
    if (size := column.log_size) and not (is_label and column.distinct <= 2):
        yield SCALE, Reading(math.exp(size.mean), size.mean, size.variance)
    if length := column.length:
        yield LENGTH, Reading(length.mean, math.log(length.mean), length.variance / length.mean**2)
