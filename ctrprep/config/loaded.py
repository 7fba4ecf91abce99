"""What loading a schema file yields: the schema, and what else the file says."""

from dataclasses import dataclass

from ctrprep.config.schema import Schema
from ctrprep.findings import Finding


@dataclass(frozen=True)
class GroupedAuc:
    """A `gauc` or `session_auc` entry of an EasyRec config."""

    metric: str  # "gauc" or "session_auc"
    label: str
    group_field: str
    reduction: str = "mean"


@dataclass(frozen=True)
class Outline:
    """The file after expansion, in EasyRec's spellings and load order, with repeated names kept."""

    input_type: str = ""
    separator: str = ""
    label_fields: tuple[str, ...] = ()
    input_fields: tuple[tuple[str, str], ...] = ()  # (name, type)
    features: tuple[tuple[str, str], ...] = ()  # (name, type)


@dataclass(frozen=True)
class LoadedConfig:
    schema: Schema
    findings: tuple[Finding, ...] = ()
    data_paths: tuple[str, ...] = ()  # the config's own train and eval paths
    hive_tables: tuple[str, ...] = ()  # those of them that `hive_train_input` names
    grouped_aucs: tuple[GroupedAuc, ...] = ()
    towers: tuple[tuple[str, str], ...] = ()  # (tower name, label name) of a multi-task model
    outline: Outline = Outline()
