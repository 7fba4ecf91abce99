"""How many threads to use."""

import os


def thread_count(threads: int | None) -> int:
    """The number asked for, or else the cores that this process may run on."""
    if threads:
        return threads
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
