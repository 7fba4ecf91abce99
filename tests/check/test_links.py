"""Each column's link to each task, and what is made of its loss."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest

from ctrprep.check.day import merge_checks
from ctrprep.check.other_days import drift_from_others
from ctrprep.check.split import check_split
from ctrprep.config.drift import DriftSettings
from ctrprep.config.gates import Gates
from ctrprep.config.load import load_schema
from ctrprep.config.schema import LabelKind, Task, TaskSpace
from ctrprep.drift.trends import trends_of
from ctrprep.profile.day import PastDay, Profile
from ctrprep.profile.health import feature_health
from ctrprep.sources.listing import find_files
from ctrprep.sources.splits import whole_files

CONFIG = """
data_config {
  label_fields: ["click", "buy"]
  input_fields: [{input_name: "click" input_type: INT32}, {input_name: "buy" input_type: INT32},
    {input_name: "item"}, {input_name: "price" input_type: FLOAT}, {input_name: "shop" input_type: INT64},
    {input_name: "tags"}, {input_name: "app"}, {input_name: "hour"}, {input_name: "user"}]
}
feature_config { features: [
  {input_names: "item" hash_bucket_size: 200 embedding_dim: 4},
  {input_names: "price" feature_type: RawFeature},
  {input_names: "shop" hash_bucket_size: 1000 embedding_dim: 4},
  {input_names: "tags" feature_type: TagFeature hash_bucket_size: 1000 embedding_dim: 4},
  {input_names: "app" hash_bucket_size: 1000 embedding_dim: 4},
  {input_names: "hour" hash_bucket_size: 1000 embedding_dim: 4},
  {input_names: "user" hash_bucket_size: 100000 embedding_dim: 4}
]}
"""
FIRST_DAY, ROWS = date(2026, 10, 5), 8000
EFFECTS = np.random.default_rng(0).normal(size=(3, 100))


def simulated(number, rows=ROWS):
    """Clicks follow the item, the price and the tags; purchases follow the shop."""
    random = np.random.default_rng(number + 1)
    item, shop, tag = random.integers([[100], [20], [10]], size=(3, rows))
    price = random.lognormal(2, 1, rows)
    click = 2 * EFFECTS[0, item] + 2 - np.log(price) + EFFECTS[2, tag] > random.logistic(size=rows)
    return {
        "click": click.astype(int),
        "buy": (click & (2 * EFFECTS[1, shop] > random.logistic(size=rows))).astype(int),
        "item": item,
        "price": price.round(2),
        "shop": shop,
        "tags": np.array([f"t{own}" + "|x" * (row % 3) for row, own in enumerate(tag)]),
        "app": random.choice(["ios", "web", "android"], rows),
        "hour": random.integers(8, 14, rows),
        "user": random.integers(1000 * number, 1000 * number + 4000, rows),
    }


class Site:
    def __init__(self, folder):
        self.folder = folder
        (folder / "p.config").write_text(CONFIG)
        tasks = Task("click", "click"), Task("buy", "buy", spaces=(TaskSpace("click"),))
        self.schema = replace(load_schema(folder / "p.config"), stated_tasks=tasks)
        self.earlier = [PastDay(FIRST_DAY + timedelta(n), self.profile(simulated(n))) for n in range(3)]

    def profile(self, columns, schema=None):
        """Of four files, as it is stored."""
        schema, folder = schema or self.schema, self.folder / "day"
        folder.mkdir(exist_ok=True)
        lines = [
            ",".join(row) + "\n" for row in zip(*(own.astype(str) for own in columns.values()), strict=True)
        ]
        for shard in range(4):
            (folder / f"part-{shard}.csv").write_text("".join(lines[shard::4]))
        listing = find_files(folder, schema.layout)
        checks = [check_split(schema, whole_files([file]), block_bytes=50_000) for file in listing.files]
        return Profile.from_bytes(merge_checks(schema, listing, checks).profile.to_bytes())

    def drift(self, columns, gates=None, earlier=None):
        day, earlier = FIRST_DAY + timedelta(3), earlier or self.earlier
        return drift_from_others(day, self.profile(columns), earlier, DriftSettings(), gates or Gates())

    def findings(self, columns, **options):
        return {
            (each.code, each.column, each.is_error): each for each in self.drift(columns, **options).findings
        }


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("links"))


def shuffled(name, where=lambda columns: slice(None), rows=ROWS):
    columns = simulated(3, rows)
    chosen = where(columns)
    columns[name][chosen] = np.random.default_rng(0).permutation(columns[name][chosen])
    return columns


def test_a_link_is_the_variance_between_values_on_the_rows_of_the_task(site):
    columns = simulated(0)
    shops, bought = (columns[name][columns["click"] > 0] for name in ("shop", "buy"))
    within = sum(bought[shops == shop].var() * (shops == shop).sum() for shop in range(20)) / (
        len(shops) - 20
    )
    links = {each.name: each.links for each in site.earlier[0].profile.columns}
    assert links["shop"][1].strength == pytest.approx(1 - within / bought.var(ddof=1), abs=0.01)
    clear = [(name, link.task) for name, own in links.items() for link in own if link.is_clear]
    assert clear == [("item", "click"), ("price", "click"), ("shop", "buy"), ("tags", "click")]


def test_a_label_that_is_a_number_has_links_too(site):
    labels = (site.schema.labels[0], replace(site.schema.labels[1], kind=LabelKind.REAL))
    columns = simulated(0)
    profile = site.profile(
        columns | {"buy": columns["shop"] * 100 + columns["hour"] % 2},
        replace(site.schema, labels=labels, stated_tasks=()),
    )
    assert [each.name for each in profile.columns if each.links and each.links[1].strength > 0.9] == ["shop"]


def test_a_healthy_day_has_no_finding(site):
    assert site.findings(simulated(3)) == {}


@pytest.mark.parametrize("name", ["item", "price", "shop", "tags"])
def test_a_bad_join_blocks_by_name(site, name):
    assert site.findings(shuffled(name)).keys() == {("drift_link_lost", name, True)}


@pytest.mark.parametrize(
    ("where", "named"),
    [
        (lambda columns: slice(2, None, 4), "day/part-2.csv:"),
        (lambda columns: columns["hour"] > 11, "in hour 12 of hour, hour 13 of hour:"),
        (lambda columns: columns["app"] == "web", "in the rows where app is 'web':"),
    ],
)
def test_the_part_that_was_hit_is_named(site, where, named):
    assert named in site.findings(shuffled("item", where))["drift_link_lost", "item", True].message


def test_where_every_link_is_lost_the_label_is_named(site):
    columns = shuffled("click")
    found = site.findings(columns | {"buy": columns["buy"] * columns["click"]})
    assert ("drift_label_unlinked", "click", True) in found
    assert not {"item", "price", "tags"} & {column for _, column, _ in found}


def test_a_link_that_appears_overnight_blocks_unless_the_leak_is_allowed(site):
    columns = simulated(3)
    columns["app"] = np.where(
        (columns["click"] > 0) & (np.arange(ROWS) % 5 > 0),
        "ios",
        np.where(columns["app"] == "ios", "web", columns["app"]),
    )
    assert ("drift_link_gained", "app", True) in site.findings(columns)
    assert ("drift_link_gained", "app", True) not in site.findings(columns, gates=Gates(allow_leaks=["app"]))


def test_a_day_that_is_too_small_says_so_and_blocks_nothing_for_its_links(site):
    codes = {code for code, _, _ in site.findings(shuffled("item", rows=30))}
    assert "link_not_measured" in codes
    assert not {"drift_link_lost", "drift_label_unlinked"} & codes


def test_each_features_health(site):
    columns = simulated(3)
    today = PastDay(FIRST_DAY + timedelta(3), site.profile(columns))
    trends = trends_of(today, site.earlier)
    health = {each.name: each for each in feature_health(site.schema, today.profile.describe(), trends)}
    seen = np.concatenate([simulated(number)["user"] for number in range(3)])
    assert health["user"].new_ids == pytest.approx(1 - np.isin(columns["user"], seen).mean(), rel=0.2)
    item = health["item"]
    assert (item.new_ids, item.suggested_buckets, health["shop"].suggested_buckets) == (0, 1000, None)
    assert (item.filled, item.colliding) == pytest.approx((0.39, 0.39), abs=0.02)


def test_trends_have_the_blocked_days(site):
    earlier = [site.earlier[0], replace(site.earlier[1], blocked=True, is_sound=False), site.earlier[2]]
    trends = trends_of(PastDay(FIRST_DAY + timedelta(3), site.profile(simulated(3))), earlier)
    [median] = [
        t for column in trends.columns for t in column.trends if (column.name, t.title) == ("price", "median")
    ]
    assert trends.blocked == (earlier[1].day,)
    assert median.values == pytest.approx([np.median(simulated(n)["price"]) for n in range(4)], rel=0.02)
