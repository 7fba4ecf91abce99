"""A small job with logged predictions, which needs neither TensorFlow nor Paddle."""

import json
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pytest
import yaml

DAY = date(2024, 3, 5)

SCHEMA = """
data_config {
  label_fields: "click"
  input_fields { input_name: "click" input_type: INT32 }
  input_fields { input_name: "user" input_type: STRING }
  input_fields { input_name: "price" input_type: FLOAT }
  input_fields { input_name: "logged" input_type: FLOAT }
}
feature_configs { input_names: "user" feature_type: IdFeature hash_bucket_size: 1000 embedding_dim: 4 }
feature_configs { input_names: "price" feature_type: RawFeature }
"""

MONITORS = """
monitors:
  - {name: pass_auc, method: AucCalculator, phase: JOINING, label: click, target: logged}
  - {name: day_wuauc, method: WuAucCalculator, phase: JOINING, label: click, target: logged, uid: user}
"""


def log_lines(rows, seed):
    random = np.random.default_rng(seed)
    logged = random.uniform(0.02, 0.6, rows)
    columns = random.random(rows) < logged, random.integers(0, 50, rows), random.uniform(1, 9, rows), logged
    return [
        f"{click:d},u{user},{price:.2f},{p:.4f}\n"
        for click, user, price, p in zip(*map(np.ndarray.tolist, columns), strict=True)
    ]


@dataclass
class SampleJob:
    folder: Path

    @classmethod
    def create(cls, folder, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "schema.config").write_text(SCHEMA)
        (folder / "monitors.yaml").write_text(MONITORS)
        return cls(folder).configure(**settings)

    @property
    def path(self):
        return self.folder / "job.yaml"

    def configure(self, **settings):
        usual = {
            "schema": "schema.config",
            "data": "logs/{day}/*.csv",
            "output": "out",
            "monitors": "monitors.yaml",
        }
        self.path.write_text(yaml.safe_dump({"name": "sample", **usual, **settings}))
        return self

    def deliver(self, day=DAY, *, files=2, rows=500, seed=0, done=False):
        paths = [
            self.write(f"part-{n}.csv", log_lines(rows, [day.toordinal(), n, seed]), day)
            for n in range(files)
        ]
        if done:
            self.write("_SUCCESS", [], day)
        return paths

    def write(self, name, lines, day=DAY):
        path = self.folder / "logs" / str(day) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(lines))
        return path

    def output(self, day=DAY):
        return self.folder / "out" / str(day)

    def manifest(self, day=DAY):
        return json.loads((self.output(day) / "manifest.json").read_text())

    def is_ready(self, day=DAY):
        return (self.output(day) / "_SUCCESS").exists()


def statuses(manifest):
    return {name: stage["status"] for name, stage in manifest["stages"].items()}


def codes(manifest, severity="error"):
    return [finding["code"] for finding in manifest["findings"] if finding["severity"] == severity]


def assert_same_figures(manifest, other):
    """All that must not depend on how, or how often, a day was run."""
    for key in ("verdict", "rows", "bad_rows", "findings", "inputs", "label_rates", "profile"):
        assert manifest[key] == other[key]
    assert manifest["monitors"].keys() == other["monitors"].keys()
    for name, monitor in manifest["monitors"].items():
        for key, value in other["monitors"][name]["values"].items():
            assert monitor["values"][key] == (value and pytest.approx(value, rel=1e-12))
