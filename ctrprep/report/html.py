"""A day's report as one page that needs no other file and makes no request."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from urllib.parse import quote

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from ctrprep.findings import grouped
from ctrprep.profile.summary import show_amount, show_share
from ctrprep.report import plots, sections, summary
from ctrprep.report.text import printable
from ctrprep.report.words import counted
from ctrprep.store.manifest import Manifest


def render_html(manifest: Manifest) -> str:
    script = _source("filter.js.jinja")
    return (
        _environment()
        .get_template("page.html.jinja")
        .render(
            day=manifest,
            reason=summary.verdict_reason(manifest),
            conversion_line=summary.conversion_line(manifest),
            finding_groups=grouped(manifest.findings),
            tiles=list(sections.tiles(manifest)),
            monitors=list(sections.monitors(manifest)),
            skew_lines=summary.skew_lines(manifest.skew),
            skew_table=summary.skew_table(manifest.skew) if manifest.skew else None,
            columns=sections.columns(manifest),
            style=Markup(_source("page.css")),
            script=Markup(script),
            script_hash=Markup(b64encode(sha256(script.encode()).digest()).decode()),
        )
    )


def _source(name: str) -> str:
    return files("ctrprep.report.templates").joinpath(name).read_text("utf-8")


def _visible(value: object) -> object:
    """Spells out control characters and stray bytes in all that a template prints; Jinja then escapes it."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FunctionLoader(_source),
        autoescape=True,
        finalize=_visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["geometry"] = plots
    environment.filters |= {
        "amount": show_amount,
        "share": show_share,
        "seconds": summary.show_seconds,
        "counted": counted,
        "change": summary.show_change,
        "outcome": summary.stage_outcome,
        "whole": "{:,}".format,
        "link": lambda path: "./" + quote(path, errors="surrogateescape"),
    }
    return environment
