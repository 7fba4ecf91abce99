"""From a user's text to a condition. Only SQL that DuckDB wrote from the parsed tree is ever run."""

import json
import re
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from typing import Any

import duckdb

from ctrprep.errors import UsageError, suggest
from ctrprep.sql import engine
from ctrprep.sql.conditions import Condition
from ctrprep.sql.operands import REAL, TEXT, Columns, Operand

MAX_CHARACTERS = 20_000
MAX_DEPTH = 32  # of brackets

Node = dict[str, Any]

_ONE_ROW = "A condition sees one row at a time, and nothing else."
_BEYOND_THE_ROW = {"SUBQUERY": "a subquery", "WINDOW": "a window", "STAR": "`*`", "PARAMETER": "a parameter"}
_ARITHMETIC = {"+", "-", "*", "/", "//", "%", "**", "^"}
_EQUALITIES = {"COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_IN", "COMPARE_NOT_IN"}
_PURE_MACROS = {"date_add", "fdiv", "fmod", "if", "nullif", "split_part", "array_to_string"}


def parse_condition(text: str, columns: Columns) -> Condition:
    """Raises a UsageError unless the text is one expression, of one row, that is true or false."""
    brackets = re.findall(r"[][(){}]", re.sub(r"'[^']*'", "", text))
    depths = accumulate(1 if bracket in "[({" else -1 for bracket in brackets)
    if len(text) > MAX_CHARACTERS or max(depths, default=0) > MAX_DEPTH:
        limits = f"The limits are {MAX_CHARACTERS:,} characters and {MAX_DEPTH} levels of brackets."
        raise UsageError("It is too large.", hint=f"{limits} Split it into several.")
    try:
        tree = _parse(text)
        operands = _bind(tree, columns)
        condition = Condition(_write(tree), operands)
        condition.require_sound()
    except RecursionError:
        raise UsageError("It is nested too deeply.", hint="Split it into several.") from None
    except duckdb.Error as error:
        hint = "Cast a column to the type that you mean, as in `day::DATE` or `code::VARCHAR`."
        raise UsageError(f"{engine.reason_of(error)}.", hint=hint) from None
    return condition


def _ask(function: str, argument: str) -> Any:
    return engine.cursor().execute(f"SELECT {function}(?)", [argument]).fetchall()[0][0]


def _statements(sql: str) -> Node:
    parsed: Node = json.loads(_ask("json_serialize_sql", sql))
    return parsed


def _parse(text: str) -> Node:
    parsed = _statements(f"SELECT {text}")
    hint = "Write one SQL expression, such as `buy <= click AND country IN ('DE', 'FR')`."
    if parsed["error"]:
        raise UsageError(f"It is not SQL: {parsed['error_message']}.", hint=hint)
    [select, *others] = (statement["node"] for statement in parsed["statements"])
    [tree, *more] = select.get("select_list") or [None]
    bare = _statements("SELECT 1")["statements"][0]["node"]
    if others or more or tree is None or tree["alias"] or select != {**bare, "select_list": [tree]}:
        raise UsageError("It is more than one expression.", hint=hint)
    return dict(tree)


def _write(tree: Node) -> str:
    query = _statements("SELECT 1")
    query["statements"][0]["node"]["select_list"] = [tree]
    return str(_ask("json_deserialize_sql", json.dumps(query))).removeprefix("SELECT ")


def _nodes(value: Any) -> Iterator[Node]:
    """Each expression, before those within it."""
    if isinstance(value, dict) and "class" in value:
        yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _nodes(child)


def _bind(tree: Node, columns: Columns) -> tuple[Operand, ...]:
    """Puts each column's alias in place of its name."""
    nodes = list(_nodes(tree))
    for node in nodes:
        _require_of_the_row(node)
    parameters = {
        name
        for node in nodes
        if node["class"] == "LAMBDA"
        for parameter in _nodes(node["lhs"])
        for name in parameter.get("column_names", ())
    }
    references = [node for node in nodes if node["class"] == "COLUMN_REF"]
    bound = {
        id(node): columns.as_meant(name)
        for node in references
        if (name := ".".join(node["column_names"])) not in parameters
    }
    for node in nodes:
        if _wants_numbers(node, bound):
            texts = (id(side) for side in _sides(node) if id(side) in bound and bound[id(side)].dtype == TEXT)
            bound |= {key: bound[key]._replace(dtype=REAL) for key in texts}
    for node in references:
        if id(node) in bound:
            node["column_names"] = [bound[id(node)].alias]
    for node in nodes:
        _compare_null_as_empty(node)
    return tuple(dict.fromkeys(bound.values()))


def _require_of_the_row(node: Node) -> None:
    if what := _BEYOND_THE_ROW.get(node["class"]):
        raise UsageError(f"It holds {what}.", hint=_ONE_ROW)
    if node["class"] == "FUNCTION" and not node["is_operator"]:
        name, functions = node["function_name"].lower(), _functions()
        if name not in functions:
            usable = sorted(function for function, is_pure in functions.items() if is_pure)
            raise UsageError(f"There is no function {name!r}.", hint=suggest(name, usable))
        if not functions[name]:
            raise UsageError(f"It calls {name!r}, which is no function of the row alone.", hint=_ONE_ROW)


@cache
def _functions() -> dict[str, bool]:
    """Whether each gives the same answer for the same arguments, whenever and wherever it is called."""
    query = """
        SELECT function_name, bool_or(function_type = 'scalar' AND stability = 'CONSISTENT')
        FROM duckdb_functions() GROUP BY 1"""
    found = engine.cursor().execute(query).fetchall()
    return {name: bool(is_pure) or name in _PURE_MACROS for name, is_pure in found}


def _sides(node: Node) -> list[Node]:
    """What a comparison compares, or arithmetic works on."""
    if node["class"] == "FUNCTION" and node["function_name"] in _ARITHMETIC:
        return [argument["expression"] for argument in node["arguments"]]
    if node["type"].startswith("COMPARE_"):
        keys = ("left", "right", "input", "lower", "upper")
        return node.get("children") or [node[key] for key in keys if key in node]
    return []


def _wants_numbers(node: Node, bound: dict[int, Operand]) -> bool:
    """Configs declare many numbers as text, so `hour < 24` must not compare letters."""
    if node["class"] == "FUNCTION":
        return node["function_name"] in _ARITHMETIC
    for side in _sides(node):
        literal = side.get("literal", {})
        if literal.get("kind") in ("INTEGER", "NUMERIC"):
            if node["type"] in _EQUALITIES and len(literal["text"]) > 15:
                return False  # a double would round an id; DuckDB compares it as an integer
        elif not (bound[id(side)].dtype if id(side) in bound else side.get("function_name") in _ARITHMETIC):
            continue
        return True
    return False


def _compare_null_as_empty(node: Node) -> None:
    """An empty cell is NULL, so `city <> ''` could otherwise never fail."""
    sides = _sides(node) if node["type"] in _EQUALITIES else []
    if any(side.get("literal") == {"kind": "STRING", "text": ""} for side in sides):
        for side in sides:
            if side["class"] != "CONSTANT":
                filled = _parse("coalesce(x::VARCHAR, '')")
                filled["children"][0]["child"] = dict(side)
                side.clear()
                side.update(filled)
