"""Times one whole command."""

import json
import os
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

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


def run_job(folder: Path, settings: dict, command: str, *options: object) -> tuple[float, float]:
    """For the Criteo config in the folder, with Prefect's embedded server."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    env["PREFECT_HOME"] = str(folder / "prefect")
    (folder / "job.yaml").write_text(json.dumps({"schema": "criteo.config", **settings}))
    return time_command("-m", "ctrprep", command, folder / "job.yaml", *options, env=env)
