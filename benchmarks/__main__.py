"""Generates the data, runs ctrprep and each peer, checks that they agree, and prints Markdown tables."""

import argparse
import math
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.costs import COSTS
from benchmarks.harness import Case
from benchmarks.measure import Timing, all_cases, time_contender
from ctrprep.cores import thread_count

MIN_ROWS = 2_000
SECONDS_EACH = 7
PEER_COLUMNS = (
    "Work", "Peer", "Rows", "Rows per CPU s", "Peer's", "Ratio", "Target",
    "Wall s, all cores", "Peer's", "Gain from all cores", "Peak MB", "Peer's",
)  # fmt: skip


def compare(case: Case, folder: Path, scale: float) -> list[str]:
    rows = max(MIN_ROWS, int(case.rows * scale))
    case.generate(folder, rows)
    seconds = SECONDS_EACH if scale >= 0.1 else 0
    ours, peer = (time_contender(case, side, folder, 1, seconds) for side in ("ours", "peer"))
    require_agreement(case, ours, peer)
    if scale >= 0.1:
        cores = thread_count(None)
        ours_wide, peer_wide = (
            time_contender(case, side, folder, cores, seconds) for side in ("ours", "peer")
        )
        require_agreement(case, ours_wide, peer_wide)
        wall = [f"{ours_wide.wall_seconds:.2f}", f"{peer_wide.wall_seconds:.2f}"]
        wall.append(f"{ours.wall_seconds / ours_wide.wall_seconds:.2f} x")
    else:
        ours_wide, peer_wide, wall = ours, peer, ["-"] * 3
    return [
        *(case.name, case.peer_name, f"{rows:,}"),
        *(f"{float(f'{rows / timing.cpu_seconds:.3g}'):,.0f}" for timing in (ours, peer)),
        *(f"**{peer.cpu_seconds / ours.cpu_seconds:.3g} x**", f"{case.target:g} x"),
        *wall,
        *(f"{timing.peak_mb:,.0f}" for timing in (ours_wide, peer_wide)),
    ]


def require_agreement(case: Case, ours: Timing, peer: Timing) -> None:
    shared = ours.answer.keys() & peer.answer.keys()
    close = (math.isclose(ours.answer[key], peer.answer[key], rel_tol=case.tolerance) for key in shared)
    if not shared or not all(close):
        sys.exit(f"{case.name}: ctrprep answers {ours.answer}, but {case.peer_name} {peer.answer}")


def print_header(*columns: str) -> None:
    print()
    print_row(columns)
    print_row(["---"] * len(columns))


def print_row(cells: list[str] | tuple[str, ...]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    cases = all_cases()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join([*cases, *COSTS])}; all by default")
    parser.add_argument(
        "--scale", type=float, default=1, help="shrinks the inputs; under 0.1, only a dry run"
    )
    options = parser.parse_args()
    if unknown := set(options.names) - {*cases, *COSTS}:
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    os.environ.pop("NUMBA_BOUNDSCHECK", None)

    names = options.names or [*cases, *COSTS]
    if chosen := [cases[name] for name in names if name in cases]:
        print_header(*PEER_COLUMNS)
        for case in chosen:
            with tempfile.TemporaryDirectory() as folder:
                print_row(compare(case, Path(folder), options.scale))
    if costs := [COSTS[name] for name in names if name in COSTS]:
        print_header("Cost", "Measured", "Target")
        for cost in costs:
            with tempfile.TemporaryDirectory() as folder:
                for row in cost(Path(folder), options.scale):
                    print_row(row)


if __name__ == "__main__":
    main()
