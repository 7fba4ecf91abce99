"""The features that make ids of several fields: ComboFeature and LookupFeature."""

from itertools import zip_longest

import numpy as np

from ctrprep.columns import strings
from ctrprep.columns.batch import Column
from ctrprep.columns.text import offsets_of
from ctrprep.config.schema import Feature
from ctrprep.features import rules
from ctrprep.features.fields import Fields
from ctrprep.features.ids import IdRule, id_dtype, split_pairs
from ctrprep.features.items import Items, as_bytes, positions_within

MAX_COMBINATIONS = 100_000  # in one row


def encode_combo(feature: Feature, rule: IdRule, fields: Fields) -> Column:
    inputs = [
        fields.pieces(name, separator) if separator else fields.items(name)
        for name, separator in zip_longest(feature.inputs, feature.input_separators)
    ]
    # TensorFlow crosses its sparse inputs before its dense ones.
    inputs = _within_limit(feature, fields, sorted(inputs, key=lambda items: not items.lods))
    if feature.join_separator:
        joined = _join_combinations(feature, inputs)
        return Column(rule.ids(fields, joined), joined.lod)
    hashes = [(strings.fingerprints(items.text(feature.precision)), items.lod) for items in inputs]
    ids, lod = strings.cross(hashes, feature.hash_buckets)
    return Column(ids.astype(id_dtype(feature.hash_buckets), copy=False), lod)


def _within_limit(feature: Feature, fields: Fields, inputs: list[Items]) -> list[Items]:
    """The inputs, with no values in the rows whose cross is empty, or too large to keep."""
    if not inputs[0].lods:
        return inputs
    counts = [np.diff(items.lod) for items in inputs]
    combinations = np.prod(counts, axis=0, dtype=np.float64)
    too_many = combinations > MAX_COMBINATIONS
    fields.report_rows(rules.too_many_combinations(feature.name, MAX_COMBINATIONS), inputs[0].field, too_many)
    return [inputs[0].keep(np.repeat((combinations > 0) & ~too_many, counts[0])), *inputs[1:]]


def _join_combinations(feature: Feature, inputs: list[Items]) -> Items:
    texts = [items.text(feature.precision) for items in inputs]
    if not inputs[0].lods:
        return inputs[0].holding(strings.join(texts, as_bytes(feature.join_separator)))
    totals = np.prod([np.diff(items.lod) for items in inputs], axis=0)
    lod = offsets_of(totals)
    rest = positions_within(lod)
    for index, items in reversed(list(enumerate(inputs))):
        rest, choice = np.divmod(rest, np.repeat(np.diff(items.lod), totals))
        texts[index] = texts[index].take(np.repeat(items.lod[:-1], totals) + choice)
    return Items(inputs[0].field, strings.join(texts, as_bytes(feature.join_separator)), (lod,))


def encode_lookup(feature: Feature, rule: IdRule, fields: Fields) -> Column:
    key_name, map_name = feature.inputs[:2]
    keys, values = split_pairs(fields, fields.pieces(map_name, feature.separator), feature.kv_separator or "")
    wanted = strings.fingerprints(Items(key_name, fields.raw(key_name)).text(feature.precision))
    matches = values.keep(strings.fingerprints(keys.text()) == np.repeat(wanted, np.diff(keys.lod)))
    too_many = np.diff(matches.lod) > feature.max_matches
    fields.report_rows(rules.too_many_matches(feature.max_matches), map_name, too_many)
    return Column(rule.ids(fields, matches), matches.lod)
