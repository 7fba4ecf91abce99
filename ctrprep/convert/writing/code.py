"""Generates `model.py`: one statement for each node whose value is used, under the names of its scopes."""

import ast
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import paddle

from ctrprep.convert.graph import Block, Graph, Node, UnsupportedError, Value, with_blocks
from ctrprep.convert.lowering.registry import HELPERS, LOWERINGS, Operand, helper_source, scalar
from ctrprep.convert.passes.parameters import id_limit, keeps_ids
from ctrprep.convert.writing.names import Names, Shortener, scopes
from ctrprep.model.manifest import LAYER_CLASS, WEIGHTS_FILE

_WIDTH = 110
_INDENT = "    "

_FILE = '''\
"""A TensorFlow model in Paddle, written by ctrprep. It needs only Paddle and NumPy.

`load()` gives the Layer with its weights. Its inputs are the `layer_inputs` of manifest.json: the model's own
inputs, or what the prelude makes of them. `ctrprep.load_model(folder).layer_inputs(inputs)` computes them.
"""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F


class {layer_class}(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
{members}

    def parameter(self, shape, dtype="float32"):
        return self.create_parameter(shape, dtype=dtype, default_initializer=paddle.nn.initializer.Constant(0))

{forward}


def load():
    model = {layer_class}()
    with np.load(Path(__file__).with_name("{weights_file}")) as weights:
        for name, tensor in model.state_dict().items():
            tensor.set_value(weights[name])
    return model
{helpers}'''


@dataclass(frozen=True)
class Code:
    text: str
    inputs: dict[str, Value]  # the parameters of `forward`
    members: dict[str, Value]  # the weights and constants, by their keys in the state dict
    lowered: list[Node]
    line_nodes: dict[int, Node]
    gaps: list[tuple[Node, str]]  # nodes that could not be lowered, and why


@dataclass(frozen=True)
class _Line:
    text: str
    node: Node | None = None


def write_code(graph: Graph, host: set[Node]) -> Code:
    return _Writer(graph, host).code()


class _Writer:
    """Lowers the nodes last to first, so that it knows whether a value is used before it reaches its node."""

    def __init__(self, graph: Graph, host: set[Node]) -> None:
        self._graph, self._host = graph, host
        self._used: set[Value] = set()
        self._lowered: list[Node] = []
        self._gaps: list[tuple[Node, str]] = []
        self._locals = Names(
            [*HELPERS, "Callable", "F", "Path", "Sequence", "math", "np", "paddle", "part", "self"]
        )
        self._members = Names([*dir(paddle.nn.Layer()), "parameter"])
        nodes = list(with_blocks(graph.nodes))
        self._shortener = Shortener(node.name for node in nodes)
        self._names = {value: self._locals.same(name) for name, value in graph.needed_inputs.items()}

    def code(self) -> Code:
        graph = self._graph
        results = self._results()
        body = self._statements([node for node in graph.nodes if not self._is_outside(node)], 2)
        used = [value for node in graph.nodes for value in node.outputs if value in self._used]
        crossing = [*graph.needed_inputs.values(), *(value for value in used if value.node in self._host)]
        inputs = {self._name(value): value for value in crossing if value in self._used}
        members = {self._name(value): value for value in used if _is_member(value)}
        forward = [*_wrapped(f"def forward(self, {', '.join(inputs)}):", 1), *body, *results]
        forward_text = "\n".join(line.text for line in forward)
        text = _FILE.format(
            layer_class=LAYER_CLASS,
            weights_file=WEIGHTS_FILE,
            members="\n".join(2 * _INDENT + _declaration(*member) for member in members.items()),
            forward=forward_text,
            helpers="".join(f"\n\n{helper_source(name)}" for name in _helpers_called(forward_text)),
        )
        first = text[: text.index(forward_text)].count("\n") + 1
        line_nodes = {first + index: line.node for index, line in enumerate(forward) if line.node}
        return Code(text, inputs, members, self._lowered, line_nodes, self._gaps)

    def _is_outside(self, node: Node) -> bool:
        return node in self._host or node.op == "Placeholder"

    def _results(self) -> list[_Line]:
        """Saving a static graph loses a result that is an input, another result or a plain sum, but not a copy."""
        lines, copies = [_Line("")], dict[Value, int]()
        results = []
        for value in self._graph.outputs.values():
            depth = copies[value] = copies.get(value, 0) + 1
            results.append("paddle.assign(" * depth + self._refer(value) + ")" * depth)
        return lines + _wrapped(f"return ({', '.join(results)}{',' * (len(results) == 1)})", 2)

    def _name(self, value: Value) -> str:
        if value not in self._names:
            name = value.node.name
            if not _is_member(value):
                self._names[value] = self._locals.new(self._shortener.short(name))
            elif re.fullmatch(r"unknown(_\d+)?", name) and (readers := self._graph.readers[value]):
                # Freezing a tf.function forgets the names of its variables.
                self._names[value] = self._members.new(f"{self._shortener.short(readers[0][0].name)}/weight")
            else:
                self._names[value] = self._members.new("/".join(scopes(name)))
        return self._names[value]

    def _refer(self, value: Value) -> str:
        if value.op == "Identity" and value.node not in self._host:
            return self._refer(value.node.inputs[0])
        if value.constant is not None and not _is_member(value):
            return scalar(value.constant.item(), value.dtype)
        self._used.add(value)
        return f"self.{self._name(value)}" if _is_member(value) else self._name(value)

    def _operand(self, value: Value) -> Operand:
        source = value
        while not self._is_outside(source.node) and keeps_ids(source.node):
            source = source.node.inputs[0]
        is_checked = self._is_outside(source.node) and id_limit(self._graph, source) is not None
        return Operand(value, self._refer, in_range=is_checked)

    def _statements(self, nodes: Sequence[Node], depth: int) -> list[_Line]:
        groups = [
            self._statement(node, depth)
            for node in reversed(nodes)
            if not self._used.isdisjoint(node.outputs)
            and node.op not in ("Argument", "Const", "Table", "Weight")
        ]
        return [line for group in reversed(groups) for line in group]

    def _statement(self, node: Node, depth: int) -> list[_Line]:
        self._lowered.append(node)
        definitions: list[_Line] = []
        try:
            if node.blocks:
                definitions, expression = self._control(node, depth)
            elif node.op not in LOWERINGS or any(value.dtype == "string" for value in node.inputs):
                self._used.update(node.inputs)  # the cut has found it stranded, and says why
                return []
            else:
                expression = LOWERINGS[node.op](node, *map(self._operand, node.inputs))
        except UnsupportedError as error:
            self._gaps.append((node, str(error)))
            self._used.update(node.inputs)  # so that the gaps behind it are found too
            return []
        targets = ", ".join(self._name(value) if value in self._used else "_" for value in node.outputs)
        if len(node.outputs) > 1 or node.op in _GIVE_SEQUENCES:
            targets = f"[{targets}]"
        return definitions + _wrapped(f"{targets} = {expression}", depth, node)

    def _control(self, node: Node, depth: int) -> tuple[list[_Line], str]:
        functions = {
            role: self._locals.new(f"{self._shortener.short(node.name)}/{role}") for role in node.blocks
        }
        lines = []
        for role, block in node.blocks.items():
            lines += self._function(
                functions[role], block, depth, is_loop=node.op == "While", is_body=role == "body"
            )
        if node.op == "If":
            call = f"paddle.static.nn.cond({self._refer(node.inputs[0])}, {', '.join(functions.values())})"
        else:
            starts = ", ".join(map(self._refer, node.inputs[: len(node.outputs)]))
            call = f"while_loop({', '.join(functions.values())}, [{starts}])"
        return [*lines, _Line("")], call

    def _function(self, name: str, block: Block, depth: int, *, is_loop: bool, is_body: bool) -> list[_Line]:
        parameters = ", ".join(map(self._name, block.arguments)) if is_loop else ""
        results = ", ".join(map(self._refer, block.results))
        return [
            _Line(""),
            *_wrapped(f"def {name}({parameters}):", depth),
            *self._statements(block.nodes, depth + 1),
            *_wrapped(f"return [{results}]" if is_body else f"return {results}", depth + 1),
        ]


# These give a sequence even when they have one output.
_GIVE_SEQUENCES = ("DynamicPartition", "Split", "SplitV", "Unpack", "While")


def _is_member(value: Value) -> bool:
    """Weights, and the constants that are not written as one number. Paddle rounds a saved integer to 53 bits."""
    if (constant := value.constant) is None:
        return value.op == "Weight"
    return value.dtype == "string" or constant.ndim > 0 or (value.is_integer and abs(int(constant)) > 2**53)


def _declaration(name: str, value: Value) -> str:
    if value.op == "Weight" and value.node.attrs["value"].trainable:
        dtype = "" if value.dtype == "float32" else f', "{value.dtype}"'
        return f"self.{name} = self.parameter({list(value.dims)}{dtype})"
    return f'self.register_buffer("{name}", paddle.empty({list(value.dims)}, "{value.dtype}"))'


def _wrapped(statement: str, depth: int, node: Node | None = None) -> list[_Line]:
    """Lines break only after commas, and those are always inside brackets."""
    indent = depth * _INDENT
    unbreakable = re.sub(r"(?<!,) ", "\0", statement)
    lines = textwrap.wrap(
        unbreakable,
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + 2 * _INDENT,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [_Line(line.replace("\0", " "), node) for line in lines]


def _helpers_called(code: str) -> list[str]:
    found: set[str] = set()
    pending = [textwrap.dedent(code)]
    while pending:
        names = {node.id for node in ast.walk(ast.parse(pending.pop())) if isinstance(node, ast.Name)}
        called = names.intersection(HELPERS) - found
        found |= called
        pending += map(helper_source, called)
    return sorted(found)
