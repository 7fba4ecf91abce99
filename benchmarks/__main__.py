"""Generates the data, runs ctrprep and each peer, checks that they agree, and prints Markdown tables."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks import peers
from benchmarks.contender import all_cases
from benchmarks.costs import COSTS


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
        print_header(*peers.COLUMNS)
        for case in chosen:
            with tempfile.TemporaryDirectory() as folder:
                print_row(peers.compare(case, Path(folder), options.scale))
    if costs := [COSTS[name] for name in names if name in COSTS]:
        print_header("Cost", "Measured")
        for cost in costs:
            with tempfile.TemporaryDirectory() as folder:
                for row in cost(Path(folder), options.scale):
                    print_row(row)


if __name__ == "__main__":
    main()
