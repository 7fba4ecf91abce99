"""What `model_config` says about features: groups, attention maps and shared embeddings."""

from collections.abc import Collection, Iterator, Mapping

from ctrprep.config.easyrec.expansion import expand_name
from ctrprep.config.easyrec.features import feature_name
from ctrprep.config.easyrec.message import Message
from ctrprep.config.easyrec.notes import INVALID_SETTING, Notes, Rule
from ctrprep.config.schema import Feature, FeatureType

EMBEDDING_MISMATCH = Rule("config_embedding_mismatch")

_EMBEDDING_DEFAULTS = {"embedding_dim": 0, "combiner": "sum", "max_partitions": 1, "initializer": None}


def check_groups(model: Message, names: Collection[str], notes: Notes) -> None:
    for group in model.all("feature_groups"):
        user = f"The group {group.get('group_name', '')!r}"
        for written, place in group.placed("feature_names"):
            for name in expand_name(written, place):
                notes.require_name(name, names, place, user, "a feature")
    for attention in _attention_maps(model):
        for name, place in attention.placed("key", "hist_seq", "aux_hist_seq"):
            notes.require_name(name, names, place, "A `seq_att_map`", "a feature")


def aligned_sequences(
    model: Message, features: Mapping[str, Feature], notes: Notes
) -> tuple[tuple[str, ...], ...]:
    groups = []
    for attention in _attention_maps(model):
        names = []
        for name, place in attention.placed("hist_seq"):
            if name in features and features[name].type == FeatureType.SEQUENCE:
                names.append(features[name].name)
            elif name in features:
                text = f"`hist_seq` names {name!r}, which is no SequenceFeature."
                notes.add(INVALID_SETTING, place, text, column=name)
        groups.append(tuple(dict.fromkeys(names)))
    return tuple(dict.fromkeys(group for group in groups if len(group) > 1))


def _attention_maps(model: Message) -> Iterator[Message]:
    nested = [inner for group in model.all("feature_groups") for inner in group.all("sequence_features")]
    for attention_group in (*model.all("seq_att_groups"), *nested):
        yield from attention_group.all("seq_att_map")


def check_shared_embeddings(features: list[Message], notes: Notes) -> None:
    first_users: dict[str, Message] = {}
    for feature in features:
        if not (embedding := feature.get("embedding_name")):
            continue
        first = first_users.setdefault(embedding, feature)
        for key, default in _EMBEDDING_DEFAULTS.items():
            if feature.get(key, default) != first.get(key, default):
                notes.add(
                    EMBEDDING_MISMATCH,
                    feature.place(key),
                    f"The features {feature_name(first)!r} and {feature_name(feature)!r} share the embedding "
                    f"{embedding!r}, but differ in `{key}`.",
                    f"Make it the same as on line {first.place(key).line}.",
                    feature_name(feature),
                )
