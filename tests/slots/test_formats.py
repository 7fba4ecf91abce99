import json

import pytest

from ctrprep import UsageError, load_schema, read_batches
from ctrprep.columns.batch import Batch
from ctrprep.columns.faults import Effect
from ctrprep.config.schema import Label, LabelKind, Slot
from tests.slots.samples import parse, rows_of, schema_of

SLOTS = Slot("ids"), Slot("dense", dense=True, dim=2)
GOOD_LINES = {
    "svm": "1 4:ids 0.5:dense 18446744073709551615:ids 2:dense",
    "ctr_csv": "1 4,18446744073709551615 0.5,2",
    "slot_feasign": "ids:4 dense:0.5 ids:18446744073709551615 dense:2 other:x click:1",
    "feasign_slot": "1:click 4:ids 18446744073709551615:ids 0.5:dense 2:dense",
    "multislot": "1 1 2 4 18446744073709551615 2 0.5 2",
}


def cells_of(batch):
    return {name: rows_of(batch[name]) for name in batch}


@pytest.mark.parametrize("file_format", GOOD_LINES)
def test_every_format_gives_the_same_row(file_format):
    line = GOOD_LINES[file_format]
    untidy = " " + line.replace(" ", "\t", 1).replace(" ", "  ") + " \r"
    block = parse(schema_of(file_format, *SLOTS), f"{line}\n{untidy}\n".encode(), strict=True)
    assert cells_of(block.batch) == {"click": [[1]] * 2, "ids": [[4, -1]] * 2, "dense": [[0.5, 2]] * 2}
    assert [column.values.dtype.name for column in block.batch.columns.values()] == [
        "int64",
        "int64",
        "float32",
    ]
    assert not block.faults


@pytest.mark.parametrize(
    ("file_format", "line", "code", "column", "value"),
    [
        ("svm", "1 12x:ids", "bad_id", "ids", "12x"),
        ("svm", "1 -1:ids", "bad_id", "ids", "-1"),
        ("svm", "1 1.8e19:ids", "bad_id", "ids", "1.8e19"),
        ("svm", "1 18446744073709551616:ids", "bad_id", "ids", "18446744073709551616"),
        ("svm", "-1 1:ids", "bad_label", "click", "-1"),
        ("svm", "1 1:ids:0.5", "bad_pair", None, "1:ids:0.5"),
        ("svm", "1 1:ids 2:", "bad_pair", None, "2:"),
        ("slot_feasign", "click:1 ids", "bad_pair", None, "ids"),
        ("slot_feasign", "ids:1", "missing_label", "click", "ids:1"),
        ("slot_feasign", "click:NULL", "missing_label", "click", "NULL"),
        ("slot_feasign", "click:0 click:1", "bad_label", "click", "1"),
        ("slot_feasign", "click:0 dense:1 dense:2 dense:3", "vector_too_long", "dense", "3"),
        ("feasign_slot", "1:click nan:dense 1:dense", "not_finite", "dense", "nan"),
        ("feasign_slot", "1:click 1,5:dense 1:dense", "bad_number", "dense", "1,5"),
        ("ctr_csv", "1 4 ,2", "vector_hole", "dense", ""),
        ("ctr_csv", "1 4", "field_count", "dense", "1 4"),
        ("ctr_csv", "1 4 1,2 9", "field_count", None, "9"),
        ("multislot", "1 1 1 5 2 0.5", "field_count", "dense", "2 0.5"),
        ("multislot", "1 1 1 5 2 0.5 1 1 7", "field_count", None, "1 7"),
        ("multislot", "1 1 x 5 2 0.5 1", "bad_count", "ids", "x"),
        ("multislot", "1 0.5 1 5 2 0.5 1", "bad_label", "click", "0.5"),
    ],
)
def test_a_bad_row_is_rejected_and_located(file_format, line, code, column, value):
    good = GOOD_LINES[file_format]
    block = parse(schema_of(file_format, *SLOTS), f"{good}\n{line}\n{good}\n".encode())
    (fault,) = block.faults
    assert (fault.rule.code, fault.rule.effect, fault.column) == (code, Effect.REJECT, column)
    assert (fault.lines.tolist(), fault.values) == ([1], (value,))
    assert block.rejected_text.to_list() == [line.encode()]
    assert rows_of(block.batch["ids"]) == [[4, -1]] * 2


@pytest.mark.parametrize(
    ("file_format", "line", "code", "effect", "ids", "dense"),
    [
        ("slot_feasign", "click:1", "missing_dense_slot", Effect.WARN, [0], [0, 0]),
        ("ctr_csv", "1 4,,5 3", "vector_too_short", Effect.WARN, [4, 5], [3, 0]),
        ("multislot", "1 1.0 0 2 1 2", "zero_count", Effect.UNTIDY, [0], [1, 2]),
        ("multislot", "1 1 3 0 9 7.0 2 1 2", "loose_integer", Effect.UNTIDY, [0, 9, 7], [1, 2]),
        ("svm", r"1 \N:dense 2:dense", "null_marker", Effect.UNTIDY, [0], [0, 2]),
    ],
)
def test_a_row_with_a_defined_meaning_is_kept(file_format, line, code, effect, ids, dense):
    schema, content = schema_of(file_format, *SLOTS), f"{line}\n".encode()
    block = parse(schema, content)
    assert cells_of(block.batch) == {"click": [[1]], "ids": [ids], "dense": [dense]}
    assert [(fault.rule.code, fault.rule.effect) for fault in block.faults] == [(code, effect)]
    assert len(parse(schema, content, strict=True).batch) == (effect == Effect.WARN)


@pytest.mark.parametrize(
    ("label", "kept", "words"),
    [
        (Label("y"), [0], "0 or 1"),
        (Label("y", LabelKind.CLASS, 3), [0, 2], "from 0 to 2"),
        (Label("y", LabelKind.CLASS), [0, 2, 3], "from 0."),
        (Label("y", LabelKind.REAL), [0, 2, 3, -1.5], "finite"),
    ],
)
def test_label_kinds(label, kept, words):
    block = parse(schema_of("svm", Slot("a"), label=label), b"0\n2\n3\n-1.5\ninf\n")
    assert block.batch["y"].values[:, 0].tolist() == kept
    assert words in block.faults[0].rule.message


def test_prefixes_and_slots_come_as_raw_columns():
    schema = schema_of("multislot", Slot("uid"), Slot("score", dense=True), prefixes=("content", "logkey"))
    logkey = "000000000000de01000000000000002a"
    content = f"1 a 1 {logkey[1:]} 1 0 1 7 1 0\n1 文 1 {logkey} 1 1 2 {2**63} 5 1 0.25\n".encode()
    numbers = {
        "cmatch": [222],
        "rank": [1],
        "search_id": [42],
        "cmatch_rank": [953482739713],
        "uid": [-(2**63)],
        "score": [0.25],
        "click": [1],
    }

    block = parse(schema, content, raw_columns=("ins_id", "content", *numbers))

    assert {name: block.raw[name].tolist() for name in numbers} == numbers
    assert block.raw["ins_id"].to_list() + block.raw["content"].to_list() == [logkey.encode(), "文".encode()]
    assert (rows_of(block.batch["cmatch"]), rows_of(block.batch["rank"])) == ([[222]], [[1]])
    assert [(fault.rule.code, fault.column) for fault in block.faults] == [("bad_prefix", "logkey")]


@pytest.mark.parametrize("name", ["idz", "dense"])
def test_a_raw_column_must_exist_and_have_one_value(name):
    with pytest.raises(UsageError, match=name):
        parse(schema_of("svm", *SLOTS), b"", raw_columns=(name,))


def test_thousands_of_names_find_their_slots():
    names = [f"{stem}{number}" for number in range(1000) for stem in ("", "0", "user_profile_feature_")]
    line = " ".join(f"{name}:{index}" for index, name in enumerate(names))
    block = parse(schema_of("slot_feasign", *map(Slot, names[::2])), f"click:0 {line}\n".encode())
    assert [rows_of(block.batch[name]) for name in names[::2]] == [[[index]] for index in range(0, 3000, 2)]


def read_sample(cases, tmp_path, name, file_format, label, slots):
    schema = tmp_path / "schema.yaml"
    schema.write_text(json.dumps({"format": file_format, "label": label, "slots": slots}))
    return Batch.concat(list(read_batches(schema, cases / "paddlerec" / name, batch_size=7)))


def test_the_criteo_samples_give_identical_batches(cases, tmp_path):
    slots = ["click", "[1-26]", {"name": "dense_feature", "type": "dense", "dim": 13}]
    named, counted = (
        read_sample(cases, tmp_path, f"criteo_{name}.txt", name, "click", slots)
        for name in ("slot_feasign", "multislot")
    )
    assert (len(named), named["click"].values.sum(), named["dense_feature"].values.shape) == (
        80,
        23,
        (80, 13),
    )
    assert cells_of(named) == cells_of(counted)


def test_the_bst_sample(cases, tmp_path):
    slots = ["userid", "history", "cate", "position", "target", "target_cate", "target_position", "label"]
    batch = read_sample(cases, tmp_path, "bst_slot_feasign.txt", "slot_feasign", "label", slots)
    assert (len(batch), batch["label"].values.sum()) == (99, 49)
    assert [len(batch[name].values) for name in ("history", "cate", "position")] == [610] * 3


def test_the_slot_dnn_sample(cases, tmp_path):
    name = "slot_dnn_feasign_slot.txt"
    batch = read_sample(cases, tmp_path, name, "feasign_slot", "1", ["[1-999]"])
    slots = [batch[name].values for name in batch if name != "1"]
    assert (len(batch), batch["1"].values.sum()) == (10, 4)
    assert sum((ids < 0).sum() for ids in slots) == 2275
    assert sum((ids != 0).sum() for ids in slots) + len(batch) == 4547
    assert sum(ids.any() for ids in slots) + 1 == 271


def test_the_raw_criteo_sample(cases, tmp_path):
    path = tmp_path / "raw.config"
    path.write_text(
        'data_config { separator: "\\t" label_fields: "label" auto_expand_input_fields: true'
        ' input_fields { input_name: "label" input_type: INT32 } input_fields { input_name: "c[1-39]" } }'
        ' feature_configs { input_names: "c1" shared_names: "c[2-39]" hash_bucket_size: 99 embedding_dim: 4 }'
    )
    (batch,) = read_batches(load_schema(path), cases / "paddlerec" / "criteo_raw.tsv")
    assert (len(batch), batch["label"].values.sum()) == (100, 29)
    assert sum(100 - len(batch[f"c{field}"].values) for field in range(1, 40)) == 557


@pytest.mark.parametrize(
    "name", ["multislot_cut_short", "slot_bare_name", "slot_missing_dense", "svm_joined_gzip", "svm_text_id"]
)
def test_the_faulty_samples(cases, cli, name):
    expected = json.loads((cases / "bad-data" / "expected.json").read_text())[name]
    files = [cases / "bad-data" / name / file for file in (expected["schema"], *expected["paths"])]
    outcome = cli("check", *files, "--json")
    assert outcome.status == (expected["verdict"] == "blocked")
    assert all(outcome.json[key] == expected[key] for key in ("verdict", "rows", "bad_rows"))
    located = [(f["column"], example["line"]) for f in outcome.json["findings"] for example in f["examples"]]
    assert [line for _, line in located] == expected.get("lines", [])
    assert all(column == expected.get("column", column) for column, _ in located)
