import ast
import re
from pathlib import Path

from ctrprep.columns.faults import NOT_LIVE
from ctrprep.stages import gates

ROOT = Path(__file__).parents[2]


def codes_in(source):
    for node in ast.walk(ast.parse(source.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) in (
            "Finding",
            "Rule",
            "about_files",
            "Notice",
        ):
            arguments = [
                *node.args[:1],
                *(keyword.value for keyword in node.keywords if keyword.arg == "code"),
            ]
            yield from (argument.value for argument in arguments if isinstance(argument, ast.Constant))


def test_the_page_lists_exactly_the_codes_in_the_source():
    sources = [path for folder in ("ctrprep", "tasks", "flows") for path in (ROOT / folder).rglob("*.py")]
    first_cells = re.findall(
        r"^\| (`.*?`) \|", (ROOT / "docs" / "findings.md").read_text(encoding="utf-8"), re.M
    )
    listed = {code for cell in first_cells for code in re.findall(r"`(\w+)`", cell)}
    chosen = {*gates.CODES.values(), *gates.NOT_COMPARED, "gate_failed"}
    listed.add(NOT_LIVE.code)  # which is never reported
    assert listed == chosen | {code for source in sources for code in codes_in(source)}
