"""What `init` makes of columns, under many names and spellings, and what it asks."""

import csv
import random
from pathlib import Path

import numpy as np
import pytest

import ctrprep
from ctrprep.columns.batch import Batch

ROWS = 400
draw = random.Random(3)
CLICKS = [int(draw.random() < 0.3) for _ in range(ROWS)]
PRICES = [round(draw.lognormvariate(6, 1.5), 2) for _ in range(ROWS)]
LISTS = [draw.sample(range(1, 60), draw.randint(1, 5)) for _ in range(ROWS)]
GENRES = [
    draw.sample(["Drama", "Film Noir", "Comedy", "Children's"], draw.randint(1, 3)) for _ in range(ROWS)
]


def each(make):
    return [make(row) for row in range(ROWS)]


@pytest.fixture
def init(cli, tmp_path, monkeypatch):
    """Gives the rows as the guessed schema reads them, or the error."""
    monkeypatch.chdir(tmp_path)

    def run(columns, *options, separator=",", above="", edit=str):
        with Path("d.csv").open("w", newline="") as file:
            file.write(above)
            csv.writer(file, delimiter=separator).writerows([columns, *zip(*columns.values(), strict=True)])
        Path("d.csv").write_bytes(edit(Path("d.csv").read_bytes().decode()).encode())
        run.outcome = outcome = cli("init", "d.csv", *options)
        if outcome.status:
            assert (outcome.status, Path("schema.config").exists()) == (2, False)
            return outcome.err
        checked = cli("check", "schema.config", "d.csv", "--json").json
        assert (checked["verdict"], checked["rows"], checked["bad_rows"]) == ("ready", ROWS, 0), checked
        run.kinds = {feature.name: feature.type for feature in ctrprep.load_schema("schema.config").features}
        return Batch.concat(list(ctrprep.read_batches("schema.config", "d.csv")))

    return run


def german(price):
    return f"{price:,.2f}".translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize("name", ["price", "x"])
@pytest.mark.parametrize(
    "spell",
    [
        "{:,.2f}".format,
        german,
        lambda price: str(price).replace(".", ","),
        lambda price: german(price).replace(".", "\u202f"),
        lambda price: f"{price:,.2f}".replace(",", "'"),
        "{} EUR".format,
        "${:,.2f}".format,
        lambda price: f"{german(price)} €",
        " {} ".format,
        "{:.8e}".format,
    ],
)
def test_numbers_as_people_write_them(init, name, spell):
    batch = init({"click": CLICKS, name: [*map(spell, PRICES)]})
    np.testing.assert_allclose(batch[name].values[:, 0], PRICES, rtol=1e-6)


@pytest.mark.parametrize(
    ("cells", "options", "words", "first"),
    [
        (each(lambda row: f"{1 + row % 9}.{250 + row}"), (), None, 1.25),
        (each(lambda row: f"{1 + row % 9},{250 + row}"), (), "--decimal-mark", None),
        (each(lambda row: f"{1 + row % 9},{250 + row}"), ("--decimal-mark", ","), None, 1.25),
        (each(lambda row: f"{1 + row % 9},{250 + row}"), ("--decimal-mark", "."), None, 1250),
        (each(lambda row: f"3,{1 + row % 9}" if row % 2 == 0 else "7"), (), "=list", None),
        (each(lambda row: f"3,{1 + row % 9}" if row % 2 == 0 else "7"), ("--as", "x=number"), None, 3.1),
        (each(lambda row: f"{row} {'EUR' if row % 3 else 'USD'}"), (), "in EUR and in USD", None),
    ],
)
def test_two_readings_are_both_named(init, cells, options, words, first):
    found = init({"click": CLICKS, "x": cells}, *options, separator="\t")
    assert words in found if words else found["x"].values[0, 0] == pytest.approx(first)


@pytest.mark.parametrize("rows", [LISTS, GENRES])
@pytest.mark.parametrize("join", [",", ", ", "^", "|", "; ", " | ", str, tuple])
def test_an_item_has_one_id_wherever_it_stands(init, rows, join):
    cells = [join.join(map(str, row)) if isinstance(join, str) else str(join(row)) for row in rows]
    column = init({"click": CLICKS, "x": cells})["x"]
    items = [item for row in rows for item in row]
    assert np.diff(column.lod).tolist() == [*map(len, rows)]
    assert len(set(zip(items, column.values, strict=True))) == len(set(items))


@pytest.mark.parametrize(
    ("name", "make", "kind"),
    [
        ("place", lambda row: draw.choice(["New York", "Portland, OR", "San Jose, CA", "Oslo"]), "IdFeature"),
        ("phone", lambda row: draw.choice(["iPhone 12 Pro", "Pixel 7", "Galaxy S 21"]), "IdFeature"),
        ("page", lambda row: f"http://a.example/?q={row % 9},{row % 4}", "IdFeature"),
        ("seen", lambda row: " ".join(f"N{item}" for item in LISTS[row]), "TagFeature"),
        ("level", lambda row: draw.randrange(7), "IdFeature"),
        ("shop", lambda row: 5000 + 977 * draw.randrange(90), "IdFeature"),
        ("adId", lambda row: f"{draw.randrange(99)}.0", "IdFeature"),
        ("userId", lambda row: 7 * row, "IdFeature"),
        ("item_count", lambda row: draw.randrange(7), "RawFeature"),
        ("I3", lambda row: int(draw.expovariate(0.05)), "RawFeature"),
        ("hour", lambda row: row % 24, "IdFeature"),
        ("hour", lambda row: 14102100 + row % 24, None),
        ("t", lambda row: 1766534400000 + 977 * row, None),
        ("when", lambda row: f"2026-12-24T10:{row % 60:02}:00Z", None),
        ("when", lambda row: f"24.12.2026 10:{row % 60:02}", None),
        ("when", lambda row: f"12/24/2026 9:{row % 60:02} PM", None),
        ("when", lambda row: f"{1 + row % 3} Dec 2026", None),
        ("date", lambda row: 46380 + row % 3, None),
        ("Unnamed: 0", lambda row: row, None),
        ("RequestID", lambda row: f"r{row // 4}", None),
        ("token", lambda row: f"{draw.getrandbits(64):x}", None),
        ("skipped", lambda row: 1 - CLICKS[row], None),
        ("stay", lambda row: CLICKS[row] * round(draw.uniform(1, 90), 1), None),
        ("landing", lambda row: f"p{row % 30}" * CLICKS[row], None),
        ("affinity", lambda row: round(draw.gauss(2 * CLICKS[row], 1), 3), "RawFeature"),
    ],
)
def test_what_a_column_becomes(init, name, make, kind):
    init({name: each(make), "Clicked": CLICKS, "user": each(lambda row: f"u{row % 30}")})
    assert init.kinds.get(name) == kind
    assert any(line.startswith(f"  {name} ") for line in init.outcome.out.splitlines())


@pytest.mark.parametrize("words", [("no", "yes"), ("False", "True"), ("-1", "1"), ("N", "Y"), ("0.0", "1.0")])
def test_labels_in_words(init, words):
    batch = init({"is_click": [words[click] for click in CLICKS], "price": PRICES})
    assert batch["is_click"].values[:, 0].tolist() == CLICKS


@pytest.mark.parametrize(
    ("cells", "label"),
    [
        (each(lambda row: 4 + row % 2 if CLICKS[row] else 1 + row % 3), "x>=4"),
        (each(lambda row: "4,5" if CLICKS[row] else "3,0"), "x > 3"),
        (each(lambda row: "buy" if CLICKS[row] else draw.choice(["view", "cart"])), "x=buy"),
        (CLICKS, "X"),
    ],
)
def test_a_label_without_evidence_is_asked_for(init, cells, label):
    columns = {"gender": each(lambda row: row % 2), "x": cells, "price": PRICES}
    assert "--label" in init(columns)
    assert init(columns, "--label", label)["x"].values[:, 0].tolist() == CLICKS


@pytest.mark.parametrize(
    "saved",
    [
        {"separator": ";"},
        {"above": "Clicks of Monday\n\n"},
        {"above": "Export,,\n,,\n"},
        {"above": "sep=;\n", "separator": ";"},
        {"edit": lambda text: text.replace("\r\n", "\r")},
        {"edit": lambda text: text.replace(",", ", ")},
        {"edit": lambda text: text.replace("\r\n", "\r\n,,\r\n", 3) + ",,\r\n"},
    ],
)
def test_the_way_of_saving_changes_nothing(init, saved):
    columns = {"click": CLICKS, "user": each(lambda row: f"u{row % 30}"), "price": PRICES}
    clean = init(columns)
    Path("schema.config").unlink(), Path("job.yaml").unlink()
    assert init(columns, **saved).to_pandas().map(str).equals(clean.to_pandas().map(str))


def test_line_breaks_in_quotes_and_one_odd_quote(init, cli):
    init({"click": CLICKS, "note": each(lambda row: draw.choice(["a\nb", 'c "d"', "e"]))})
    Path("e.csv").write_text(
        "click,note\n" + "".join(f"{n % 2},n{n % 7}\n" for n in range(99)) + '1,5" nail\n'
    )
    assert cli("init", "e.csv").status == 0
    assert ctrprep.load_schema("schema-2.config").layout.input_type == "CSVInput"


def test_the_sample_reaches_late_rows_and_files(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("logs").mkdir()
    early = "".join(f"{row % 2},{row % 7},7,{'x' * 40}\n" for row in range(30_000))
    Path("logs/a.csv").write_text("click,a,b,c\n" + early + early.replace(",7,", ",7|8,"))
    Path("logs/b.csv").write_text("click,b,a,c\n" + early.replace(",7,", ",7.5,"))
    assert cli("init", "logs").status == 0
    kinds = [feature.type for feature in ctrprep.load_schema("schema.config").features]
    assert kinds == ["RawFeature", "TagFeature", "IdFeature"]
