"""How many threads, and how much memory, there are to use."""

import math
import os
from contextlib import suppress
from pathlib import Path

# A container's share of CPU time, as a quota and its period: in one file, or in two under the older cgroups.
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))
_CGROUP = Path("/sys/fs/cgroup")


def thread_count(threads: int | None) -> int:
    """The number asked for, or else the cores that this process may run on and keep busy."""
    if threads:
        return threads
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _cores_by_quota() or cores)


def _cores_by_quota() -> int | None:
    for names in _QUOTA_FILES:
        try:
            quota, period = map(int, " ".join((_CGROUP / name).read_text() for name in names).split())
        except (OSError, ValueError):  # no such cgroup, or a quota of "max"
            continue
        if quota > 0:
            return math.ceil(quota / period)
    return None


def memory_bytes() -> int:
    """The machine's memory, or its container's share of that."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # no such cgroup, or a limit of "max"
            limits.append(int((_CGROUP / name).read_text()))
    return min(limits)
