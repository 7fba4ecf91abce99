"""How many threads, how much memory, and which instructions there are to use."""

import math
import os
from contextlib import suppress
from pathlib import Path

# A container's share of CPU time, as a quota and its period: in one file, or in two under the older cgroups.
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))
_CGROUP = Path("/sys/fs/cgroup")
# MKL's numbers for AVX-512 and AVX2, and the processor's flags that each needs.
_MKL_CPU_TYPES = {"7": {"avx512f", "avx512cd", "avx512bw", "avx512dq", "avx512vl"}, "5": {"avx2", "fma"}}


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


def mkl_cpu_type(cpuinfo: str) -> str | None:
    """What to tell Paddle's MKL of an AMD processor. Untold, its products take up to five times as long."""
    words = set(cpuinfo.partition("\n\n")[0].split())
    return next((kind for kind, flags in _MKL_CPU_TYPES.items() if {"AuthenticAMD", *flags} <= words), None)
