"""The import rules of docs/architecture.md."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# A part may import those on earlier lines, and no other.
LAYERS = [
    {"errors", "findings", "cores", "ahead", "prefect_settings"},
    {"storage", "tamed_paddle"},
    {"jit"},
    {"config"},
    {"columns"},
    {"features"},
    {"formats"},
    {"sources"},
    {"scan"},
    {"profile", "prepared", "paddle_api"},
    {"drift"},
    {"check", "metrics", "model", "infer"},
    {"convert", "demo"},
    {"store"},
    {"report"},
    {"stages"},
    {"tasks"},
    {"flows"},
    {"deployments"},
    {"cli"},
]
LEVELS = {part: level for level, parts in enumerate(LAYERS) for part in parts}
CONFINED = {
    "prefect": {"tasks", "flows", "deployments", "cli"},
    "tensorflow": {"convert", "demo"},
    "keras": {"convert"},
    "typer": {"cli"},
}


def imports():
    """Each importing part with a module that it imports, inside functions too."""
    for folder in ("ctrprep", "tasks", "flows", "deployments"):
        for path in (ROOT / folder).rglob("*.py"):
            part = path.relative_to(ROOT).with_suffix("").parts[folder == "ctrprep"]
            for node in ast.walk(ast.parse(path.read_text())) if not part.startswith("__") else ():
                if isinstance(node, ast.Import):
                    yield from ((path, part, alias.name.split(".")) for alias in node.names)
                elif isinstance(node, ast.ImportFrom):
                    yield from ((path, part, [*node.module.split("."), alias.name]) for alias in node.names)


def is_allowed(part, module):
    if module[0] != "ctrprep":
        return part in CONFINED.get(module[0], {part})
    return module[1] in (part, "__version__") or LEVELS[module[1]] < LEVELS[part]


def test_imports_go_downwards_only():
    found = list(imports())
    assert {part for _, part, _ in found} == set(LEVELS)
    assert [
        f"{path}: {'.'.join(module)}" for path, part, module in found if not is_allowed(part, module)
    ] == []


@pytest.mark.parametrize("statement", ["import ctrprep", "import ctrprep.cli.main as m; m.build_app([])"])
def test_nothing_heavy_is_imported_before_a_command_runs(statement):
    script = f"{statement}; import sys; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"numba", "numpy", "paddle", "pandas", "prefect", "pyarrow", "pydantic", "tensorflow"}
