"""The settings that each type of feature needs before training can use it."""

import math
from collections.abc import Iterator, Mapping

from ctrprep.config.easyrec.message import Message
from ctrprep.config.easyrec.notes import IGNORED_SETTING, INVALID_SETTING, Notes, Rule
from ctrprep.config.schema import MAX_WIDTH, Feature, FeatureType, Field, FieldType, Layout

NO_BUCKETS = Rule("config_no_buckets")

_POOLINGS = ("sum", "mean", "min", "max")
_FLOATS = (FieldType.FLOAT, FieldType.DOUBLE)

# The key at fault, and the rest of a sentence that begins "The feature 'x' ".
_Problems = Iterator[tuple[str, str]]


def check_feature(
    feature: Feature, message: Message, fields: Mapping[str, Field], layout: Layout, notes: Notes
) -> None:
    subject = f"The {feature.type} {feature.name!r}"
    if _lacks_buckets(feature):
        hint = "Set `hash_bucket_size`."
        if feature.type not in (FeatureType.COMBO, FeatureType.LOOKUP):
            hint = "Set one of `hash_bucket_size`, `vocab_list`, `vocab_file` and `num_buckets`."
        notes.add(NO_BUCKETS, message.place(), f"{subject} has no buckets for its ids.", hint, feature.name)
    problems = [*_size_problems(feature), *_input_problems(feature), *_separator_problems(feature)]
    if not layout.traits.typed:
        problems += _type_problems(feature, fields)
    for key, problem in problems:
        notes.add(INVALID_SETTING, message.place(key), f"{subject} {problem}.", column=feature.name)
    if feature.type == FeatureType.RAW and feature.max_value < feature.min_value:
        text = f"{subject} has a `max_val` below its `min_val`, so it is not scaled."
        notes.add(IGNORED_SETTING, message.place("min_val"), text, column=feature.name)


def _lacks_buckets(feature: Feature) -> bool:
    if feature.type in (FeatureType.COMBO, FeatureType.LOOKUP):
        return not feature.hash_buckets
    kind = feature.item_type if feature.type == FeatureType.SEQUENCE else feature.type
    if kind not in (FeatureType.ID, FeatureType.TAG):
        return False
    return not (
        feature.hash_buckets or feature.num_buckets or feature.vocabulary is not None or feature.unbounded_ids
    )


def _size_problems(feature: Feature) -> _Problems:
    for key, size in (("hash_bucket_size", feature.hash_buckets), ("num_buckets", feature.num_buckets)):
        if size >= 2**63:
            yield key, f"has a `{key}` that does not fit in int64"
    widths = {"raw_input_dim": feature.dim, "sequence_length": feature.sequence_length}
    if FeatureType.RAW in (feature.type, feature.item_type):
        widths["num_buckets"] = feature.num_buckets if feature.max_value > feature.min_value else 0
    for key, width in widths.items():
        if width > MAX_WIDTH:
            yield key, f"has a `{key}` above the limit of {MAX_WIDTH:,}"
    if feature.precision > 99:
        yield "precision", "has a `precision` above the limit of 99"
    if len(set(feature.boundaries)) < len(feature.boundaries) or any(map(math.isnan, feature.boundaries)):
        yield "boundaries", "has `boundaries` that repeat or are not numbers"
    if not math.isfinite(feature.max_value - feature.min_value):
        yield "max_val", "needs a finite `min_val` and `max_val`"


def _input_problems(feature: Feature) -> _Problems:
    count = len(feature.inputs)
    match feature.type:
        case FeatureType.COMBO if count < 2:
            yield "input_names", "needs two or more `input_names`"
        case FeatureType.COMBO if len(feature.input_separators) not in (0, count):
            yield "combo_input_seps", "needs one of `combo_input_seps` for each input"
        case FeatureType.LOOKUP if count != 2 or not feature.kv_separator:
            yield "input_names", "needs two `input_names`, the key and the map, and a `kv_separator`"
        case FeatureType.TAG if count > 1 and feature.kv_separator is not None:
            yield "kv_separator", "takes weights from both `kv_separator` and a second input"
        case FeatureType.SEQUENCE if feature.item_type not in (FeatureType.ID, FeatureType.RAW):
            yield "sub_feature_type", "needs the `sub_feature_type` IdFeature or RawFeature"
        case FeatureType.SEQUENCE if feature.item_type == FeatureType.RAW and feature.hash_buckets:
            yield "hash_bucket_size", "cannot hash steps of the `sub_feature_type` RawFeature"
        case FeatureType.RAW if feature.step_separator and feature.combiner not in (None, *_POOLINGS):
            yield "combiner", f"pools vectors, so its `combiner` must be one of {', '.join(_POOLINGS)}"


def _separator_problems(feature: Feature) -> _Problems:
    separators = {"kv_separator": feature.kv_separator, "seq_multi_sep": feature.step_separator}
    if feature.dim > 1 or feature.type in (FeatureType.TAG, FeatureType.SEQUENCE, FeatureType.LOOKUP):
        separators["separator"] = feature.separator
    for key, separator in separators.items():
        if separator == "":
            yield key, f"has an empty `{key}`"


def _type_problems(feature: Feature, fields: Mapping[str, Field]) -> _Problems:
    first = fields[feature.inputs[0]]
    hashes_whole_cell = feature.type == FeatureType.ID and feature.hash_buckets
    if hashes_whole_cell and first.type in _FLOATS and feature.precision <= 0:
        yield "input_names", f"hashes the {first.type} field {first.name!r}, so it needs a `precision`"
    if feature.type == FeatureType.ID and feature.vocabulary is not None and first.type != FieldType.STRING:
        yield "input_names", f"has a vocabulary, so the field {first.name!r} must be STRING"
