"""What whole commands cost: memory, the flow, many small files and start-up. Each gives rows of a table."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import criteo_data, formats
from benchmarks.cluster import cluster
from benchmarks.commands import commands, history
from benchmarks.harness import is_dry_run
from benchmarks.large_day import large_day
from benchmarks.large_model import large_model
from benchmarks.latency import latency
from benchmarks.measure import Family, lasting_server, run_job, time_command
from benchmarks.passes import each_pass
from benchmarks.scoring import DEEPFM, tensorflow

Row = tuple[str, str]

CTRPREP = ("-m", "ctrprep")
DAY = "2024-01-01"


def memory(folder: Path, scale: float) -> Iterator[Row]:
    schema = _warmed_up(folder)
    sizes = [_scaled(rows, scale) for rows in (500_000, 5_000_000)]
    for rows in sizes:
        criteo_data.write_rows(folder / f"{rows}.tsv", rows)
    for command in ("check", "read"):
        small, large = (_stage(command, schema, folder / f"{rows}.tsv")[1] for rows in sizes)
        title = f"Peak memory of `{command}`, {sizes[0]:,} and {sizes[1]:,} rows"
        yield title, f"{small:,.0f} and {large:,.0f} MB: {large / small:.2f} x"


def memory_of_formats(folder: Path, scale: float) -> Iterator[Row]:
    for form, fewest in (("json", 200_000), ("orc", 500_000), ("avro", 100_000)):
        data, peaks, rows = folder / f"rows.{form}", [], _scaled(fewest, scale)
        for count in (rows, rows, 10 * rows)[-1 if is_dry_run(scale) else 0 :]:  # the first compiles kernels
            formats.write(data, criteo_data.tables(count))
            peaks.append(_stage("check", folder / f"rows.{form}.config", data)[1])
        measured = " and ".join(f"{peak:,.0f}" for peak in peaks[-2:])
        yield f"Peak memory of `check` on {form}, {rows:,} and {10 * rows:,} rows", f"{measured} MB"


def flow(folder: Path, scale: float) -> Iterator[Row]:
    """A job's second day, with an EasyRec DeepFM, in turns with TensorFlow.

    The model's own config hashes as it does. Under another, the day must also hold the raw cells.
    """
    _warmed_up(folder)
    rows, first, own = _scaled(10_000_000, scale), "2023-12-31", "the model's own config"
    schemas = {own: str(DEEPFM / "pipeline.config"), "another config": "criteo.config"}
    if is_dry_run(scale):
        schemas.popitem()
    _write_files(folder / DAY, 20, rows)
    (folder / first).mkdir()
    criteo_data.write_rows(folder / first / "rows.tsv", rows // 20, seed=20)
    job = {"data": "{day}", "output": "out", "model": str(DEEPFM / "saved_model"), "drift": "warn"}
    for title, schema in schemas.items():  # converts the model, and leaves history, kernels and a database
        run_job(folder, job | {"schema": schema}, "run", "--day", first)
        (folder / "out").rename(folder / title)
    peer = tensorflow(DEEPFM, "probs", folder, len(os.sched_getaffinity(0)), files=f"{DAY}/*")

    def second_day(title: str, env: dict[str, str] | None = None) -> tuple[float, float, float]:
        shutil.copytree(folder / title, folder / "out")
        family, settings = Family(), job | {"schema": schemas[title]}
        seconds, peak = run_job(folder, settings, "run", "--day", DAY, family=family, env=env)
        manifest = json.loads((folder / "out" / DAY / "manifest.json").read_text())
        if manifest["stages"]["convert"]["status"] != "reused" or not manifest["predictions"]:
            sys.exit("flow: the day was not scored by a model that was converted already")
        shutil.rmtree(folder / "out")
        return seconds, family.cpu_seconds, peak

    rounds = []
    for _ in range(1 if is_dry_run(scale) else 5):
        runs = {title: second_day(title) for title in schemas}
        with lasting_server(folder) as env:
            runs[f"{own} and a server that runs already"] = second_day(own, env)
        started, cpu_before = time.perf_counter(), time.process_time()
        peer()
        rounds.append((runs, (time.perf_counter() - started, time.process_time() - cpu_before)))
    for title in runs:
        peak = max(runs[title][-1] for runs, _ in rounds)
        for clock, unit in enumerate(("s", "CPU s")):
            shares = sorted((runs[title][clock] / alone[clock], alone[clock]) for runs, alone in rounds)
            share, alone = shares[len(shares) // 2]
            yield (
                f"The whole flow on {rows:,} rows with {title}, against TensorFlow only scoring them",
                f"{share * alone:.0f} {unit} against {alone:.0f}: {share:.0%} "
                f"({shares[0][0]:.0%} to {shares[-1][0]:.0%}), {peak:,.0f} MB",
            )


def flow_from_parquet(folder: Path, scale: float) -> Iterator[Row]:
    """The same rows from text and from Parquet, in turns, with a DeepFM that is converted already."""
    from ctrprep import open_day

    rows, config = _scaled(10_000_000, scale), (DEEPFM / "pipeline.config").read_text()
    _write_files(folder / "CSVInput", 20, rows)
    (folder / "ParquetInput").mkdir()
    for index in range(20):
        path = folder / "ParquetInput" / f"part-{index:05}.parquet"
        pq.write_table(pa.concat_tables(criteo_data.tables(rows // 20, seed=index)), path)

    def seconds_and_room(input_type: str) -> tuple[float, int]:
        (folder / "own.config").write_text(config.replace("CSVInput", input_type))
        job = {
            "data": input_type,
            "output": "out",
            "schema": "own.config",
            "model": str(DEEPFM / "saved_model"),
        }
        seconds, _ = run_job(folder, job, "run", "--day", DAY)
        room = sum(Path(file).stat().st_size for file in open_day(folder / "out" / DAY).files)
        for path in (folder / "out").iterdir():
            if path.name != "models":
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        return seconds, room

    turns = range(1 if is_dry_run(scale) else 4)  # the first converts the model and compiles kernels
    rounds = [(*seconds_and_room("CSVInput"), *seconds_and_room("ParquetInput")) for _ in turns][-3:]
    text, text_room, typed, typed_room = sorted(rounds, key=lambda each: each[2] / each[0])[len(rounds) // 2]
    title = f"on {rows:,} rows from Parquet, against the same from text"
    yield f"The whole flow {title}", f"{typed:.0f} s against {text:.0f} s: {typed / text:.2f} x"
    rooms = f"{typed_room / 1e6:,.0f} MB against {text_room / 1e6:,.0f} MB: {typed_room / text_room:.2f} x"
    yield f"Room of the prepared day {title}", rooms


def feature_figures(folder: Path, scale: float) -> Iterator[Row]:
    """What the links cost `check`, what measuring worth costs the flow, and the room that history takes."""
    from ctrprep.check.day import merge_checks
    from ctrprep.check.split import check_split
    from ctrprep.config.load import load_schema
    from ctrprep.sources.listing import find_files
    from ctrprep.sources.splits import whole_files

    schema, rows = load_schema(_warmed_up(folder)), _scaled(10_000_000, scale)
    data = _write_files(folder / "logs", 20, rows)
    listing = find_files(str(data / "part-0000[0-3].tsv"), schema.layout)

    def seconds(with_links: bool) -> float:
        with nullcontext() if with_links else patch("ctrprep.profile.profiler.series_of_tasks", lambda _: ()):
            started = time.process_time()
            merge_checks(schema, listing, [check_split(schema, whole_files(listing.files))])
            return time.process_time() - started

    seconds(True)  # loads the kernels
    ratios = [seconds(True) / seconds(False) for _ in range(1 if is_dry_run(scale) else 7)]
    yield (
        f"CPU time of `check` on {rows // 5:,} rows, against the same without links",
        f"{median(ratios):.2f} x",
    )

    job = {"data": str(data), "output": "out", "schema": str(DEEPFM / "pipeline.config")}
    for force in ((), ("--force",))[: 1 if is_dry_run(scale) else 2]:  # the first run compiles kernels
        whole, _ = run_job(folder, job | {"model": str(DEEPFM / "saved_model")}, "run", "--day", DAY, *force)
    # Worth is measured as soon as the last part is scored, and its record is the last to be written.
    *_, scored, measured = sorted(path.stat().st_mtime for path in folder.glob(f"out/{DAY}/scores/*.json"))
    worth = measured - scored
    yield (
        f"Measuring each feature's worth, in the flow on {rows:,} rows",
        f"{worth:.1f} s of {whole:.0f} s: {worth / whole:.1%}",
    )
    size = sum(path.stat().st_size for path in (folder / "out" / "history").glob(f"*/{DAY}*"))
    yield "That day's history", f"{size / 1000:,.0f} KB"


def memory_of_dedupe(folder: Path, scale: float) -> Iterator[Row]:
    """Beside the flow without it. Every row has a key of its own. Both days fill their splits."""
    _warmed_up(folder)
    for rows in (500_000, 5_000_000)[is_dry_run(scale) :]:
        criteo_data.write_rows(data := folder / "rows.tsv", rows := _scaled(rows, scale), numbered="C26")
        steps = ({"dedupe": ["C26", "C1"]}, {})[: 1 if is_dry_run(scale) else 2]
        peaks = [_run_flow(folder, data, rows=each, split_mb=32)[1] for each in steps]
        measured = " and ".join(f"{peak:,.0f}" for peak in peaks)
        yield f"Peak memory of the flow on {rows:,} rows, with `dedupe` and without", f"{measured} MB"


def memory_of_vocabulary(folder: Path, scale: float) -> Iterator[Row]:
    """Tasks share a vocabulary's table, so the number of splits should not show."""
    config, words = _warmed_up(folder).read_text(), _scaled(500_000, scale)
    (folder / "words.txt").write_bytes(b"\n".join(criteo_data.hex_ids(np.arange(words) + (1 << 24))))
    hashing = f"hash_bucket_size: {criteo_data.BUCKETS}"
    (folder / "words.config").write_text(config.replace(hashing, 'vocab_file: "words.txt"', 1))
    criteo_data.write_rows(data := folder / "rows.tsv", _scaled(120_000, scale))
    sizes = [data.stat().st_size / 2**20 * share for share in (2, 1 / 60)[: 1 if is_dry_run(scale) else 2]]
    peaks = [_run_flow(folder, data, schema="words.config", split_mb=size)[1] for size in sizes]
    measured = " and ".join(f"{peak:,.0f}" for peak in peaks)
    yield f"Peak memory of the flow with a vocabulary of {words:,} words, in 1 split and 60", f"{measured} MB"


def small_files(folder: Path, scale: float) -> Iterator[Row]:
    schema = _warmed_up(folder)
    rows, count = _scaled(5_000_000, scale), max(40, int(5_000 * scale))
    few, many = (_write_files(folder / str(files), files, rows) for files in (20, count))
    timers = {
        "`check`": lambda data: _stage("check", schema, data)[0],
        "`read`": lambda data: _stage("read", schema, data)[0],
    }
    if not is_dry_run(scale):
        timers["The flow"] = lambda data: _run_flow(folder, data)[0]
    for title, timer in timers.items():
        timer(few)
        of_few, of_many = timer(few), timer(many)
        measured = f"{of_many:.1f} s against {of_few:.1f} s: {of_many / of_few:.2f} x"
        yield f"{title} on {rows:,} rows in {count:,} files, against 20", measured


def start_up(folder: Path, scale: float) -> Iterator[Row]:
    schema = _warmed_up(folder)
    check = (*CTRPREP, "check", schema, folder / "small.tsv")
    repeats = 1 if is_dry_run(scale) else 7
    imports = _best_seconds(repeats, "-c", "import numba, pyarrow")
    for title, command in (("`--help`", (*CTRPREP, "--help")), ("`check` of 1,000 rows", check)):
        seconds = _best_seconds(repeats, *command)
        measured = f"{seconds:.2f} s against {imports:.2f} s: {seconds / imports:.2f} x"
        yield f"{title}, against importing Numba and pyarrow", measured
    if not is_dry_run(scale):
        seconds, _ = time_command(*check, env={**os.environ, "CTRPREP_CACHE_DIR": str(folder / "cache")})
        yield "The same `check` with no kernel compiled yet", f"{seconds:.0f} s"


COSTS = {
    "memory": memory,
    "memory-formats": memory_of_formats,
    "memory-dedupe": memory_of_dedupe,
    "memory-vocabulary": memory_of_vocabulary,
    "flow": flow,
    "flow-parquet": flow_from_parquet,
    "feature-figures": feature_figures,
    "cluster": cluster,
    "large-day": large_day,
    "large-model": large_model,
    "latency": latency,
    "each-pass": each_pass,
    "small-files": small_files,
    "start-up": start_up,
    "commands": commands,
    "history": history,
}


def _scaled(rows: int, scale: float) -> int:
    return max(rows // 1000, int(rows * scale))


def _warmed_up(folder: Path) -> Path:
    """The schema's path, once the kernels that it needs are in the cache."""
    criteo_data.write_config(folder / "criteo.config")
    criteo_data.write_rows(folder / "small.tsv", 1000)
    for command in ("check", "read"):
        _stage(command, folder / "criteo.config", folder / "small.tsv")
    return folder / "criteo.config"


def _write_files(folder: Path, count: int, rows: int) -> Path:
    folder.mkdir(exist_ok=True)
    for index in range(count):
        criteo_data.write_rows(folder / f"part-{index:05}.tsv", rows // count, seed=index)
    os.sync()
    return folder


def _stage(command: str, schema: Path, data: Path) -> tuple[float, float]:
    with tempfile.TemporaryDirectory(dir=schema.parent) as out:
        return time_command(*CTRPREP, command, schema, data, *(("--out", out) if command == "read" else ()))


def _run_flow(folder: Path, data: Path, **settings: object) -> tuple[float, float]:
    with tempfile.TemporaryDirectory(dir=folder) as out:
        return run_job(folder, {"data": str(data), "output": out, **settings}, "run", "--day", DAY)


def _best_seconds(repeats: int, *arguments: object) -> float:
    def once() -> float:
        started = time.perf_counter()
        subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
        return time.perf_counter() - started

    return min(once() for _ in range(repeats))
