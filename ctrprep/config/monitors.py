"""The monitors file: Paddle's format, with a few keys and methods of our own."""

import logging
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from enum import StrEnum
from typing import Any

from ctrprep.config.loaded import LoadedConfig
from ctrprep.config.schema import LabelKind
from ctrprep.config.yaml_file import Value, read_yaml
from ctrprep.errors import UsageError

DEFAULT_BUCKET_SIZE = 1_000_000
MAX_BUCKET_SIZE = 100_000_000

_log = logging.getLogger(__name__)


class Method(StrEnum):
    AUC = "AucCalculator"
    MASK = "MaskAucCalculator"
    CMATCH_RANK = "CmatchRankAucCalculator"
    CMATCH_RANK_MASK = "CmatchRankMaskAucCalculator"
    MULTI_TASK = "MultiTaskAucCalculator"
    WUAUC = "WuAucCalculator"
    GAUC = "gauc"
    SESSION_AUC = "session_auc"


class Phase(StrEnum):
    JOINING = "JOINING"
    UPDATING = "UPDATING"


class Reduction(StrEnum):
    MEAN = "mean"
    BY_ROWS = "mean_by_sample_num"
    BY_POSITIVES = "mean_by_positive_num"


@dataclass(frozen=True)
class MonitorSpec:
    name: str
    method: Method
    label: str
    targets: tuple[str, ...]  # several only for MULTI_TASK: one per entry of the cmatch group
    phase: Phase = Phase.JOINING
    mask: str | None = None
    cmatch_var: str | None = None
    cmatch_group: tuple[tuple[int, int | None], ...] = ()  # (cmatch, rank); None matches any rank
    uid: str | None = None  # the column of users or sessions
    reduction: Reduction = Reduction.MEAN
    bucket_size: int = DEFAULT_BUCKET_SIZE
    weight: str | None = None
    slices: tuple[str, ...] = ()
    negative_sampling_rate: float = 1.0  # the share of negatives that the model was trained on
    rows_are_sampled: bool = False  # whether the rows fed were sampled at that rate too

    @property
    def columns(self) -> tuple[str, ...]:
        names = (self.label, *self.targets, self.mask, self.cmatch_var, self.uid, self.weight, *self.slices)
        return tuple(dict.fromkeys(name for name in names if name))

    @property
    def is_grouped(self) -> bool:
        return self.method in _GROUP_KEYS

    @property
    def is_per_pass(self) -> bool:
        """Whether the name says "pass" rather than "day". Whole words count before parts of words."""
        for pattern in (r"(?<![a-z])(pass|day)(?![a-z])", r"(day)", r"(pass)"):
            if word := re.search(pattern, self.name):
                return word[1] == "pass"
        return False


_COMMON_KEYS = ("name", "method", "phase", "label", "target")
_GROUP_KEYS = {Method.WUAUC: "uid", Method.GAUC: "uid", Method.SESSION_AUC: "session_id"}
_METHOD_KEYS = {
    Method.AUC: (),
    Method.MASK: ("mask",),
    Method.CMATCH_RANK: ("cmatch_var", "cmatch_group", "ignore_rank"),
    Method.CMATCH_RANK_MASK: ("cmatch_var", "cmatch_group", "ignore_rank", "mask"),
    Method.MULTI_TASK: ("cmatch_var", "cmatch_group"),
    **{method: (key,) for method, key in _GROUP_KEYS.items()},
}
_FILTER_KEYS = ("mask", "cmatch_var", "cmatch_group", "ignore_rank")  # for every method
_BUCKET_METHODS = tuple(method for method in Method if method not in _GROUP_KEYS)


def _name(value: Value) -> str:
    if not (name := value.text().strip()):
        raise value.error(f"`{value.key}` is empty.")
    return name


@dataclass(frozen=True)
class _Option:
    """A key that only some methods take. The others accept it with a value that asks for nothing."""

    methods: tuple[Method, ...]
    read: Callable[[Value], Any]
    asks_nothing: Callable[[Any], bool] = lambda value: not value


_OPTIONS = {
    "uid": _Option((Method.WUAUC, Method.GAUC), _name),
    "session_id": _Option((Method.SESSION_AUC,), _name),
    "reduction": _Option(
        (Method.GAUC, Method.SESSION_AUC),
        lambda value: Reduction(value.choice(list(Reduction))),
        lambda reduction: reduction == Reduction.MEAN,
    ),
    "bucket_size": _Option(
        _BUCKET_METHODS,
        lambda value: value.integer(1, MAX_BUCKET_SIZE),
        lambda size: size >= DEFAULT_BUCKET_SIZE,
    ),
    "weight": _Option(_BUCKET_METHODS, _name),
    "slices": _Option(_BUCKET_METHODS, lambda value: tuple(dict.fromkeys(map(_name, value.items())))),
    "negative_sampling_rate": _Option(
        _BUCKET_METHODS, lambda value: value.number(1e-9, 1), lambda rate: rate == 1
    ),
    "rows_are_sampled": _Option(_BUCKET_METHODS, Value.boolean),
}
_KNOWN_KEYS = (*_COMMON_KEYS, *_FILTER_KEYS, *_OPTIONS)
_REMARK_KEYS = ("comment", "desc", "description", "id", "note", "notes", "owner")
# Words that show which key an unknown one stands for, as in `sample_weight` or Paddle's argument `mask_var`.
_TELLING_WORDS = {
    "mask|filter|where": "mask",
    "weight": "weight",
    "slice": "slices",
    "cmatch": "cmatch_group",
    "bucket": "bucket_size",
    "sampled": "rows_are_sampled",
    "sampling|sample_rate|neg|negative": "negative_sampling_rate",
    "uid|user_id|group_by": "uid",
    "session": "session_id",
    "reduce|reduction": "reduction",
}


def load_monitors(
    path: str | os.PathLike[str], bucket_size: int = DEFAULT_BUCKET_SIZE
) -> tuple[MonitorSpec, ...]:
    """The monitors in file order. `bucket_size` holds for those that do not set their own."""
    if not 1 <= bucket_size <= MAX_BUCKET_SIZE:
        raise UsageError(f"The bucket size must be from 1 to {MAX_BUCKET_SIZE:,}, but is {bucket_size}.")
    document = read_yaml(os.fspath(path))
    if "monitors" not in document.names():
        raise document.error("The key 'monitors' is missing.", "List the monitors under `monitors:`.")
    listed = document.mapping().get("monitors")
    entries = listed.items() if listed and (listed.is_list or listed.is_mapping or listed.text()) else []
    _refuse_keys_outside_monitors(document, entries)
    specs: dict[str, MonitorSpec] = {}
    lines: dict[str, int] = {}
    for entry in entries:
        spec = _monitor(entry, bucket_size)
        name = entry.mapping()["name"]
        if spec.name in specs:
            raise name.error(
                f"The name {spec.name!r} is already used on line {lines[spec.name]}.", "Rename one."
            )
        specs[spec.name], lines[spec.name] = spec, name.line
    return tuple(specs.values())


def default_monitors(config: LoadedConfig, targets: Mapping[str, str]) -> tuple[MonitorSpec, ...]:
    """An AUC for each binary label that has a prediction, and the config's own gauc and session_auc."""
    labels = [label for label in config.schema.labels if label.kind == LabelKind.BINARY and label.dim == 1]
    plain = {
        label.name: MonitorSpec(f"{label.name}_auc", Method.AUC, label.name, (targets[label.name],))
        for label in labels
        if label.name in targets
    }
    specs = {spec.name: spec for spec in plain.values()}
    for grouped in dict.fromkeys(config.grouped_aucs):
        if grouped.label in plain:
            name = f"{grouped.label}_{grouped.metric}"
            if name in specs:
                name += f"_{grouped.group_field}_{grouped.reduction}"
            specs[name] = replace(
                plain[grouped.label],
                name=name,
                method=Method(grouped.metric),
                uid=grouped.group_field,
                reduction=Reduction(grouped.reduction),
            )
    return tuple(specs.values())


def _monitor(entry: Value, bucket_size: int) -> MonitorSpec:
    keys = _filled(entry)
    _check_unknown_keys(keys)
    method = Method(entry.mapping(required=_COMMON_KEYS)["method"].choice(list(Method)))
    # An empty mask, which `mapping` leaves out, means none to this method.
    empty_mask = method == Method.CMATCH_RANK_MASK and "mask" in entry.names()
    needed = [key for key in _METHOD_KEYS[method] if key != "mask" or not empty_mask]
    written = entry.mapping(required=needed)
    keys |= {key: written[key] for key in (*_COMMON_KEYS, *needed)}

    fields = _filter_fields(keys) | _option_fields(keys, method, bucket_size)
    is_multi_task = method == Method.MULTI_TASK
    targets = _tasks(keys, fields["cmatch_group"]) if is_multi_task else [_name(keys["target"])]
    phase = Phase(keys["phase"].choice(list(Phase)))
    return MonitorSpec(_name(keys["name"]), method, _name(keys["label"]), tuple(targets), phase, **fields)


def _filled(entry: Value) -> dict[str, Value]:
    """Without keys such as `mask: ""`, which Paddle's files often carry."""
    return {
        key: value
        for key, value in entry.mapping().items()
        if (value.node.value if value.is_list or value.is_mapping else value.text().strip())
    }


def _refuse_keys_outside_monitors(document: Value, entries: list[Value]) -> None:
    for key, value in _filled(document).items():
        if key not in ("mask", "cmatch_group", *_OPTIONS):
            continue
        is_anchor = any(each.node is value.node for entry in entries for each in entry.mapping().values())
        if not is_anchor and not (key in _OPTIONS and _OPTIONS[key].asks_nothing(_OPTIONS[key].read(value))):
            raise value.error(f"`{key}` has no effect outside a monitor.", "Set it in each monitor.")


def _check_unknown_keys(keys: Mapping[str, Value]) -> None:
    """Paddle ignores them all. One that stands for a key of ours would leave the figures wrong."""
    for key, value in keys.items():
        if key in _KNOWN_KEYS or key in _REMARK_KEYS:
            continue
        meant = _meant_key(key)
        if meant and not (meant in _COMMON_KEYS and meant in keys):
            hint = f"Did you mean {meant!r}? If it is only a remark, make it a comment."
            raise value.error(f"A monitor has no key {key!r}.", hint)
        _log.warning("%s:%d: A monitor has no key %r, so it is ignored.", value.file, value.line, key)


def _meant_key(key: str) -> str | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", key[:100]).lower()
    likeness, nearest = max((SequenceMatcher(None, words, known).ratio(), known) for known in _KNOWN_KEYS)
    # One slip in four letters counts too, but `task` is no slip for `mask`.
    if likeness >= 0.8 or (likeness >= 0.75 and words[0] == nearest[0]) or sorted(words) == sorted(nearest):
        return nearest
    told = (
        meant for word, meant in _TELLING_WORDS.items() if re.search(rf"(^|_)({word})(s|ed)?(_|$)", words)
    )
    return next(told, None)


def _filter_fields(keys: Mapping[str, Value]) -> dict[str, Any]:
    fields: dict[str, Any] = {"mask": _name(keys["mask"]) if "mask" in keys else None}
    if "cmatch_group" in keys:  # Without a group, the other two keys select nothing.
        if "cmatch_var" not in keys:
            raise keys["cmatch_group"].error("`cmatch_group` needs `cmatch_var`.", "Name the cmatch column.")
        ignore_rank = "ignore_rank" in keys and keys["ignore_rank"].boolean()
        fields["cmatch_var"] = _name(keys["cmatch_var"])
        fields["cmatch_group"] = _cmatch_group(keys["cmatch_group"], ignore_rank)
    return fields


def _option_fields(keys: Mapping[str, Value], method: Method, bucket_size: int) -> dict[str, Any]:
    fields: dict[str, Any] = {"bucket_size": bucket_size} if method in _BUCKET_METHODS else {}
    for key, option in _OPTIONS.items():
        if key not in keys:
            continue
        value = option.read(keys[key])
        if method in option.methods:
            fields["uid" if key == "session_id" else key] = value
        elif not option.asks_nothing(value):
            hint = f"Remove it, or use a method that takes it: {', '.join(option.methods)}."
            raise keys[key].error(f"`{key}` does not apply to {method}.", hint)
    if fields.get("rows_are_sampled") and "negative_sampling_rate" not in fields:
        hint = "Give the share of negatives that was kept."
        raise keys["rows_are_sampled"].error("`rows_are_sampled` needs `negative_sampling_rate`.", hint)
    return fields


def _cmatch_group(value: Value, ignore_rank: bool) -> tuple[tuple[int, int | None], ...]:
    group = []
    for word in _words(value):
        match = re.fullmatch(r"(-?[0-9]{1,10})(?:_([0-9]{1,10}))?", word)
        if not match:
            raise value.error(
                f"{word!r} in `cmatch_group` is neither <cmatch> nor <cmatch>_<rank>.",
                'Separate the entries with spaces, as in "222_1 223_1".',
            )
        if not ignore_rank and not match[2]:
            raise value.error(
                f"{word!r} in `cmatch_group` has no rank.",
                f"Write it as {word}_<rank>, or set `ignore_rank: true`.",
            )
        group.append((int(match[1]), None if ignore_rank else int(match[2])))
    if not group:
        raise value.error("`cmatch_group` is empty, so no row would count.")
    return tuple(group)


def _tasks(keys: Mapping[str, Value], group: tuple[tuple[int, int | None], ...]) -> list[str]:
    columns = _words(keys["target"])
    if len(columns) != len(group):
        message = f"`target` names {len(columns)} columns, but `cmatch_group` has {len(group)} entries."
        raise keys["target"].error(message, "Give one column per entry, separated by spaces.")
    if group[0][1] is None and len(set(group)) < len(set(zip(group, columns, strict=True))):
        message = "With `ignore_rank`, one cmatch of `cmatch_group` has two columns in `target`."
        raise keys["ignore_rank"].error(message, "Remove `ignore_rank`, so that the rank picks the column.")
    return columns


def _words(value: Value) -> list[str]:
    return [word for item in value.items() for word in item.text().split()]
