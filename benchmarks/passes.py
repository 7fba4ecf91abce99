"""What `each_pass` saves: how soon after its last pass a day has its verdict, under a real `serve`."""

import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks import criteo_data
from benchmarks.harness import is_dry_run
from benchmarks.measure import job_environment, run_job
from benchmarks.scoring import DEEPFM

ROWS, PASSES = 50_000_000, 24
_STAGES = ("precheck", "read")  # those that read the source


def each_pass(folder: Path, scale: float) -> Iterator[tuple[str, str]]:
    """With an EasyRec DeepFM that is converted already. The wait for the watcher and the runner counts."""
    count, day = 2 if is_dry_run(scale) else PASSES, datetime.now(UTC).date() - timedelta(1)
    rows, passes = int(ROWS * scale), [folder / "logs" / str(day) / f"{hour:02}" for hour in range(count)]
    for seed, each in enumerate(passes):
        each.mkdir(parents=True)
        criteo_data.write_rows(each / "part.tsv", rows // count, seed=seed)
    job = {"schema": str(DEEPFM / "pipeline.config"), "model": str(DEEPFM / "saved_model"), "output": "out"}
    job["data"] = "logs/{day}/{pass}"
    if not is_dry_run(scale):  # it compiles the kernels, and creates Prefect's database
        criteo_data.write_rows(folder / "small.tsv", 1000)
        run_job(folder, job | {"data": "small.tsv", "output": "warm"}, "run", "--day", day)

    out = folder / "out" / str(day)
    with _serving(folder, job | {"done_file": "_SUCCESS", "each_pass": True}) as server:
        try:
            for each in passes[:-1]:
                (each / "_SUCCESS").touch()
            _wait_for(out / "passes" / passes[-2].name / "manifest.json", server)
            time.sleep(0 if is_dry_run(scale) else 30)  # its run ends, and the watcher falls idle
            (passes[-1] / "_SUCCESS").touch()
            started = time.perf_counter()
            _wait_for(out / "manifest.json", server)
            seconds = time.perf_counter() - started
            _wait_for(out / "passes" / passes[-1].name / "manifest.json", server)
        finally:
            server.terminate()
    with_passes = [
        json.loads(path.read_text()) for path in [out / "manifest.json", *out.glob("passes/*/*.json")]
    ]

    (folder / "alone").mkdir()
    (folder / "alone" / "models").symlink_to(folder / "out" / "models")
    from_nothing, _ = run_job(folder, job | {"output": "alone"}, "run", "--day", day)
    alone = json.loads((folder / "alone" / str(day) / "manifest.json").read_text())
    if any(alone[key] != with_passes[0][key] for key in ("verdict", "rows", "findings", "monitors")):
        sys.exit("each-pass: the day is not the same with and without `each_pass`")
    yield (
        f"From the marker of the last of {count} passes to the verdict on {rows:,} rows, against a whole run",
        f"{seconds:.0f} s against {from_nothing:.0f} s: {seconds / from_nothing:.0%}",
    )
    yield (
        "Splits read from the source by all passes and their day, against that run",
        f"{sum(map(_splits_read, with_passes))} against {_splits_read(alone)}",
    )


def _serving(folder: Path, job: dict) -> subprocess.Popen:
    (folder / "served.yaml").write_text(json.dumps(job))
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        ports = "--port", str(one.getsockname()[1]), "--reports-port", str(other.getsockname()[1])
    with (folder / "serve.log").open("w") as log:
        command = [sys.executable, "-m", "ctrprep", "serve", str(folder / "served.yaml"), *ports]
        return subprocess.Popen(command, env=job_environment(folder), stdout=log, stderr=log)


def _wait_for(path: Path, server: subprocess.Popen) -> None:
    deadline = time.monotonic() + 3600
    while not path.exists():
        if server.poll() is not None or time.monotonic() > deadline:
            sys.exit(f"each-pass: `serve` did not write {path}")
        time.sleep(0.1)


def _splits_read(manifest: dict) -> int:
    return sum(
        manifest["stages"][name]["splits"] - manifest["stages"][name]["reused_splits"] for name in _STAGES
    )
