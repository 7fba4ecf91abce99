"""The seam between the formats and everything that uses rows.

A file is cut into chunks of whole rows. A format's parser turns each into a block, on any thread.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ctrprep.columns.batch import Batch
from ctrprep.columns.faults import Fault
from ctrprep.columns.raw import GivenColumns, RawColumn, RawColumns, RawTable
from ctrprep.columns.row_hashes import RowHasher
from ctrprep.columns.text import Text


@dataclass(frozen=True)
class ReadOptions:
    raw_columns: tuple[str, ...] = ()  # input fields or slots that are wanted unencoded as well
    strict: bool = False  # reject the rows that are merely untidy
    warns: bool = True  # if not, the faults that cost no row may go unreported
    faults_only: bool = False  # the batch may lack features that no row can be at fault in
    needed_features: frozenset[str] = frozenset()  # but not these
    ids_in_place: bool = False  # an IdFeature may come as `[rows, 1]`, with NO_ID where its cell is empty
    hash_rows: bool = False
    given_columns: tuple[str, ...] = ()  # as `raw_columns`, for those who must know which cells were empty


@dataclass(frozen=True)
class LineBuffer:
    """Whole lines of a text file, the last one too ending in a line feed, without a BOM or header."""

    data: NDArray[np.uint8]  # writable; `size` bytes and at least PADDING more
    size: int
    header: bytes | None = None  # the file's first line, where the layout has a header


@dataclass(frozen=True)
class Block:
    """What became of one chunk. Each line is a good row, a rejected row, or skipped because it is blank."""

    lines: int  # records, in binary formats
    # The good rows. Ids may be int32 where they fit, and columns with one id a row may share their `lod`.
    batch: Batch
    rejected_lines: NDArray[np.int64]  # ascending, counted from 0 at the block's first line
    rejected_text: Text  # those lines as they stood in the file
    faults: tuple[Fault, ...] = ()
    raw: Mapping[str, RawColumn] = field(default_factory=dict)  # of the good rows
    empty_cells: Mapping[str, int] = field(default_factory=dict)  # good rows that leave a field or slot empty
    hasher: RowHasher | None = None  # of the good rows, if `hash_rows` was asked for
    given: GivenColumns = field(default_factory=dict)  # of the good rows
    # With `hash_rows`, in formats that have fields: any field's cells in some good rows, and how ids look.
    peek: Callable[[str, NDArray[np.int64]], RawColumn] = lambda name, rows: np.zeros(len(rows))
    id_spellings: Mapping[str, int] = field(default_factory=dict)
    list_fields: frozenset[str] = frozenset()  # that came as lists, in a format that has them

    @property
    def raw_tables(self) -> Sequence[RawTable]:
        """The tables of those `raw` columns that lie side by side."""
        return self.raw.tables if isinstance(self.raw, RawColumns) else ()


LineParser = Callable[[LineBuffer], Block]
