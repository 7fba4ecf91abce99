"""The flow on a Dask cluster, S3 and PostgreSQL: how much its own process does, and what an idle job asks."""

import json
import os
import re
import socket
import socketserver
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import psutil

from benchmarks import criteo_data
from benchmarks.harness import is_dry_run
from benchmarks.measure import job_environment
from benchmarks.scoring import DEEPFM
from ctrprep.deployments.ports import free_port

WORKERS = 4
BUCKET = "s3://ctrprep"
MONITORS = [
    {"name": "auc", "method": "AucCalculator", "phase": "JOINING", "label": "label", "target": "probs"},
    {"name": "users", "method": "gauc", "label": "label", "target": "probs", "uid": "C10"},
]
JOB = {
    "name": "cluster",
    "schema": f"{BUCKET}/export/pipeline.config",
    "data": f"{BUCKET}/logs/{{day}}/*.tsv",
    "done_file": f"{BUCKET}/logs/{{day}}/_SUCCESS",
    "output": f"{BUCKET}/prepared",
    "model": f"{BUCKET}/export/saved_model",
    "challengers": {"next": {"path": f"{BUCKET}/export/saved_model", "outputs": ["probs"]}},
    "monitors": f"{BUCKET}/monitors.yaml",
    "checks": [{"name": "once", "unique": ["C26", "C3"], "action": "warn"}],
    "rows": {"where": "F2 IS NOT NULL", "dedupe": ["C26", "C3"], "holdout": {"by": "C10", "share": 0.1}},
    "drift": {"action": "warn"},
}


def cluster(folder: Path, scale: float) -> Iterator[tuple[str, str]]:
    """A small first day converts the models, and must give what threads give. The second day is measured."""
    from s3fs import S3FileSystem

    from ctrprep.deployments.server import local_server

    rows, today = int(20_000_000 * scale), datetime.now(UTC).date()
    first, second = (str(today - timedelta(days=age)) for age in (2, 1))
    with ExitStack() as started:
        env = started.enter_context(_services(folder))
        database = {"PREFECT_SERVER_DATABASE_CONNECTION_URL": env["CTRPREP_TEST_POSTGRES"]}
        address, _ = started.enter_context(local_server("127.0.0.1", free_port(), env | database))
        env |= {"PREFECT_API_URL": f"{address}/api", "AWS_ENDPOINT_URL": env["CTRPREP_TEST_S3"]}
        scheduler, members = started.enter_context(_dask(folder, env))
        meter = started.enter_context(_Meter(env["CTRPREP_TEST_S3"]))
        store = S3FileSystem(endpoint_url=env["CTRPREP_TEST_S3"], key="dummy", secret="dummy")
        env |= {"AWS_ENDPOINT_URL": meter.address}

        store.mkdir(BUCKET)
        store.put(str(DEEPFM), f"{BUCKET}/export", recursive=True)
        store.pipe(JOB["monitors"], json.dumps({"monitors": MONITORS}).encode())
        _deliver(store, folder, first, 20_000, files=10)
        on_threads, _ = _run(folder, env, first, output=str(folder / "on-threads"))
        on_cluster, _ = _run(folder, env, first, dask=scheduler)
        for key in ("findings", "row_counts", "monitors"):
            if _rounded(on_threads[key]) != _rounded(on_cluster[key]):
                sys.exit(f"The cluster gives other {key}:\n{on_cluster[key]}\n{on_threads[key]}")

        size = _deliver(store, folder, second, rows, files=2 if is_dry_run(scale) else 20)
        bytes_before, cpu_before, began = meter.bytes, _cpu_seconds(members), time.perf_counter()
        manifest, own_cpu = _run(folder, env, second, dask=scheduler)
        seconds, downloaded = time.perf_counter() - began, meter.bytes - bytes_before
        all_cpu = own_cpu + _cpu_seconds(members) - cpu_before
        if not manifest["challengers"]:
            sys.exit(f"The challenger was not scored: {manifest['findings']}")
        yield (
            f"What the flow's process downloads, of {rows:,} rows on {WORKERS} workers",
            f"{downloaded / 1e6:.1f} MB of {size / 1e6:,.0f} MB: {downloaded / size:.2%}",
        )
        yield (
            "Its share of the CPU time of itself, the scheduler and the workers",
            f"{own_cpu:.1f} s of {all_cpu:.0f} s: {own_cpu / all_cpu:.1%}, in a run of {seconds:.0f} s",
        )
        if not is_dry_run(scale):
            yield "Requests to S3 of the idle job under `serve`", f"{_idle(folder, env, meter):.1f} a minute"


class _Meter(socketserver.ThreadingTCPServer):
    """Stands before the S3 server, and counts the requests and the bytes of the answers."""

    daemon_threads = True

    def __init__(self, endpoint: str) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.address = f"http://127.0.0.1:{self.server_address[1]}"
        self._upstream = "127.0.0.1", int(endpoint.rpartition(":")[2])
        self.bytes = self.requests = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, request: socket.socket, client_address: object) -> None:
        with socket.create_connection(self._upstream) as upstream, suppress(OSError):
            threading.Thread(target=self._answer, args=(upstream, request), daemon=True).start()
            while sent := request.recv(2**20):
                self.requests += bool(re.match(rb"(GET|HEAD|PUT|POST|DELETE) /", sent))
                upstream.sendall(sent)

    def _answer(self, upstream: socket.socket, client: socket.socket) -> None:
        with suppress(OSError):
            while answer := upstream.recv(2**20):
                self.bytes += len(answer)
                client.sendall(answer)

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


@contextmanager
def _services(folder: Path) -> Iterator[dict[str, str]]:
    """PostgreSQL and the S3 server, as the tests have them. Yields the environment that names them."""
    script = """set -e; source .ci/services.sh; trap stop_services EXIT
        start_postgres; start_s3 "$1" 1024; echo "$CTRPREP_TEST_POSTGRES $CTRPREP_TEST_S3"; cat"""
    command, root = ["bash", "-c", script, "services", str(folder)], Path(__file__).parents[1]
    env = {name: value for name, value in job_environment(folder).items() if not name.startswith("AWS_")}
    env["PYTHON"] = sys.executable
    env |= dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "dummy")
    env |= {"AWS_EC2_METADATA_DISABLED": "true", "DO_NOT_TRACK": "1", "PREFECT_SERVER_UI_ENABLED": "false"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=root, env=env, text=True, **pipes) as shell:
        postgres, s3 = shell.stdout.readline().split()
        (home := folder / "home").mkdir()
        env |= dict.fromkeys(("TMPDIR", "PREFECT_HOME"), str(home))
        yield env | {"CTRPREP_TEST_POSTGRES": postgres, "CTRPREP_TEST_S3": s3}


@contextmanager
def _dask(folder: Path, env: dict[str, str]) -> Iterator[tuple[str, list[psutil.Popen]]]:
    """Each worker has a disk of its own mounted over the folder, and shares only the installed code."""
    dask, port = [sys.executable, "-m", "dask"], free_port()
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [[*dask, "scheduler", "--port", str(port), *local]]
    for number in range(WORKERS):
        (own := folder / f"worker-{number}").joinpath("home").mkdir(parents=True)
        mounted = ["sh", "-c", 'mount --bind "$1" "$2" && shift 2 && exec "$@"', "sh", own, folder]
        worker = [
            *dask,
            "worker",
            f"tcp://127.0.0.1:{port}",
            "--nthreads",
            "1",
            "--memory-limit",
            "0",
            *local,
        ]
        commands.append(["unshare", "--map-root-user", "--mount", *mounted, *worker])
    with ExitStack() as started:
        members = [started.enter_context(_running(command, env, folder)) for command in commands]
        yield f"tcp://127.0.0.1:{port}", members


@contextmanager
def _running(command: list, env: dict[str, str], folder: Path) -> Iterator[psutil.Popen]:
    with (
        (folder / "processes.log").open("ab") as log,
        psutil.Popen(command, env=env, stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()


def _deliver(store: Any, folder: Path, day: str, rows: int, files: int) -> int:
    """Give the bytes of the day. Every file numbers its rows alike, so that some keys repeat."""
    for number in range(files):
        seed = datetime.fromisoformat(day).toordinal() * files + number
        criteo_data.write_rows(folder / "rows.tsv", rows // files, seed=seed, numbered="C26")
        store.put_file(str(folder / "rows.tsv"), f"{BUCKET}/logs/{day}/part-{number:02}.tsv")
    store.pipe(f"{BUCKET}/logs/{day}/_SUCCESS", b"")
    return store.du(f"{BUCKET}/logs/{day}")


def _run(folder: Path, env: dict[str, str], day: str, **settings: str) -> tuple[dict, float]:
    """The day's manifest, and the CPU seconds of the flow's process."""
    (folder / "job.yaml").write_text(json.dumps(JOB | settings))
    command = [sys.executable, "-m", "ctrprep", "run", folder / "job.yaml", "--day", day, "--json"]
    before = sum(os.times()[2:4])
    ended = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if ended.returncode:
        sys.exit(f"The run of {day} failed:\n{ended.stderr}{ended.stdout[:3000]}")
    return json.loads(ended.stdout), sum(os.times()[2:4]) - before


def _idle(folder: Path, env: dict[str, str], meter: _Meter) -> float:
    """Requests a minute, over two minutes after the first."""
    command = [sys.executable, "-m", "ctrprep", "serve", folder / "job.yaml", "--port", str(free_port())]
    with _running(command, env, folder) as serving:
        time.sleep(60)
        before = meter.requests
        time.sleep(120)
        if serving.poll() is not None:
            sys.exit((folder / "processes.log").read_text())
        return (meter.requests - before) / 2


def _cpu_seconds(members: list[psutil.Popen]) -> float:
    family = (each for member in members for each in (member, *member.children(recursive=True)))
    return sum(sum(each.cpu_times()[:4]) for each in family)


def _rounded(document: object) -> object:
    return json.loads(json.dumps(document), parse_float=lambda text: round(float(text), 9))
