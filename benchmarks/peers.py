"""Runs ctrprep and a peer in turns, and checks that they agree.

A shared machine's speed drifts, so each ratio is taken within a round, and the median round counts.
"""

import math
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.contender import Contender, Outcome, Timing, contender
from benchmarks.harness import Case, is_dry_run

COLUMNS = (
    "Work", "Peer", "Rows", "Rows per CPU s", "Peer's", "Ratio", "Wall s, all cores", "Peer's",
    "Gain from all cores", "Gain from a process on each", "Peak MB", "Peer's",
)  # fmt: skip
_MIN_ROWS = 2_000
_ROUNDS = 7
_TURN_SECONDS = 1


def compare(case: Case, folder: Path, scale: float) -> list[str]:
    rows = max(_MIN_ROWS, int(case.rows * scale))
    case.generate(folder, rows)
    os.sync()
    cores = sorted(os.sched_getaffinity(0))
    with ExitStack() as stack:

        def start(side: str, *cores: int) -> Contender:
            return stack.enter_context(contender(case, side, folder, cores))

        if is_dry_run(scale):
            _require_agreement(case, start("ours", *cores).finish(), start("peer", *cores).finish())
            return [case.name, case.peer_name, f"{rows:,}", *["-"] * (len(COLUMNS) - 3)]
        apart, peer = [start("ours", core) for core in cores], start("peer", cores[0])
        wide, peer_wide = start("ours", *cores), start("peer", *cores)
        rounds = [
            {
                "peer": peer.take_turn(_TURN_SECONDS),
                "ours": apart[0].take_turn(_TURN_SECONDS),
                "wide": wide.take_turn(_TURN_SECONDS),
                "apart": _take_turn_together(apart),
            }
            for _ in range(_ROUNDS)
        ]
        peer_wall = peer_wide.take_turn(3 * _TURN_SECONDS).wall_seconds
        outcomes = wide.finish(), peer_wide.finish()
        _require_agreement(case, *outcomes)
        _require_agreement(case, apart[0].finish(), peer.finish())

    def spread(figure: Callable[[dict[str, Timing]], float]) -> str:
        figures = sorted(map(figure, rounds))
        return f"**{median(figures):.3g} x** ({figures[0]:.3g} to {figures[-1]:.3g})"

    rates = (rows / median(each[side].cpu_seconds for each in rounds) for side in ("ours", "peer"))
    return [
        *(case.name, case.peer_name, f"{rows:,}"),
        *(f"{float(f'{rate:.3g}'):,.0f}" for rate in rates),
        spread(lambda each: each["peer"].cpu_seconds / each["ours"].cpu_seconds),
        f"{median(each['wide'].wall_seconds for each in rounds):.2f}",
        f"{peer_wall:.2f}",
        spread(lambda each: each["ours"].wall_seconds / each["wide"].wall_seconds),
        spread(lambda each: each["ours"].wall_seconds / each["apart"].wall_seconds),
        *(f"{outcome.peak_mb:,.0f}" for outcome in outcomes),
    ]


def _take_turn_together(contenders: list[Contender]) -> Timing:
    """Processes that share nothing but the machine show how much its cores can give."""
    for each in contenders:
        each.start_turn(_TURN_SECONDS)
    timings = [each.end_turn() for each in contenders]
    return Timing(timings[0].cpu_seconds, 1 / sum(1 / timing.wall_seconds for timing in timings))


def _require_agreement(case: Case, ours: Outcome, peer: Outcome) -> None:
    shared = ours.answer.keys() & peer.answer.keys()
    close = (math.isclose(ours.answer[key], peer.answer[key], rel_tol=case.tolerance) for key in shared)
    if not shared or not all(close):
        sys.exit(f"{case.name}: ctrprep answers {ours.answer}, but {case.peer_name} {peer.answer}")
