"""`ctrprep config`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from ctrprep.cli.options import AsJson, FunctionsFile, SchemaPath
from ctrprep.cli.output import print_json
from ctrprep.errors import ConfigError

if TYPE_CHECKING:
    from ctrprep.config.loaded import LoadedConfig


def config(
    schema: SchemaPath,
    functions: FunctionsFile = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 2 if a finding is an error.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a config after expansion, and what is wrong with it."""
    from ctrprep.config.load import inspect_config
    from ctrprep.report.config import render_config

    loaded = inspect_config(schema, functions)
    if as_json:
        print_json(_document(loaded))
    else:
        print(render_config(loaded))
    if strict and any(finding.is_error for finding in loaded.findings):
        raise typer.Exit(ConfigError.exit_status)


def _document(loaded: "LoadedConfig") -> dict[str, Any]:
    outline = loaded.outline
    return {
        "input_type": outline.input_type,
        "separator": outline.separator,
        "label_fields": outline.label_fields,
        "input_fields": [{"name": name, "type": kind} for name, kind in outline.input_fields],
        "features": [{"name": name, "type": kind} for name, kind in outline.features],
        "findings": loaded.findings,
    }
