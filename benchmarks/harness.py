"""What a benchmark is: one input, ctrprep and a peer, and the answer that both must give."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

# The figures by which the two sides are compared, such as rows, clicks and a sum of ids.
Answer = dict[str, float]

# Called in a process of its own with the input's folder and a thread count. It does the imports and
# loading, which are not timed, and returns the work, which runs once to warm up and is then timed.
# The work returns a function that gives the answer, so that checking it is not timed either.
Side = Callable[[Path, int], Callable[[], Callable[[], Answer]]]


@dataclass(frozen=True)
class Case:
    name: str
    rows: int  # at full size
    generate: Callable[[Path, int], None]  # writes that many rows, from a fixed seed, into the folder
    ours: Side
    peer: Side
    peer_name: str
    tolerance: float = 0.0  # relative, between the answers' figures that both sides give


def is_dry_run(scale: float) -> bool:
    """Inputs this small show that the benchmarks work, and no more."""
    return scale < 0.1
