import pytest

from ctrprep.config.load import load_config
from ctrprep.errors import ConfigError
from tests.support.configs import inspect, located, write_config

ID = 'input_names: "a" hash_bucket_size: 9'
SEQUENCE = "feature_type: SequenceFeature hash_bucket_size: 9"


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("seperator", "separator"),
        ("Separator", "separator"),
        ("input_name", "input_names"),
        ("hash_bucket", "hash_bucket_size"),
        ("hashBucketSize", "hash_bucket_size"),
        ("embeding_dmi", "embedding_dim"),
        ("val_min", "min_val"),
    ],
)
def test_a_near_miss_is_an_error(tmp_path, key, meant):
    with pytest.raises(ConfigError, match=f":10: Unknown key '{key}'.* Did you mean '{meant}'"):
        load_config(write_config(tmp_path, f"{ID} {key}: 1"))


def test_keys_of_later_versions_are_warnings(tmp_path):
    path = write_config(
        tmp_path,
        f"{ID} pad_sequence_length: 4",
        data="negative_sampler_v3 { }",
        rest="model_config { dcn_v2 { } loss_type: SOME_NEW_LOSS }",
    )
    config = load_config(path)
    assert located(config) == [("config_unknown_key", line) for line in (8, 10, 11, 11)]
    assert "'sequence_length'" in config.findings[1].hint


def test_blocks_with_no_bearing_on_data_are_left_alone(tmp_path):
    rest = "train_config { num_step: 'x' } model_config { deepfm { dnnn { } } } export_config { new: 1 }"
    assert inspect(tmp_path, ID, rest=rest).findings == ()


@pytest.mark.parametrize(
    ("data", "rest"),
    [
        ("", 'feature_configs { input_names: "nope" }'),
        ('label_fields: "nope"', ""),
        ('sample_weight: "nope"', ""),
        ('negative_sampler { item_id_field: "nope" }', ""),
        ("", 'model_config { label_name: "nope" }'),
        ("", 'model_config { mmoe { task_towers { label_name: "nope" } } }'),
        ("", 'model_config { feature_groups { feature_names: "nope" } }'),
        ("", 'model_config { seq_att_groups { seq_att_map { key: "nope" } } }'),
        ("", 'model_config { feature_groups { sequence_features { seq_att_map { hist_seq: "nope" } } } }'),
        ("", 'eval_config { metrics_set { gauc { uid_field: "nope" } } }'),
        ("", 'eval_config { metrics_set { session_auc { session_id_field: "nope" } } }'),
    ],
)
def test_names_that_refer_to_nothing(tmp_path, data, rest):
    config = inspect(tmp_path, ID, data=data, rest=rest)
    assert located(config) == [("config_unknown_name", 8 if data else 11)]
    assert config.findings[0].is_error
    assert config.findings[0].column == "nope"


@pytest.mark.parametrize(
    ("feature", "words"),
    [
        ('input_names: "a"', "no buckets"),
        ('input_names: "a" feature_type: TagFeature', "no buckets"),
        ('input_names: "a" feature_type: SequenceFeature', "no buckets"),
        ('input_names: ["a", "b"] feature_type: ComboFeature num_buckets: 3', "no buckets"),
        ("hash_bucket_size: 9", "no `input_names`"),
        (f"{ID} feature_type: ComboFeature", "two or more"),
        (f'{ID} input_names: "b" feature_type: ComboFeature combo_input_seps: "|"', "for each input"),
        (f'{ID} input_names: "b" feature_type: LookupFeature', "kv_separator"),
        (f'{ID} input_names: "b" feature_type: TagFeature kv_separator: ":"', "both"),
        (f"{ID} feature_type: SequenceFeature sub_feature_type: RawFeature", "cannot hash"),
        (f"{ID} feature_type: SequenceFeature sub_feature_type: TagFeature", "IdFeature or RawFeature"),
        (f'{ID} feature_type: TagFeature kv_separator: ""', "empty `kv_separator`"),
        ('input_names: "x" hash_bucket_size: 9', "precision"),
        ('input_names: "z" vocab_list: "1"', "must be STRING"),
        ('input_names: "a" vocab_file: "absent.txt"', "no such file"),
        (r'input_names: "a" vocab_file: "\0"', "cannot be used"),
        ('input_names: "x" feature_type: RawFeature boundaries: [1, 1]', "repeat"),
        ('input_names: "a" feature_type: RawFeature raw_input_dim: 4000000000', "limit"),
        ('input_names: "a" feature_type: RawFeature seq_multi_sep: ";" combiner: "median"', "combiner"),
        ('input_names: "x" feature_type: ExprFeature expression: "x+w"', "'w' is not one of its inputs"),
        ('input_names: "x" feature_type: ExprFeature expression: "x+"', "syntax"),
    ],
)
def test_features_that_training_could_not_use(tmp_path, feature, words):
    with pytest.raises(ConfigError, match=f":10: .*{words}"):
        load_config(write_config(tmp_path, feature))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ('separator: "||"', "one byte"),
        ("input_type: RTPInput", "selected_cols"),
        ('input_fields { input_name: "n" input_type: INT32 default_val: "0.5" }', "not of its type"),
        ('input_fields { input_name: "n" input_type: INT32 default_val: "3000000000" }', "not of its type"),
        ('input_fields { input_name: "n" input_type: FLOAT default_val: "none" }', "not of its type"),
    ],
)
def test_data_settings_that_training_could_not_use(tmp_path, data, words):
    with pytest.raises(ConfigError, match=words):
        load_config(write_config(tmp_path, data=data))


def test_a_label_as_a_feature_is_a_warning_and_both_are_kept(tmp_path):
    config = load_config(write_config(tmp_path, 'input_names: "y" num_buckets: 2'))
    assert ("config_label_as_feature", 10) in located(config)
    assert config.schema.features[0].name != config.schema.labels[0].name == "y"


def test_the_later_of_two_features_with_one_name_counts(tmp_path):
    config = inspect(tmp_path, ID, 'input_names: "a" hash_bucket_size: 77')
    assert located(config) == [("config_duplicate_name", 11)]
    assert [feature.hash_buckets for feature in config.schema.features] == [77]
    assert len(config.outline.features) == 2


@pytest.mark.parametrize(
    ("setting", "differs"),
    [
        ('combiner: "sum" initializer { normal { stddev: 1e-2 mean: 0 } }', False),
        ("initializer { normal { mean: 0 stddev: 0.02 } }", True),
        ("embedding_dim: 8 initializer { normal { mean: 0 stddev: 0.01 } }", True),
    ],
)
def test_shared_embeddings_must_agree(tmp_path, setting, differs):
    first = f'{ID} embedding_name: "e" initializer {{ normal {{ mean: 0.0 stddev: 0.01 }} }}'
    config = inspect(tmp_path, first, f'input_names: "b" num_buckets: 9 embedding_name: "e" {setting}')
    assert located(config) == [("config_embedding_mismatch", 11)] * differs


@pytest.mark.parametrize("wrapper", ["seq_att_groups { %s }", "feature_groups { sequence_features { %s } }"])
def test_both_kinds_of_attention_group_align_sequences(tmp_path, wrapper):
    group = wrapper % 'seq_att_map { hist_seq: "a" hist_seq: "b" }'
    features = [f'input_names: "{name}" {SEQUENCE}' for name in "ab"]
    config = inspect(tmp_path, *features, rest=f"model_config {{ {group} }}")
    assert config.schema.aligned_sequences == (("a", "b"),)


def test_every_error_is_listed_and_floods_are_counted(tmp_path):
    path = write_config(
        tmp_path, 'input_names: "a"', rest='model_config { feature_groups { feature_names: "f[1-500]" } }'
    )
    with pytest.raises(ConfigError, match=r"(?s):10: .*no buckets.*:11: .*'f1'.*480 more"):
        load_config(path)


def test_config_prints_its_document_in_spite_of_errors(tmp_path, cli):
    path = write_config(tmp_path, 'input_names: "a" vocab_file: "absent.txt"')
    outcome = cli("config", path, "--json")
    assert outcome.status == 0
    assert outcome.json["features"] == [{"name": "a", "type": "IdFeature"}]
    assert [finding["severity"] for finding in outcome.json["findings"]] == ["error"]
    strict = cli("config", path, "--strict")
    assert strict.status == 2
    assert "absent.txt" in strict.out
    assert "y (binary)" in strict.out


def test_a_part_of_a_config_can_be_shown_but_not_used(tmp_path, cli):
    (tmp_path / "part.config").write_text("train_config { num_steps: 3 }")
    assert cli("config", tmp_path / "part.config", "--json").json["input_fields"] == []
    with pytest.raises(ConfigError, match="no `input_fields`"):
        load_config(tmp_path / "part.config")


@pytest.mark.parametrize(
    "source",
    [
        'datahub_train_input { akId: "SECRET" akSecret: "SECRET" topic: "t" }',
        'datahub_train_input { akSecrett: "SECRET" }',
        "datahub_train_input { akSecret: SECRET/SECRET }",
        "datahub_train_input { akSecret: x SECRET }",
        'datahub_train_input { akSecret: "SECRET }',
        'kafka_train_input { config_global: "sasl.password=SECRET" }',
        'hive_train_input { username: "SECRET" password: "SECRET" }',
        'train_input_path: "oss://id:SECRET/SECRET@bucket/day"',
        'train_input_path: "oss://bucket\\001id=SECRET\\002key=SECRET\\002host=h/day"',
        'train_input_path: "oss://bucket/day?access_key=SECRET"',
    ],
)
def test_credentials_are_never_shown(tmp_path, cli, source):
    path = write_config(tmp_path, rest=source)
    outcomes = [cli("config", path), cli("config", path, "--json")]
    assert all(outcome.out or outcome.err for outcome in outcomes)
    assert "SECRET" not in repr(outcomes)
