"""The monitors file: Paddle's format, with a few keys and methods of our own."""

import logging
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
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
    """A field is set only if the method uses it."""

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
_BUCKET_KEYS = ("weight", "slices", "negative_sampling_rate", "rows_are_sampled")
_KNOWN_KEYS = {"bucket_size", "reduction", *_COMMON_KEYS, *_BUCKET_KEYS}.union(*_METHOD_KEYS.values())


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
    _warn_of_misspelt_keys(entry.mapping())
    keys = entry.mapping(required=_COMMON_KEYS)
    method = Method(keys["method"].choice(list(Method)))
    needed = _METHOD_KEYS[method]
    # An empty mask, which `mapping` leaves out, means none to this method.
    empty_mask = method == Method.CMATCH_RANK_MASK and "mask" in entry.names()
    entry.mapping(required=[key for key in needed if key != "mask" or not empty_mask])

    fields = _group_fields(keys, method) if method in _GROUP_KEYS else _bucket_fields(keys, bucket_size)
    if method == Method.MASK:
        fields["mask"] = _name(keys["mask"])
    elif "mask" in needed and "mask" in keys:
        fields["mask"] = keys["mask"].text().strip() or None
    if "cmatch_var" in needed:
        ignore_rank = "ignore_rank" in needed and keys["ignore_rank"].boolean()
        fields["cmatch_var"] = _name(keys["cmatch_var"])
        fields["cmatch_group"] = _cmatch_group(keys["cmatch_group"], ignore_rank)
    is_multi_task = method == Method.MULTI_TASK
    targets = (
        _tasks(keys["target"], len(fields["cmatch_group"])) if is_multi_task else [_name(keys["target"])]
    )
    phase = Phase(keys["phase"].choice(list(Phase)))
    return MonitorSpec(_name(keys["name"]), method, _name(keys["label"]), tuple(targets), phase, **fields)


def _warn_of_misspelt_keys(keys: Mapping[str, Value]) -> None:
    """Unknown keys are ignored, as in Paddle, but a near miss would silently change the figures."""
    for key, value in keys.items():
        if key not in _KNOWN_KEYS and (near := get_close_matches(key.lower(), _KNOWN_KEYS, n=1, cutoff=0.8)):
            _log.warning("%s:%d: The key %r is ignored. Did you mean %r?", value.file, value.line, key, *near)


def _group_fields(keys: Mapping[str, Value], method: Method) -> dict[str, Any]:
    for key in _BUCKET_KEYS:
        if key in keys:
            raise keys[key].error(f"`{key}` does not apply to {method}.", "Move it to another monitor.")
    fields: dict[str, Any] = {"uid": _name(keys[_GROUP_KEYS[method]])}
    if "reduction" in keys and method != Method.WUAUC:
        fields["reduction"] = Reduction(keys["reduction"].choice(list(Reduction)))
    return fields


def _bucket_fields(keys: Mapping[str, Value], bucket_size: int) -> dict[str, Any]:
    readers = {
        "bucket_size": lambda value: value.integer(1, MAX_BUCKET_SIZE),
        "weight": _name,
        "slices": lambda value: tuple(dict.fromkeys(map(_name, value.items()))),
        "negative_sampling_rate": lambda value: value.number(1e-9, 1),
        "rows_are_sampled": Value.boolean,
    }
    return {"bucket_size": bucket_size} | {
        key: read(keys[key]) for key, read in readers.items() if key in keys
    }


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
                f"Write it as {word}_<rank>, or use a method with `ignore_rank: true`.",
            )
        group.append((int(match[1]), None if ignore_rank else int(match[2])))
    if not group:
        raise value.error("`cmatch_group` is empty, so no row would count.")
    return tuple(group)


def _tasks(target: Value, entries: int) -> list[str]:
    columns = _words(target)
    if len(columns) != entries:
        message = f"`target` names {len(columns)} columns, but `cmatch_group` has {entries} entries."
        raise target.error(message, "Give one column per entry, separated by spaces.")
    return columns


def _words(value: Value) -> list[str]:
    return [word for item in value.items() for word in item.text().split()]


def _name(value: Value) -> str:
    if not (name := value.text().strip()):
        raise value.error(f"`{value.key}` is empty.")
    return name
