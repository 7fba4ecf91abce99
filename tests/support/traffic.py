"""Simulated click logs with weekends, growth and id churn, and the incidents that can befall them."""

from datetime import date, timedelta

import numpy as np

FIRST_DAY = date(2026, 10, 5)  # a Monday

CONFIG = """
data_config {
  label_fields: "click"
  input_fields { input_name: "click" input_type: INT32 }
  input_fields { input_name: "price" input_type: FLOAT default_val: "1" }
  input_fields { input_name: "views" input_type: STRING default_val: "0" }
  input_fields { input_name: "user" }
  input_fields { input_name: "item" }
  input_fields { input_name: "city" input_type: INT64 }
  input_fields { input_name: "coupon" }
  input_fields { input_name: "tags" }
  input_fields { input_name: "request" }
  input_fields { input_name: "weekday" }
}
feature_config {
  features { input_names: "price" feature_type: RawFeature min_val: 0 max_val: 1e9 }
  features { input_names: "views" feature_type: RawFeature boundaries: [0.5, 1.5] embedding_dim: 4 }
  features { input_names: "user" hash_bucket_size: 10 embedding_dim: 4 }
  features { input_names: "item" hash_bucket_size: 10 embedding_dim: 4 }
  features { input_names: "city" hash_bucket_size: 10 embedding_dim: 4 }
  features { input_names: "coupon" hash_bucket_size: 10 embedding_dim: 4 }
  features { input_names: "tags" feature_type: TagFeature hash_bucket_size: 10 embedding_dim: 4 }
  features { input_names: "request" hash_bucket_size: 10 embedding_dim: 4 }
  features { input_names: "weekday" hash_bucket_size: 10 embedding_dim: 4 }
}
"""


class Population:
    """Ids with a long tail of popularity, of which a share is replaced each day."""

    def __init__(self, random, size, skew, churn):
        self.random, self.churn = random, churn
        self.ids = random.integers(2**32, size=size)
        weights = np.arange(1, size + 1) ** -skew
        self.cumulative = np.cumsum(weights) / weights.sum()

    def draw_day(self, count):
        leaving = self.random.random(len(self.ids)) < self.churn
        self.ids[leaving] = self.random.integers(2**32, size=leaving.sum())
        return self.ids[np.searchsorted(self.cumulative, self.random.random(count))]


def simulate(seed, days, rows=3000):
    """Yields each day's date and its columns, as lists of text."""
    random = np.random.default_rng(seed)
    users, items = Population(random, 20_000, 0.7, 0.05), Population(random, 2000, 1.1, 0.1)
    cities, coupons, tags = (Population(random, size, 1.0, 0.02) for size in (30, 50, 300))
    for number in range(days):
        day = FIRST_DAY + timedelta(number)
        weekend = day.weekday() >= 5
        count = int(rows * np.exp(0.35 * weekend + 0.004 * number + random.normal(0, 0.03)))
        click_rate = 0.15 * np.exp(0.1 * weekend + random.normal(0, 0.02))
        lists = tags.draw_day(3 * count).reshape(count, 3).tolist()
        columns = {
            "click": (random.random(count) < click_rate).astype(int),
            "price": random.lognormal(2 + 0.2 * weekend, 1, count).round(2),
            "views": random.poisson(random.lognormal(-1, 1.5, count)),
            "user": users.draw_day(count),
            "item": items.draw_day(count),
            "city": cities.draw_day(count),
            "coupon": np.where(random.random(count) < 0.05, coupons.draw_day(count).astype(str), ""),
            "tags": np.array(["|".join(map(str, row[: 1 + index % 3])) for index, row in enumerate(lists)]),
            "request": random.integers(2**62, size=count),
            "weekday": np.full(count, day.weekday()),
        }
        yield day, {name: list(map(str, values.tolist())) for name, values in columns.items()}


def write_day(folder, columns):
    """As two shards."""
    lines = [",".join(row) + "\n" for row in zip(*columns.values(), strict=True)]
    folder.mkdir(parents=True, exist_ok=True)
    for shard in range(2):
        (folder / f"part-{shard}.csv").write_text("".join(lines[shard::2]))
    return folder


def changed(name, change):
    return lambda columns: columns | {name: [change(cell) for cell in columns[name]]}


def rehashed(name):
    return changed(
        name, lambda cell: "|".join(part and str(int(part) ^ 0x5BD1E995) for part in cell.split("|"))
    )


def swapped(first, second):
    return lambda columns: columns | {first: columns[second], second: columns[first]}


def halve_clicks(columns):
    return columns | {"click": [cell if row % 4 > 1 else "0" for row, cell in enumerate(columns["click"])]}


def halve_rows(columns):
    return {name: cells[::2] for name, cells in columns.items()}


def double_a_shard(columns):
    return {name: [cell for cell in cells[::2] for _ in range(2)] for name, cells in columns.items()}


# Each incident's change, and the errors that it must raise, as (code, column).
INCIDENTS = {
    "emptied": (changed("item", lambda cell: ""), {("drift_presence", "item")}),
    "emptied behind a default": (changed("price", lambda cell: ""), {("drift_presence", "price")}),
    "a rare column emptied": (changed("coupon", lambda cell: ""), {("drift_presence", "coupon")}),
    "label rate halved": (halve_clicks, {("drift_label_rate", "click")}),
    "negated": (changed("price", lambda cell: f"-{cell}"), {("drift_sign", "price")}),
    "unit change, normalised": (
        changed("price", lambda cell: str(float(cell) * 1000)),
        {("drift_scale", "price")},
    ),
    "unit change, bucketed": (
        changed("views", lambda cell: str(int(cell) * 1000)),
        {("drift_scale", "views")},
    ),
    "duplicated shard": (double_a_shard, {("duplicate_file", None), ("drift_repeats", "rows")}),
    "swapped": (swapped("user", "item"), {("drift_swapped", "user"), ("drift_swapped", "item")}),
    "re-hashed text": (rehashed("item"), {("drift_ids", "item")}),
    "re-hashed integers": (rehashed("city"), {("drift_ids", "city")}),
    "re-hashed tags": (rehashed("tags"), {("drift_ids", "tags")}),
    "half the rows": (halve_rows, {("drift_rows", "rows")}),
    "stuck id": (changed("user", lambda cell: "-1"), {("drift_stuck", "user")}),
    "stuck number": (changed("views", lambda cell: "0"), {("drift_stuck", "views")}),
}
