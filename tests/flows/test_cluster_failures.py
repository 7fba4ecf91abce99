"""Each way in which a real Dask cluster fails is named, and is no verdict."""

import os
import socketserver
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress

import pytest

from ctrprep.deployments.ports import free_port

pytestmark = pytest.mark.slow
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def dask(*arguments, **env):
    command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
    with subprocess.Popen(command, env=os.environ | env) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.fixture
def cluster(job, prefect_server, tmp_path):
    """A scheduler without workers, which `job` is set to use."""
    with ExitStack() as started:
        port = free_port()
        scheduler = dask("scheduler", "--port", port, DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES="0")
        process = started.enter_context(scheduler)
        process.address = f"tcp://127.0.0.1:{port}"

        def add_worker(preload):
            (script := tmp_path / "preload.py").write_text(preload)
            options = ["--nthreads", 1, "--no-nanny", "--preload", script, "--local-directory", tmp_path]
            started.enter_context(dask("worker", process.address, *options))

        process.add_worker = add_worker
        job.configure(dask=process.address).deliver(files=1)
        yield process


def test_a_cluster_without_workers(job, run, cluster, monkeypatch):
    monkeypatch.setattr("ctrprep.flows.cluster.SECONDS_WITHOUT_WORKERS", 2)
    assert f"{cluster.address} has no workers" in run(job, status=3)["error"]["message"]


@pytest.mark.parametrize("answer", [b"", b"HTTP/1.1 400 Bad Request\r\n\r\n"], ids=["silent", "dashboard"])
def test_an_address_at_which_another_program_listens(job, run, prefect_server, answer, monkeypatch):
    monkeypatch.setattr("ctrprep.flows.cluster.parse_timedelta", lambda _: 1)

    class Other(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.sendall(answer)
            with suppress(OSError):
                while self.request.recv(1024):
                    pass

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Other) as other:
        other.daemon_threads = True
        threading.Thread(target=other.serve_forever, daemon=True).start()
        job.configure(dask=(address := f"tcp://127.0.0.1:{other.server_address[1]}")).deliver(files=1)
        error = run(job, status=3)["error"]
        other.shutdown()
    assert (address in error["message"], "dashboard" in error["hint"]) == (True, True)


def test_a_scheduler_that_dies(job, run, cluster, monkeypatch):
    monkeypatch.setattr("ctrprep.flows.stage_order._start_conversions", lambda *_: cluster.kill())
    assert f"scheduler at {cluster.address} was lost" in run(job, status=3)["error"]["message"]


def test_a_worker_that_its_task_kills(job, run, cluster):
    cluster.add_worker(
        "import os, ctrprep.stages.precheck as it\nit.check_split = lambda *a, **k: os.kill(os.getpid(), 9)"
    )
    error = run(job, status=3)["error"]
    assert (cluster.address in error["message"], "memory" in error["hint"]) == (True, True)


@pytest.mark.parametrize("hidden", ["logs", "schema.config", "out"])
def test_a_worker_that_does_not_see_a_path(job, run, cluster, hidden, monkeypatch):
    """To the worker, all below the path is absent."""
    monkeypatch.setattr("ctrprep.tasks.stages.precheck_split.retry_delay_seconds", 0)
    moved = f"path.replace({str(job.folder / hidden)!r}, '/nowhere')"
    cluster.add_worker(f"import ctrprep.fs as fs\nfs.backend_of = lambda path, of=fs.backend_of: of({moved})")
    error = run(job, status=3)["error"]
    assert "does not see" in error["message"]
    assert error["file"].startswith(str(job.folder / hidden))
