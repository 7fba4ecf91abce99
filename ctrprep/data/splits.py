"""Splits: the units of parallelism, retry and reuse."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SourceFile:
    path: str  # a local path or an fsspec URL
    size: int
    version: str  # modification time or ETag


@dataclass(frozen=True)
class Piece:
    """The rows of a file that start in a range of its bytes. A compressed file is one piece."""

    file: SourceFile
    start: int
    end: int


@dataclass(frozen=True)
class Split:
    pieces: tuple[Piece, ...]
