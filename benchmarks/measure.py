"""Times one contender, or one command, in a process of its own."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path

import psutil

from benchmarks.harness import Answer, Case

TOPICS = ("check", "text_rows", "multislot", "metrics", "scoring")


@dataclass(frozen=True)
class Timing:
    cpu_seconds: float
    wall_seconds: float
    peak_mb: float
    answer: Answer


def all_cases() -> dict[str, Case]:
    return {case.name: case for topic in TOPICS for case in import_module(f"benchmarks.{topic}").CASES}


def time_contender(case: Case, side: str, folder: Path, threads: int, seconds: float) -> Timing:
    result = folder / "timing.json"
    arguments = [case.name, side, folder, threads, seconds, result]
    _check(subprocess.run([sys.executable, "-m", __name__, *map(str, arguments)], capture_output=True))
    return Timing(**json.loads(result.read_text()))


def time_command(*arguments: object, env: dict[str, str] | None = None) -> tuple[float, float]:
    """Wall seconds of a Python command, and the peak megabytes of all its processes together."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log, env=env)
        waiter = threading.Thread(target=process.wait)
        waiter.start()
        while waiter.is_alive():
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            waiter.join(0.05)
        seconds = time.perf_counter() - started
        log.seek(0)
        _check(subprocess.CompletedProcess(arguments, process.returncode, stderr=log.read()))
    return seconds, peak / 1e6


def _check(done: subprocess.CompletedProcess[bytes]) -> None:
    if done.returncode:
        sys.exit(f"{done.args} failed:\n{done.stderr.decode(errors='replace')}")


def _time_here(name: str, side: str, folder: str, threads: str, seconds: str, result: str) -> None:
    """The best of the runs that start within `seconds`, after one that warms up caches."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(threads)])
    work = getattr(all_cases()[name], side)(Path(folder), int(threads))
    work()
    cpu, wall = [], []
    while not wall or sum(wall) < float(seconds):
        cpu_before, wall_before = _cpu_seconds(), time.perf_counter()
        answer = work()
        cpu.append(_cpu_seconds() - cpu_before)
        wall.append(time.perf_counter() - wall_before)
    peak_mb = _peak_kilobytes() / 1e3
    figures = {key: float(value) for key, value in answer().items()}
    Path(result).write_text(json.dumps(asdict(Timing(min(cpu), min(wall), peak_mb, figures))))


def _cpu_seconds() -> float:
    """Children count too: Paddle's loader reads through one."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _peak_kilobytes() -> int:
    """Not from getrusage, whose figure starts at the parent's."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))


if __name__ == "__main__":
    _time_here(*sys.argv[1:])
