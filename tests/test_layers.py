"""The import rules of docs/architecture.md."""

import ast
import pkgutil
import re
import subprocess
import sys
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import ctrprep

ROOT = Path(__file__).parents[1]

# A part may import those on earlier lines, and no other.
LAYERS = [
    {"errors", "findings", "cores", "ahead"},
    {"installed"},
    {"fs", "failures", "processes", "tamed_paddle"},
    {"jit", "prefect_settings"},
    {"config", "prefect_secrets"},
    {"columns"},
    {"features"},
    {"formats"},
    {"sources"},
    {"scan"},
    {"profile", "sql", "prepared", "paddle_api"},
    {"drift", "steps"},
    {"check", "metrics", "infer"},
    {"model"},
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
    "prefect": {"prefect_secrets", "tasks", "flows", "deployments", "cli"},
    "tensorflow": {"convert", "demo"},
    "duckdb": {"sql"},
    **dict.fromkeys(("impala", "deltalake", "pyiceberg"), frozenset({"sources"})),
    "keras": {"convert"},
    "torch": {"columns", "prepared"},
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
    if module == ["ctrprep"]:  # the public names, which the example of a trainer uses
        return part == "deployments"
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


@cache
def sources():
    """Each module of the package, with its syntax tree."""
    trees = {}
    for folder in ("ctrprep", "tasks", "flows", "deployments"):
        for path in (ROOT / folder).rglob("*.py"):
            parts = path.relative_to(ROOT).with_suffix("").parts
            trees[".".join(("ctrprep", *parts[folder == "ctrprep" :]))] = ast.parse(path.read_text())
    return trees


def test_no_module_imports_itself_by_way_of_others():
    trees = sources()

    def needs(tree):
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                yield from {
                    node.module,
                    *(f"{node.module}.{alias.name}" for alias in node.names),
                } & trees.keys()

    TopologicalSorter({name: set(needs(tree)) for name, tree in trees.items()}).prepare()
    assert len(trees) > 300


def test_no_module_only_forwards():
    def does_something(node):
        is_exports = isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__"
        return not (is_exports or isinstance(node, ast.Import | ast.ImportFrom | ast.Expr))

    modules = {name: tree for name, tree in sources().items() if not name.endswith("__init__")}
    assert [name for name, tree in modules.items() if not any(map(does_something, tree.body))] == []


@pytest.mark.parametrize(
    ("private", "home"),
    [
        (r"tensorflow\.(python|core)\b", "ctrprep.convert.tf_ops"),
        (r"paddle\.(base|_)", "ctrprep.tamed_paddle"),
    ],
)
def test_private_parts_of_a_framework_are_used_in_one_module(private, home):
    pattern = re.compile(private + r"(?!_version__)")
    assert [name for name, tree in sources().items() if pattern.search(ast.unparse(tree))] == [home]


@pytest.mark.parametrize(
    "name",
    [
        *(f"ctrprep:{name}" for name in ctrprep.__all__),
        *(f"ctrprep.metrics:{name}" for name in ("Metric", "init_metric", "print_metric", "print_auc")),
        "ctrprep.convert.op_table",
        "ctrprep.flows.daily:daily",
        "ctrprep.flows.arrival:watch",
    ],
)
def test_a_documented_import_path_works(name):
    assert pkgutil.resolve_name(name)
