import json

import pytest

from ctrprep.errors import ConfigError
from tests.support.configs import inspect

HASH = {"hash_bucket_size": 9}
BUCKETIZED = {"bucketize_boundaries": "1,2,3"}


def load_fg(folder, *entries):
    (folder / "fg.json").write_text(json.dumps({"features": entries, "reserves": []}, indent=1))
    return inspect(folder, 'input_names: "a" num_buckets: 2', rest='fg_json_path: "fg.json"')


@pytest.mark.parametrize(
    ("kind", "settings", "field", "feature"),
    [
        ("id_feature", HASH, ("STRING", None), {"type": "IdFeature", "hash_buckets": 9, "embedding_dim": 16}),
        ("id_feature", {"num_buckets": 4}, ("STRING", "0"), {"num_buckets": 4, "separator": "\x03"}),
        ("id_feature", {"vocab_list": ["p", "q"]}, ("STRING", None), {"vocabulary": ("p", "q")}),
        ("id_feature", HASH | {"filter_freq": 0}, ("STRING", None), {"hash_buckets": 2**63 - 1}),
        ("id_feature", HASH | {"is_multi": True}, ("STRING", None), {"type": "TagFeature"}),
        ("raw_feature", {"default_value": 2}, ("DOUBLE", "2"), {"type": "RawFeature", "embedding_dim": 0}),
        ("raw_feature", {"value_dimension": 3}, ("STRING", "0.0"), {"dim": 3}),
        ("raw_feature", BUCKETIZED, ("INT32", None), {"type": "IdFeature", "num_buckets": 4}),
        ("lookup_feature", HASH | {"needWeighting": True}, ("STRING", None), {"kv_separator": "\x05"}),
        ("lookup_feature", {"needDiscrete": False}, ("DOUBLE", "0.0"), {"type": "RawFeature"}),
        ("match_feature", HASH, ("STRING", None), {"type": "TagFeature"}),
        ("combo_feature", HASH, ("STRING", None), {"type": "TagFeature"}),
        ("overlap_feature", HASH | {"method": "is_equal"}, ("STRING", None), {"type": "IdFeature"}),
    ],
)
def test_each_kind_of_entry(tmp_path, kind, settings, field, feature):
    config = load_fg(
        tmp_path, {"feature_name": "f", "feature_type": kind, "expression": "user:f", **settings}
    )
    fields = [(field.name, field.type, field.default) for field in config.schema.fields]
    assert fields == [("y", "INT32", "0"), ("f", *field)]
    [built] = config.schema.features
    assert {key: getattr(built, key) for key in feature} == feature
    assert config.findings == ()


def test_sequences_and_extra_combos(tmp_path):
    steps = [
        {"feature_name": "item", "feature_type": "id_feature", **HASH},
        {"feature_name": "price", "feature_type": "raw_feature", "boundaries": [2, 1]},
    ]
    combo = {"extra_combo_info": {"feature_names": ["seen_item"], **HASH}}
    config = load_fg(
        tmp_path,
        {"sequence_name": "seen", "features": steps},
        {"feature_name": "u", "feature_type": "id_feature", **HASH, **combo},
    )
    item, price, _, crossed = config.schema.features
    assert (item.name, item.type) == ("seen_item", "SequenceFeature")
    assert (price.item_type, price.boundaries) == ("RawFeature", (1, 2))
    assert (crossed.name, crossed.inputs, crossed.combiner) == (
        "combo__u_seen_item",
        ("u", "seen_item"),
        "mean",
    )


def test_faults_are_located_in_the_fg_file(tmp_path):
    [finding] = load_fg(tmp_path, {"feature_name": "f", "feature_type": "id_feature"}).findings
    assert finding.code == "config_no_buckets"
    assert (finding.examples[0].file, finding.examples[0].line) == (str(tmp_path / "fg.json"), 3)


def test_an_applied_fg_file_is_not_opened(tmp_path):
    assert len(inspect(tmp_path, rest='fg_json_path: "!absent.json"').schema.fields) == 5
    with pytest.raises(ConfigError, match=r":10: The fg file 'absent\.json' does not exist"):
        inspect(tmp_path, rest='fg_json_path: "absent.json"')
