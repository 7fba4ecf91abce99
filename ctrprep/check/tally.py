"""Counts a split's rows and faults as its blocks go by, in a form that adds up to the day's."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from ctrprep.check import documents
from ctrprep.check.counting import label_figures
from ctrprep.check.row_sample import RowSample, RowSampler
from ctrprep.check.sketch import Sketch
from ctrprep.config.schema import Schema
from ctrprep.data.faults import Effect, Fault, Rule
from ctrprep.data.reader import Scanned
from ctrprep.data.row_hashes import HashedRows
from ctrprep.data.spans import Span
from ctrprep.findings import MAX_EXAMPLES

HEAD_LINES = 5  # how far into a piece a title or a header is looked for
_HEAD_LINE_BYTES = 256 * 1024


class Sighting(NamedTuple):
    """A fault's place. The file's own line numbers are known only once all its pieces are counted."""

    path: str
    piece_start: int
    line: int | None  # from 0 at the piece's first line; None for the file as a whole
    value: str | None


@dataclass
class FaultCount:
    rule: Rule
    column: str | None
    path: str | None  # set where a diagnosis of the whole file may replace the fault
    is_error: bool
    count: int = 0
    blocks: bool = False  # whatever the budget
    sightings: list[Sighting] = field(default_factory=list)


class RejectedLine(NamedTuple):
    text: str
    columns: list[str | None]  # that are at fault; None is the line as a whole


@dataclass
class PieceCount:
    path: str
    start: int
    lines: int = 0
    header: str | None = None
    rows: int = 0
    bad_rows: int = 0
    digest: int = 0
    first_rejected: list[tuple[int, str]] = field(default_factory=list)  # each line's number and text
    row_digest: int = 0  # the sum of the good rows' hashes
    is_unended: bool = False  # it holds the file's last line, which has no line end
    last_line: RejectedLine | None = None  # that line, if it was rejected


@dataclass(frozen=True)
class LabelCount:
    values: int
    positives: int
    lowest: float
    highest: float

    def __add__(self, other: "LabelCount") -> "LabelCount":
        return LabelCount(
            self.values + other.values,
            self.positives + other.positives,
            min(self.lowest, other.lowest),
            max(self.highest, other.highest),
        )


@dataclass(frozen=True)
class SplitCheck:
    pieces: list[PieceCount]
    faults: list[FaultCount]
    labels: dict[str, LabelCount]
    empty_cells: dict[str, int]
    strict: bool = False
    sketches: dict[str, Sketch] = field(default_factory=dict)
    sample: RowSample = field(default_factory=RowSample)

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    @property
    def bad_rows(self) -> int:
        return sum(piece.bad_rows for piece in self.pieces)

    def to_bytes(self) -> bytes:
        # Names go into lists, so that no column is taken for a key of the format.
        named = {key: list(getattr(self, key).items()) for key in ("labels", "empty_cells", "sketches")}
        return documents.to_bytes(
            pieces=self.pieces, faults=self.faults, strict=self.strict, sample=self.sample, **named
        )

    @classmethod
    def from_bytes(cls, content: bytes) -> "SplitCheck":
        with documents.reading(content) as document:
            return cls(
                [_stored_piece(**piece) for piece in document["pieces"]],
                [_stored_fault(**fault) for fault in document["faults"]],
                {name: LabelCount(**label) for name, label in document["labels"]},
                dict(document["empty_cells"]),
                document["strict"],
                {name: Sketch(**sketch) for name, sketch in document["sketches"]},
                RowSample(**document["sample"]),
            )


class Tally:
    """Takes a split's blocks in order. It keeps a few examples of each fault, however many rows have it."""

    def __init__(self, schema: Schema, *, strict: bool = False) -> None:
        self._label_names = [label.name for label in schema.labels]
        self._strict = strict
        self._pieces: dict[tuple[str, int], PieceCount] = {}
        self._faults: dict[tuple[Rule, str | None, str | None], FaultCount] = {}
        self._labels: dict[str, LabelCount] = {}
        self._empty_cells: Counter[str] = Counter()
        self._sampler = RowSampler()

    def add(self, scanned: Scanned) -> None:
        lines_before = 0  # in the block
        for span in scanned.spans:
            piece = self._count_rows(span)
            if scanned.hashed:
                self._sample_rows(piece, span, scanned.hashed, lines_before)
            lines_before += span.lines
            for fault in span.faults:
                self._count_fault(fault, span)
        self._empty_cells.update(scanned.block.empty_cells)
        for name in self._label_names if len(scanned.block.batch) else ():
            values = scanned.block.batch[name].values.ravel()
            count = LabelCount(len(values), *label_figures(values))
            self._labels[name] = self._labels[name] + count if name in self._labels else count

    def result(self) -> SplitCheck:
        empty_cells = {name: int(count) for name, count in self._empty_cells.items()}
        pieces, faults = [*self._pieces.values()], [*self._faults.values()]
        return SplitCheck(pieces, faults, self._labels, empty_cells, self._strict, {}, self._sampler.sample())

    def _count_rows(self, span: Span) -> PieceCount:
        key = span.piece.file.path, span.piece.start
        piece = self._pieces.setdefault(key, PieceCount(*key))
        piece.lines = span.first_line + span.lines
        piece.header = span.header.decode(errors="replace") if span.header else piece.header
        piece.rows += span.rows
        piece.bad_rows += len(span.rejected_lines)
        piece.digest += span.digest
        if len(span.rejected_lines) and (wanted := HEAD_LINES - len(piece.first_rejected)):
            texts = span.rejected_text.take(slice(wanted)).to_list()
            for line, text in zip(span.rejected_lines[:wanted].tolist(), texts, strict=True):
                piece.first_rejected.append((line, text[:_HEAD_LINE_BYTES].decode(errors="replace")))
        piece.is_unended |= span.is_unended
        if span.is_unended and span.lines and span.rejected_lines[-1:].tolist() == [piece.lines - 1]:
            piece.last_line = _last_line(span)
        return piece

    def _sample_rows(self, piece: PieceCount, span: Span, hashed: HashedRows, lines_before: int) -> None:
        own = slice(*hashed.lines.searchsorted([lines_before, lines_before + span.lines]))
        piece.row_digest = (piece.row_digest + int(hashed.hashes[own].sum())) % 2**64
        shift = span.first_line - lines_before
        self._sampler.add(piece.path, piece.start, hashed.hashes[own], hashed.lines[own], shift)

    def _count_fault(self, fault: Fault, span: Span) -> None:
        rule, path = fault.rule, span.piece.file.path
        is_of_file = not len(fault.lines)
        key = rule, fault.column, path if is_of_file or rule.effect in (Effect.BLOCK, Effect.REJECT) else None
        is_error = self._strict if rule.effect == Effect.UNTIDY else rule.effect != Effect.WARN
        counted = self._faults.setdefault(key, FaultCount(*key, is_error))
        counted.count = 1 if is_of_file else counted.count + len(fault.lines)
        counted.blocks |= self._blocks(fault, span)
        wanted = min(counted.count, MAX_EXAMPLES) - len(counted.sightings)
        lines = [None] if is_of_file else fault.lines[:wanted].tolist()
        for line, value in zip(lines[:wanted], chain(fault.values, repeat(None)), strict=False):
            counted.sightings.append(Sighting(path, span.piece.start, line, value))

    def _blocks(self, fault: Fault, span: Span) -> bool:
        if self._strict and fault.rule.effect == Effect.UNTIDY:
            # The budget is for rejected rows. A blank line or a BOM is not one.
            return not len(fault.lines) or not np.isin(fault.lines, span.rejected_lines).all()
        return fault.rule.effect == Effect.BLOCK


def _last_line(span: Span) -> RejectedLine:
    [text] = span.rejected_text.take(slice(-1, None)).to_list()
    rejecting = (fault for fault in span.faults if fault.rule.effect == Effect.REJECT)
    columns = [fault.column for fault in rejecting if span.rejected_lines[-1] in fault.lines[-1:]]
    return RejectedLine(text[:_HEAD_LINE_BYTES].decode(errors="replace"), columns)


def _stored_piece(last_line: list[Any] | None, **others: Any) -> PieceCount:
    return PieceCount(last_line=RejectedLine(*last_line) if last_line else None, **others)


def _stored_fault(rule: dict[str, Any], sightings: list[Any], **others: Any) -> FaultCount:
    typed = Rule(rule["code"], Effect[rule["effect"]], rule["message"], rule["hint"])
    return FaultCount(typed, sightings=[Sighting(*sighting) for sighting in sightings], **others)
