"""ORC files: columns by name, as scalars or lists. A large file splits between stripes."""

from collections.abc import Iterator
from typing import IO, Any

from pyarrow.orc import ORCFile

from ctrprep.columns.faults import Effect, Rule
from ctrprep.formats.arrow import ArrowFormat, raise_unless_damage
from ctrprep.formats.reading.chunks import ChunkMaker
from ctrprep.formats.reading.holes import ZEROED

NOT_ORC = Rule(
    "orc_unreadable",
    Effect.BLOCK,
    "The file is no ORC file, or is cut off or damaged.",
    "Check that input_type matches the data. If it does, have the file delivered again.",
)


class Orc(ArrowFormat):
    @staticmethod
    def schema_of(stored: IO[bytes]) -> Any:
        return ORCFile(stored).schema

    def batches(self, stored: IO[bytes], maker: ChunkMaker, holes: list[int]) -> Iterator[tuple[Any, int]]:
        file_range, size = maker.file_range, maker.file_range.file.size
        try:
            file = ORCFile(stored)
            if (columns := self.columns_in(file.schema, maker)) is None:
                return
            if holes and file.compression != "UNCOMPRESSED":  # a codec would have packed them
                maker.fault_of_file(ZEROED)
            # Stripes are taken to be spread evenly over the file.
            for stripe in range(file.nstripes):
                if file_range.start <= size * stripe // file.nstripes < file_range.end:
                    yield file.read_stripe(stripe, columns), size * (stripe + 1) // file.nstripes
        except Exception as error:
            raise_unless_damage(error)
            maker.fault_here(NOT_ORC)
