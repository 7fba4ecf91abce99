import re
import runpy
import sys
from pathlib import Path

import numpy as np

EXAMPLE = Path(__file__).parents[2] / "examples" / "train.py"


def test_the_example_learns(cli, capfd, monkeypatch, tmp_path):
    random = np.random.default_rng(0)
    tags = random.integers(0, 2**64 - 1, 20, np.uint64)
    with (tmp_path / "rows.txt").open("w") as file:
        for chosen, price in zip(random.integers(0, 20, (1500, 3)), random.normal(size=1500), strict=True):
            click = random.random() < (0.85 if (chosen < 4).any() or price > 1 else 0.1)
            print(f"click:{click:d} price:{price}", *(f"tags:{tag}" for tag in tags[chosen]), file=file)
    schema = tmp_path / "schema.yaml"
    schema.write_text(
        "{format: slot_feasign, label: click, slots: [click, tags, {name: price, type: dense}]}"
    )
    assert (
        cli("read", schema, tmp_path / "rows.txt", "--out", tmp_path / "day", "--keep", "click").status == 0
    )

    monkeypatch.setattr(sys, "argv", ["train.py", str(tmp_path / "day"), "--batch-size", "64"])
    runpy.run_path(str(EXAMPLE), run_name="__main__")

    first, second, third = map(float, re.findall(r"loss ([\d.]+)", capfd.readouterr().out))
    assert first > second > third
    assert 0.3 < third < 0.5, "only a leaked label could beat the noise; guessing gives 0.68"
