import json

from ctrprep.config.load import load_config


def test_public_configs_load_as_easyrec_loads_them(cases, cli, monkeypatch):
    monkeypatch.chdir(cases / "easyrec-configs")
    recorded = json.loads((cases / "easyrec-configs" / "expected.json").read_text())["configs"]
    assert len(recorded) > 100
    for path, expected in recorded.items():
        outcome = cli("config", path, "--json", "--strict")
        assert outcome.status == 0, path
        document = outcome.json
        findings = document.pop("findings")
        if "error" in expected:
            assert "limit_num" in findings[0]["message"]
            continue
        for key in ("input_fields", "features"):
            document[key] = [[entry["name"], entry["type"]] for entry in document[key]]
        assert document == expected, path


def test_an_exported_config_gives_the_schema_that_it_was_trained_with(cases):
    for name in ("deepfm_criteo", "din_sequences", "mmoe_two_labels"):
        folder = cases / "easyrec-models" / name
        exported = load_config(folder / "saved_model" / "assets" / "pipeline.config")
        assert exported.schema == load_config(folder / "pipeline.config").schema
