"""A day's profile: what is kept of each column, for the report and for comparing days."""

import math
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ctrprep.config.day_pattern import title_of
from ctrprep.profile import documents
from ctrprep.profile.links import Link
from ctrprep.profile.patterns import Patterns
from ctrprep.profile.receipt import Receipt
from ctrprep.profile.summary import ColumnKind, ColumnSummary

if TYPE_CHECKING:
    from ctrprep.profile.sketch import Sketch

_QUANTILES = np.array([0, 0.01, 0.25, 0.5, 0.75, 0.99, 1])
_COMMON_SHARE = 0.04  # a rarer value may not dominate its bucket
_MAX_COMMONEST = 5
_BY_BUCKET = ("shares", "marks", "depths", "mark_shares")


@dataclass(frozen=True)
class Average:
    """The mean of some observations, with the variance of that mean."""

    mean: float
    variance: float


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    name: str
    column: str  # the input field or slot, of which this may be one element
    kind: ColumnKind
    present: int  # rows; the other figures leave out the empty cells
    distinct: int
    top_share: float  # of the fullest bucket
    commonest: tuple[tuple[str, float], ...]
    # Numbers
    nonzero_share: float = 0.0
    negative_share: float | None = None  # of the numbers other than zero
    log_size: Average | None = None  # of the numbers other than zero
    quantiles: tuple[float, ...] = ()
    # Lists
    length: Average | None = None
    max_length: int | None = None
    # By hash bucket: its share of the values and, for ids, a mark that tells one from others (0: none)
    shares: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    marks: NDArray[np.uint16] = field(default_factory=lambda: np.empty(0, np.uint16))
    # From version 3 on. By hash bucket again: how high its mark is, and the share of the id that set it
    depths: NDArray[np.uint16] = field(default_factory=lambda: np.empty(0, np.uint16))
    mark_shares: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    links: tuple[Link, ...] = ()

    @property
    def has_ids(self) -> bool:
        return self.kind == ColumnKind.IDS and self.present > 0 and self.distinct > 0


@dataclass(frozen=True, eq=False)
class Profile:
    rows: int  # the good ones
    columns: tuple[ColumnProfile, ...]
    receipt: Receipt | None = None  # version 1 of the format has neither of these
    patterns: Patterns | None = None

    def describe(self) -> tuple[ColumnSummary, ...]:
        return tuple(
            ColumnSummary(
                column.name,
                column.kind,
                column.present / self.rows,
                column.distinct,
                column.commonest,
                column.quantiles,
                column.length.mean if column.length else None,
                column.max_length,
            )
            for column in self.columns
        )

    def to_bytes(self) -> bytes:
        return documents.to_bytes(**self.to_document())

    def to_document(self) -> dict[str, Any]:
        """All columns' arrays of one name are joined, since unpacking thousands of small ones is slow."""
        columns = [vars(each) | {key: len(vars(each)[key]) for key in _BY_BUCKET} for each in self.columns]
        joined = {
            key: np.concatenate([vars(each)[key] for each in self.columns]) for key in _BY_BUCKET if columns
        }
        return vars(self) | {"columns": columns, "joined": joined}

    @classmethod
    def from_bytes(cls, content: bytes) -> "Profile":
        with documents.reading(content) as document:
            return cls.from_document(document)

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Profile":
        receipt = Receipt.from_document(document["receipt"]) if document.get("receipt") else None
        patterns = Patterns.from_document(document["patterns"]) if document.get("patterns") else None
        for key, joined in document.get("joined", {}).items():
            start = 0
            for column in document["columns"]:
                column[key], start = joined[start : (end := start + column[key])], end
        return cls(document["rows"], tuple(map(_stored_column, document["columns"])), receipt, patterns)


def profile_column(name: str, column: str, kind: ColumnKind, sketch: "Sketch", present: int) -> ColumnProfile:
    shares = sketch.counts / max(sketch.values, 1)
    common = sorted(np.flatnonzero(shares >= _COMMON_SHARE).tolist(), key=lambda bucket: -shares[bucket])[
        :_MAX_COMMONEST
    ]
    details: dict[str, Any] = {}
    if kind == ColumnKind.IDS:
        details |= {"shares": shares.astype(np.float32), "marks": sketch.short_marks()}
        mark_shares = sketch.mark_counts / max(sketch.values, 1)
        details |= {"depths": sketch.mark_depths(), "mark_shares": mark_shares.astype(np.float32)}
    elif sketch.values:
        details |= _number_details(*sketch.histogram(), present)
        if sketch.distinct() < len(shares):  # more would fill all buckets alike
            details["shares"] = shares.astype(np.float32)
    if sketch.max_length and present:
        mean = sketch.values / present
        spread = max(sketch.squared_lengths / present - mean**2, 0)
        details |= {"length": Average(mean, spread / present), "max_length": sketch.max_length}
    commonest = tuple((sketch.name_of(bucket), float(shares[bucket])) for bucket in common)
    return ColumnProfile(
        name, column, kind, present, sketch.distinct(), float(shares.max()), commonest, **details
    )


def _number_details(ranges: NDArray[np.float64], counts: NDArray[np.int64], rows: int) -> dict[str, Any]:
    ranks = np.round(_QUANTILES * (counts.sum() - 1))
    bins = np.searchsorted(counts.cumsum(), ranks, side="right")
    within = (ranks - (counts.cumsum() - counts)[bins]) / np.maximum(counts[bins] - 1, 1)
    details: dict[str, Any] = {"quantiles": tuple(map(_between, ranges[bins].tolist(), within.tolist()))}
    numbers = ranges.mean(axis=1)
    logs, weights = np.log(np.abs(numbers[numbers != 0])), counts[numbers != 0]
    if nonzero := int(weights.sum()):
        mean = math.fsum(logs * weights) / nonzero
        spread = math.fsum((logs - mean) ** 2 * weights) / nonzero
        details["nonzero_share"] = nonzero / int(counts.sum())
        details["negative_share"] = int(counts[numbers < 0].sum()) / nonzero
        details["log_size"] = Average(mean, (spread + 1 / nonzero) / max(min(nonzero, rows), 1))
    return details


def _between(ends: list[float], share: float) -> float:
    """The number so far along a bin. Between whole numbers it is whole too."""
    low, high = ends
    if low.is_integer() and high.is_integer():
        return float(min(low + math.floor(share * (high - low + 1)), high))
    return float(f"{low + share * (high - low):.7g}")


def _stored_column(stored: dict[str, Any]) -> ColumnProfile:
    typed: dict[str, Any] = {
        "kind": ColumnKind(stored["kind"]),
        "commonest": tuple(map(tuple, stored["commonest"])),
        "quantiles": tuple(stored["quantiles"]),
        "links": tuple(
            Link._make([*link, (*map(tuple, lacking),)]) for *link, lacking in stored.get("links", ())
        ),
        **{key: Average(**stored[key]) for key in ("log_size", "length") if stored[key]},
    }
    return ColumnProfile(**stored | typed)


@dataclass(frozen=True)
class PastDay:
    day: date
    profile: Profile
    accepted: bool = False  # someone overrode the gates for it
    blocked: bool = False
    is_sound: bool = True  # nothing but drift or a metric's gate was against it
    pass_name: str = ""  # if it is one pass of that day

    @property
    def title(self) -> str:
        return title_of(self.day, self.pass_name)

    @classmethod
    def of(
        cls, day: date, profile: Profile, accepted: bool, is_ready: bool, can_be_accepted: bool
    ) -> "PastDay":
        return cls(day, profile, accepted and is_ready, not is_ready, is_ready or can_be_accepted)
