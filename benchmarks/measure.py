"""Times one whole command."""

import sys
import tempfile
import threading
import time
from contextlib import suppress

import psutil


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
        if process.returncode:
            log.seek(0)
            sys.exit(f"{arguments} failed:\n{log.read().decode(errors='replace')}")
    return seconds, peak / 1e6
