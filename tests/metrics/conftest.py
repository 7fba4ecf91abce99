import numpy as np
import pytest
import yaml

from ctrprep import Monitors

PLAIN = {"name": "m", "method": "AucCalculator", "phase": "JOINING", "label": "label", "target": "pred"}


@pytest.fixture
def monitors_file(tmp_path):
    """Writes a monitor for each mapping of keys that differ from a plain one's."""

    def write(*changes):
        path = tmp_path / "monitors.yaml"
        path.write_text(yaml.safe_dump({"monitors": [PLAIN | each for each in changes]}, sort_keys=False))
        return path

    return write


@pytest.fixture
def make(monitors_file):
    return lambda *changes, **options: Monitors.from_yaml(monitors_file(*changes or [{}]), **options)


@pytest.fixture
def rows():
    random = np.random.default_rng(1)
    size = 6000
    predictions = random.beta(2, 4, size).round(3).astype(np.float32)  # with many ties
    return {
        "label": (random.random(size) < predictions).astype(np.int64),
        "pred": predictions,
        "uid": random.choice(random.integers(0, 2**64, 900, np.uint64), size),
        "weight": random.exponential(size=size),
        "site": random.choice(["news", "video", "商店"], size, p=[0.6, 0.3, 0.1]),
    }
