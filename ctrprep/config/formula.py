"""Parses a config's `expression` and `normalizer_fn` into trees. Their text is never run or imported."""

import ast
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from ctrprep.config.expression import Expression
from ctrprep.config.text_file import MAX_NESTING

MAX_FORMULA_LENGTH = 4096


class InvalidFormula(ValueError):
    """Training could not evaluate it either."""


class UnsupportedFormula(ValueError):
    """It may be sound Python, but is beyond plain arithmetic."""


def _apply(operator: str, *operands: Expression) -> Expression:
    return Expression(operator, operands)


def _number(value: float) -> Expression:
    return Expression("number", number=value)


def _sigmoid(x: Expression) -> Expression:
    return _apply("reciprocal", _apply("add", _number(1), _apply("exp", _apply("negative", x))))


_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "mod",
    ast.Pow: "power",
    ast.BitAnd: "logical_and",
    ast.BitOr: "logical_or",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.USub: "negative",
    ast.UAdd: "positive",
}
_UNARY = "abs ceil exp expm1 floor log log1p negative reciprocal sign sqrt square tanh"
_BINARY = "add divide maximum minimum multiply subtract"
# TensorFlow's name -> the number of arguments, and what builds the tree from them.
_FUNCTIONS: dict[str, tuple[int, Callable[..., Expression]]] = {
    **{name: (1, partial(_apply, name)) for name in _UNARY.split()},
    **{name: (2, partial(_apply, name)) for name in _BINARY.split()},
    "clip_by_value": (3, partial(_apply, "clip")),
    "identity": (1, partial(_apply, "positive")),
    "pow": (2, partial(_apply, "power")),
    "relu": (1, lambda x: _apply("maximum", x, _number(0))),
    "round": (1, partial(_apply, "rint")),
    "rsqrt": (1, lambda x: _apply("reciprocal", _apply("sqrt", x))),
    "sigmoid": (1, _sigmoid),
    "softplus": (1, lambda x: _apply("logaddexp", x, _number(0))),
}
_TENSORFLOW_FUNCTION = re.compile(r"(?:tf|tensorflow)(?:\.compat\.v1)?(?:\.math|\.nn)?\.(\w+)")
_WORD = re.compile(r"[^\s()+\-*/%<>=!&|,]+")


def parse_expression(text: str, inputs: Sequence[str]) -> Expression:
    """An ExprFeature's arithmetic over its inputs."""
    # A field may have a name that Python would not take for one, such as `class` or `7d_clicks`.
    aliases = {name: f"input_{index}_" for index, name in enumerate(inputs)}
    source = _WORD.sub(lambda word: aliases.get(word[0], word[0]), text)
    return _build(_syntax_tree(source), {alias: name for name, alias in aliases.items()})


def parse_normalizer(text: str) -> Expression:
    """A TensorFlow function's dotted name, or a lambda of one argument, as a tree over `x`."""
    tree = _syntax_tree(text)
    if not isinstance(tree, ast.Lambda):
        return _call(tree, [Expression("name", name="x")])
    if len(tree.args.args) != 1:
        raise UnsupportedFormula("the lambda does not take exactly one argument")
    return _build(tree.body, {tree.args.args[0].arg: "x"})


def _syntax_tree(source: str) -> ast.expr:
    if len(source) > MAX_FORMULA_LENGTH:
        raise UnsupportedFormula(f"it is longer than {MAX_FORMULA_LENGTH:,} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        raise InvalidFormula("its syntax is wrong") from None
    except (RecursionError, MemoryError):
        raise UnsupportedFormula("it is nested too deeply") from None


def _build(node: ast.expr, names: Mapping[str, str], depth: int = 0) -> Expression:
    if depth > MAX_NESTING:
        raise UnsupportedFormula("it is nested too deeply")
    build = partial(_build, names=names, depth=depth + 1)
    match node:
        case ast.Constant(value=int() | float() as value) if abs(value) < 1e308:
            return _number(float(value))
        case ast.Name(id=name):
            if name not in names:
                raise InvalidFormula(f"{name!r} is not one of its inputs")
            return Expression("name", name=names[name])
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _apply(_OPERATORS[type(op)], build(operand))
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
            return _apply(_OPERATORS[type(op)], build(left), build(right))
        case ast.Compare():
            raise UnsupportedFormula("each comparison needs its own parentheses, as in (a>1)&(b<2)")
        case ast.Call(function, arguments, []):
            return _call(function, [build(argument) for argument in arguments])
    raise UnsupportedFormula("it holds more than arithmetic, comparisons and common TensorFlow functions")


def _call(function: ast.expr, arguments: list[Expression]) -> Expression:
    parts: list[str] = []
    while isinstance(function, ast.Attribute):
        parts.insert(0, function.attr)
        function = function.value
    dotted = ".".join([function.id if isinstance(function, ast.Name) else "(...)", *parts])
    match = _TENSORFLOW_FUNCTION.fullmatch(dotted)
    if not match or match[1] not in _FUNCTIONS or _FUNCTIONS[match[1]][0] != len(arguments):
        raise UnsupportedFormula(f"ctrprep does not know this call of {dotted}")
    return _FUNCTIONS[match[1]][1](*arguments)
