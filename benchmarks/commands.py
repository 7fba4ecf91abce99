"""Each command that no peer has, on a small and a large input, and those that work through history."""

import json
from collections.abc import Iterator
from contextlib import chdir
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks import criteo_data
from benchmarks.cluster import MONITORS
from benchmarks.harness import is_dry_run
from benchmarks.measure import run_job, time_command
from benchmarks.scoring import DEEPFM

DAY = date(2025, 1, 1)


def commands(folder: Path, scale: float) -> Iterator[tuple[str, str]]:
    """The first pass, over a few rows, compiles the kernels and is not shown."""
    sizes = (2_000,) if is_dry_run(scale) else (2_000, 10_000, int(5_000_000 * scale))
    yield (
        "`convert` of the DeepFM",
        f"{_seconds('convert', DEEPFM / 'saved_model', '--out', folder / 'model'):.1f} s",
    )
    timings = [dict(_each_command(folder / str(rows), rows)) for rows in sizes][-2:]
    shown = " and ".join(f"{rows:,}" for rows in sizes[-2:])
    for title in timings[0]:
        yield f"{title}, on {shown} rows", " and ".join(f"{each[title]:.1f}" for each in timings) + " s"


def _each_command(folder: Path, rows: int) -> Iterator[tuple[str, float]]:
    folder.mkdir()
    schema, text, scores = DEEPFM / "pipeline.config", folder / "rows.tsv", folder / "scores.parquet"
    for path in (text, packed := folder / "rows.tsv.gz"):
        criteo_data.write_rows(path, rows)
    (monitors := folder / "monitors.yaml").write_text(json.dumps({"monitors": MONITORS}))
    with chdir(folder):
        yield "`init`", _seconds("init", text)
    yield "`check`", _seconds("check", schema, text)
    yield "`check` of gzip", _seconds("check", schema, packed)
    yield "`read`", _seconds("read", schema, text, "--out", folder / "read")
    options = "--out", scores, "--keep", "label,C10"
    yield "`score`", _seconds("score", folder.parent / "model", schema, text, *options)
    yield "`metrics`, with a per-user AUC", _seconds("metrics", monitors, scores)
    job = {"schema": str(schema), "data": str(text), "output": str(folder / "out")}
    for title in ("`run` without a model", "`run` again, with nothing to do"):
        yield title, run_job(folder.parent, job, "run", "--day", DAY)[0]
    yield "`status`", run_job(folder.parent, job, "status")[0]


def history(folder: Path, scale: float) -> Iterator[tuple[str, str]]:
    """The profiles are recorded here, since a run for each day would take hours."""
    from ctrprep.store.layout import Output
    from ctrprep.store.manifest import DaySummary
    from ctrprep.store.versions import write_record

    criteo_data.write_config(schema := folder / "criteo.config")
    output, days, data = Output(str(folder / "out")), max(int(365 * scale), 3), folder / "rows.tsv"
    for age in range(days):
        criteo_data.write_rows(data, 5_000, seed=age)
        _record(schema, data, output.profiles, [day := DAY - timedelta(age)])
        facts = {"verdict": "ready", "reason": "", "accepted": False, "rows": 5_000, "bad_rows": 0}
        facts |= {"label_rates": {}, "metrics": {}, "fingerprint": "", "finished_at": datetime.now(UTC)}
        write_record(output.summary(day), DaySummary(day=day, **facts))
    seconds, _ = run_job(folder, {"data": "{day}", "output": "out"}, "replay")
    yield f"`replay` of {days} days of 40 columns", f"{seconds:.0f} s"

    columns, wide = max(int(2_000 * scale), 10), str(folder / "wide")
    _write_wide_config(schema, columns)
    for weekday in range(1, 8):
        _write_wide_rows(data, columns, seed=weekday)
        _record(schema, data, wide, [DAY - timedelta(weekday + 7 * week) for week in range(8)])
    _write_wide_rows(data, columns, seed=0)
    alone, compared = (
        _seconds("check", schema, data, *more) for more in ((), ("--history", wide, "--day", DAY))
    )
    yield f"`check` of {columns:,} columns, alone and against 56 days", f"{alone:.1f} and {compared:.1f} s"


def _record(config: Path, data: Path, folder: str, days: list[date]) -> None:
    from ctrprep.check.day import merge_checks
    from ctrprep.check.split import check_split
    from ctrprep.config.load import load_schema
    from ctrprep.profile.day import PastDay
    from ctrprep.sources.listing import find_files
    from ctrprep.sources.splits import whole_files
    from ctrprep.store.history import History

    schema = load_schema(config)
    listing = find_files(str(data), schema.layout)
    profile = merge_checks(schema, listing, [check_split(schema, whole_files(listing.files))]).profile
    for day in days:
        History(folder).record(PastDay(day, profile))


def _write_wide_config(path: Path, columns: int) -> None:
    names = [f"c{index}" for index in range(columns)]
    fields = (f'input_fields {{ input_name: "{name}" input_type: STRING }}' for name in names)
    label = 'label_fields: "label" input_fields { input_name: "label" input_type: INT32 }'
    hashed = "feature_type: IdFeature hash_bucket_size: 10000 embedding_dim: 8"
    features = (f'feature_configs {{ input_names: "{name}" {hashed} }}' for name in names)
    path.write_text("\n".join(["data_config { input_type: CSVInput", label, *fields, "}", *features]))


def _write_wide_rows(path: Path, columns: int, seed: int) -> None:
    random = np.random.default_rng(seed)
    ids = (1000 ** random.random((2_000, columns))).astype(int) + 1000 * np.arange(columns)
    np.savetxt(path, np.column_stack([random.random(len(ids)) < 0.25, ids]), "%d", ",")


def _seconds(*arguments: object) -> float:
    return time_command("-m", "ctrprep", *arguments)[0]
