"""Times one whole command."""

import json
import os
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from ctrprep.deployments.ports import free_port


class Family:
    """Watches a command's processes, for the CPU time that they use and the memory that they peak at."""

    def __init__(self) -> None:
        self.peak_bytes = 0
        self._cpu_seconds: dict[int, float] = {}

    @property
    def cpu_seconds(self) -> float:
        return sum(self._cpu_seconds.values())

    def look(self, members: list[psutil.Process]) -> None:
        self._cpu_seconds |= {each.pid: sum(each.cpu_times()[:2]) for each in members}
        self.peak_bytes = max(self.peak_bytes, sum(map(self.bytes_of, members)))

    def bytes_of(self, member: psutil.Process) -> int:
        return member.memory_info().rss


class SharingFamily(Family):
    """Counts a page that several processes share once. Measuring that slows the machine down."""

    def bytes_of(self, member: psutil.Process) -> int:
        return member.memory_full_info().pss


def time_command(
    *arguments: object, env: dict[str, str] | None = None, family: Family | None = None
) -> tuple[float, float]:
    """Wall seconds of a Python command, and the peak megabytes of all its processes together."""
    started, family = time.perf_counter(), family or Family()
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log, env=env)
        waiter = threading.Thread(target=process.wait)
        waiter.start()
        while waiter.is_alive():
            with suppress(psutil.NoSuchProcess):
                family.look([process, *process.children(recursive=True)])
            # A look takes milliseconds, which a long command should not have to share its cores with.
            waiter.join(min(0.05 + (time.perf_counter() - started) / 50, 0.25))
        seconds = time.perf_counter() - started
        if process.returncode:
            log.seek(0)
            sys.exit(f"{arguments} failed:\n{log.read().decode(errors='replace')}")
    return seconds, family.peak_bytes / 1e6


def run_job(
    folder: Path,
    settings: dict,
    command: str,
    *options: object,
    family: Family | None = None,
    env: dict[str, str] | None = None,
) -> tuple[float, float]:
    """For the Criteo config in the folder. It starts an embedded Prefect server, unless `env` names one."""
    (folder / "job.yaml").write_text(json.dumps({"schema": "criteo.config", **settings}))
    env = env or job_environment(folder)
    return time_command("-m", "ctrprep", command, folder / "job.yaml", *options, env=env, family=family)


def job_environment(folder: Path) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    return env | {"PREFECT_HOME": str(folder / "prefect")}


@contextmanager
def lasting_server(folder: Path) -> Iterator[dict[str, str]]:
    """Run the server that `serve` does, and give the environment of a command that uses it."""
    from ctrprep.deployments.server import local_server

    env = job_environment(folder)
    with local_server("127.0.0.1", free_port(), env) as (address, _):
        yield env | {"PREFECT_API_URL": f"{address}/api"}
