"""The shared collection of faulty and untidy inputs, each with its right answer."""

import json


def unmet(expected, outcome):
    if "mentions" in expected and expected["mentions"] not in outcome.out + outcome.err:
        yield "mentions"
    if expected.get("fails"):
        if outcome.status == 0:
            yield "fails"
        return
    document = outcome.json
    yield from (
        key for key in ("verdict", "rows", "bad_rows") if key in expected and document[key] != expected[key]
    )
    if outcome.status != {"ready": 0, "blocked": 1}[document["verdict"]]:
        yield "status"
    findings = document["findings"]
    if not set(expected.get("lines", ())) <= {
        place["line"] for found in findings for place in found["examples"]
    }:
        yield "lines"
    if "column" in expected and expected["column"] not in [found["column"] for found in findings]:
        yield "column"


def test_every_case_holds(cases, cli, monkeypatch):
    answers = json.loads((cases / "bad-data" / "expected.json").read_text())
    failures = {}
    for name, expected in answers.items():
        monkeypatch.chdir(cases / "bad-data" / name)
        outcome = cli("check", expected["schema"], *expected["paths"], "--json")
        if keys := list(unmet(expected, outcome)):
            failures[name] = keys, outcome.out
    assert answers
    assert failures == {}
