"""Days of generated rows, checked in order against one history."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np

from tests.support.jobs import SCHEMA

FIRST_DAY = date(2024, 3, 4)


class Deliveries:
    def __init__(self, cli):
        self.cli, self.random, self.days = cli, np.random.default_rng(0), 0
        Path("p.config").write_text(SCHEMA)

    def lines(self, count=2000, users=10**9, prices=900):
        """With few users and prices, rows repeat by nature."""
        draw = self.random
        columns = (
            draw.random(count) < 0.3,
            draw.integers(0, users, count),
            draw.integers(100, 100 + prices, count),
        )
        return [f"{click:d},u{user},{price},0.5\n" for click, user, price in zip(*columns, strict=True)]

    def shards(self, count=4, rows=2000, name="part-{:05}.csv", **kind):
        lines = self.lines(rows, **kind)
        return {name.format(number): lines[number::count] for number in range(count)}

    def write(self, files):
        day = FIRST_DAY + timedelta(days=self.days)
        self.days += 1
        for name, content in files.items():
            path = Path("logs", str(day), name.replace("DAY", f"{day:%Y%m%d}"))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else "".join(content).encode())
        return day

    def check(self, files, *options, pattern=""):
        """The findings of the next day."""
        day = self.write(files)
        data = f"logs/{day}{pattern}"
        outcome = self.cli(
            "check", "p.config", data, "--history", "history", "--day", day, "--json", *options
        )
        findings = [finding for finding in outcome.json["findings"] if finding["code"] != "no_history"]
        self.is_ready, self.rows = outcome.status == 0, outcome.json["rows"]
        return findings

    def record(self, *days):
        for files in days:
            assert (self.check(files), self.is_ready) == ([], True)


def errors(findings):
    return [finding["code"] for finding in findings if finding["severity"] == "error"]


def places(finding):
    return [(Path(example["file"]).name, example["line"]) for example in finding["examples"]]


def without(files, *positions):
    return {name: lines for position, (name, lines) in enumerate(files.items()) if position not in positions}
