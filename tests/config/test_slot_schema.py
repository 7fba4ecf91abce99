import pytest

from ctrprep.config.load import load_schema
from ctrprep.config.schema import Label, Slot
from ctrprep.errors import ConfigError


def load(folder, text):
    (folder / "slots.yaml").write_text(text)
    return load_schema(folder / "slots.yaml")


@pytest.mark.parametrize("item", ['{name: "[2-301]"}', '"[2-301]"', "[2-301]", "name: [2-301]"])
def test_three_hundred_slots_in_a_line(tmp_path, item):
    schema = load(tmp_path, f"format: feasign_slot\nlabel: 1\nslots:\n  - 1\n  - {item}\n")
    assert schema.slots == tuple(Slot(str(number)) for number in range(1, 302))
    assert schema.labels == (Label("1"),)


def test_names_stay_as_typed(tmp_path):
    schema = load(tmp_path, 'format: SVM\nlabel: y\nslots: [007, no, 1_0, "s[08-10]x", "v[0]", y]')
    assert [slot.name for slot in schema.slots] == ["007", "no", "1_0", "s08x", "s09x", "s10x", "v[0]"]


def test_positions_prefixes_and_classes(tmp_path):
    slots = '[{name: d, type: dense, dim: 2}, {name: "s[1-2]", position: 4}]'
    schema = load(tmp_path, f"format: ctr_csv\nlabel: y\nlabel_kind: class\nclasses: 4\nslots: {slots}")
    assert schema.slots == (Slot("d", True, 2), Slot("s1", position=4), Slot("s2"))
    assert schema.labels == (Label("y", "class", 4),)
    schema = load(tmp_path, "format: multislot\nlabel: y\nprefixes: [logkey, ins_id]\nslots: [y]")
    assert schema.layout.prefixes == ("ins_id", "logkey")


def test_config_shows_a_slot_schema(tmp_path, cli):
    load(tmp_path, "format: svm\nlabel: y\nslots: [a, {name: d, type: dense}]")
    document = cli("config", tmp_path / "slots.yaml", "--json").json
    assert [field["name"] for field in document["input_fields"]] == ["y", "a", "d"]
    assert document["features"] == [{"name": "a", "type": "IdFeature"}, {"name": "d", "type": "RawFeature"}]


@pytest.mark.parametrize(
    ("form", "line", "words"),
    [
        ("svm", "slot: [a]", "Did you mean 'slots'"),
        ("svm", "slots: []", "empty"),
        ("svm", 'slots: [a1, "a[1-2]"]', "listed twice"),
        ("svm", 'slots: ["[5-1]"]', "must ascend"),
        ("svm", 'slots: ["[1-99999999999]"]', "at most"),
        ("svm", 'slots: ["a[1:3]"]', "not a range"),
        ("svm", 'slots: ["a b"]', "no space"),
        ("svm", "slots: [{name: a, dim: 3}]", "Only a dense slot"),
        ("svm", "slots: [{name: a, type: dense, dim: 0}]", "at least 1"),
        ("svm", "slots: [{name: a, type: dence}]", "Did you mean 'dense'"),
        ("svm", "slots: [{name: a, position: 3}]", "Only the format ctr_csv"),
        ("svm", "prefixes: [logkey]\nslots: [a]", "does not have these prefixes"),
        ("svm", "classes: 3\nslots: [a]", "label_kind: class"),
        ("ctr_csv", "slots: [a, {name: b, position: 1}]", "share position 1"),
        ("multislot", "slots: [y, rank]\nprefixes: [logkey]", "already yields"),
    ],
)
def test_faults_are_located(tmp_path, form, line, words):
    with pytest.raises(ConfigError, match=f":3: .*{words}"):
        load(tmp_path, f"format: {form}\nlabel: y\n{line}")


def test_the_label_must_be_a_slot_where_the_format_says_so(tmp_path):
    with pytest.raises(ConfigError, match=r":2: .*Did you mean 'click'"):
        load(tmp_path, "format: slot_feasign\nlabel: clik\nslots: [click, a]")


def test_a_job_file_is_recognised(tmp_path):
    with pytest.raises(ConfigError, match="a job file"):
        load(tmp_path, "schema: a.config\ndata: logs\noutput: out")
