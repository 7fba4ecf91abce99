"""Loads a schema file of any dialect."""

import os

from ctrprep.config.loaded import LoadedConfig
from ctrprep.config.schema import Schema
from ctrprep.errors import ConfigError


def inspect_config(path: str | os.PathLike[str]) -> LoadedConfig:
    """The file with all its findings, errors included. Raises ConfigError only if it cannot be parsed."""
    path = os.fspath(path)
    if path.lower().endswith((".config", ".json")):
        from ctrprep.config.easyrec.pipeline import load_pipeline

        return load_pipeline(path)
    if path.lower().endswith((".yaml", ".yml")):
        from ctrprep.config.slot_schema import load_slot_schema

        return load_slot_schema(path)
    raise ConfigError(
        "This is not the name of a schema file.",
        hint="Give an EasyRec .config or .json, or a slot schema .yaml. `ctrprep init DATA` writes one.",
        file=path,
    )


def load_config(path: str | os.PathLike[str]) -> LoadedConfig:
    """The file with its warnings. Raises ConfigError, listing each error, if training could not use it."""
    config = inspect_config(path)
    errors = [finding for finding in config.findings if finding.is_error]
    if not errors and not config.schema.labels:
        errors = [finding for finding in config.findings if finding.code == "config_no_fields"]
    if not errors:
        return config
    first, *others = errors
    further = [
        str(
            ConfigError(
                error.message, hint=error.hint, file=error.examples[0].file, line=error.examples[0].line
            )
        )
        for error in others
    ]
    raise ConfigError(
        first.message,
        hint="\n".join([first.hint, *further]),
        file=first.examples[0].file,
        line=first.examples[0].line,
        column=first.column,
    )


def load_schema(schema: str | os.PathLike[str] | Schema) -> Schema:
    """The schema in an EasyRec .config or .json, or in a slot schema .yaml."""
    return schema if isinstance(schema, Schema) else load_config(schema).schema
