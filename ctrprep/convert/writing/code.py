"""Generates the Layer: a statement for each node whose value is used, under the names of its scopes."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ctrprep.convert.graph import STORED_OPS, Graph, Node, Subgraph, UnsupportedError, Value, with_blocks
from ctrprep.convert.lowering.registry import HELPERS, LOWERINGS, Operand, listed, scalar
from ctrprep.convert.passes.parameters import id_limit, keeps_ids
from ctrprep.convert.writing.names import Names, Shortener, scopes
from ctrprep.convert.writing.template import GLOBAL_NAMES, Statement, render
from ctrprep.tamed_paddle import paddle

# These give a sequence even when they have one output.
_GIVE_SEQUENCES = ("DynamicPartition", "Split", "SplitV", "Unpack", "While")
# These read better inside the one statement that uses them. Each is lowered to a call, so needs no brackets.
_MINOR_OPS = ("Cast", "ExpandDims", "MatMul", "Pack", "Shape", "Transpose", "ZerosLike")
_LONGEST_MERGED = 160  # characters


@dataclass(frozen=True)
class Code:
    text: str
    inputs: dict[str, Value]  # the parameters of `forward`
    members: dict[str, Value]  # the weights and constants, by their keys in the state dict
    lowered: list[Node]
    line_nodes: dict[int, Node]
    gaps: list[tuple[Node, str]]  # nodes that could not be lowered, and why


def write_code(graph: Graph, host: set[Node]) -> Code:
    return _Writer(graph, host).code()


class _Writer:
    """Lowers the nodes last to first, so that it knows whether a value is used before it reaches its node."""

    def __init__(self, graph: Graph, host: set[Node]) -> None:
        self._graph, self._host = graph, host
        self._uses = Counter[Value]()
        self._lowered: list[Node] = []
        self._gaps: list[tuple[Node, str]] = []
        self._locals = Names([*HELPERS, *GLOBAL_NAMES, "part", "self"])
        self._members = Names([*dir(paddle.nn.Layer()), "parameter"])
        self._shortener = Shortener(node.name for node in with_blocks(graph.nodes))
        self._names = {value: self._locals.same(name) for name, value in graph.needed_inputs.items()}

    def code(self) -> Code:
        graph = self._graph
        ending = [Statement(""), Statement(f"return {self._results()}", 2)]
        body = self._statements([node for node in graph.nodes if not self._is_outside(node)], 2)
        used = [value for node in graph.nodes for value in node.outputs if self._uses[value]]
        crossing = [*graph.needed_inputs.values(), *(value for value in used if value.node in self._host)]
        inputs = {self._name(value): value for value in crossing if self._uses[value]}
        members = {self._name(value): value for value in used if _is_member(value)}
        heading = Statement(f"def forward(self, {', '.join(inputs)}):", 1)
        text, line_nodes = render(members, [heading, *body, *ending])
        return Code(text, inputs, members, self._lowered, line_nodes, self._gaps)

    def _is_outside(self, node: Node) -> bool:
        return node in self._host or node.op == "Placeholder"

    def _results(self) -> str:
        """A saved graph loses a result that is an input, another result or a plain sum, but not a copy."""
        results, copies = [], Counter[Value]()
        for value in self._graph.outputs.values():
            copies[value] += 1
            results.append("paddle.assign(" * copies[value] + self._refer(value) + ")" * copies[value])
        return f"({', '.join(results)}{',' * (len(results) == 1)})"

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
        self._uses[value] += 1
        return f"self.{self._name(value)}" if _is_member(value) else self._name(value)

    def _operand(self, value: Value) -> Operand:
        source = value
        while not self._is_outside(source.node) and keeps_ids(source.node):
            source = source.node.inputs[0]
        is_checked = self._is_outside(source.node) and id_limit(self._graph, source) is not None
        return Operand(value, self._refer, in_range=is_checked)

    def _statements(self, nodes: Sequence[Node], depth: int) -> list[Statement]:
        backwards: list[Statement] = []
        for node in reversed(nodes):
            if node.op in (*STORED_OPS, "Argument") or not any(self._uses[value] for value in node.outputs):
                continue
            definitions, expression = self._control(node, depth) if node.blocks else ([], self._lower(node))
            if not (node.op in _MINOR_OPS and self._merge(node.output, expression, backwards, depth)):
                backwards.append(Statement(f"{self._targets(node)} = {expression}", depth, node))
            backwards += reversed(definitions)
        return backwards[::-1]

    def _lower(self, node: Node) -> str:
        # Otherwise the cut has found the node stranded, and says why.
        if node.op in LOWERINGS and all(value.dtype != "string" for value in node.inputs):
            try:
                self._lowered.append(node)
                return LOWERINGS[node.op](node, *map(self._operand, node.inputs))
            except UnsupportedError as error:
                self._gaps.append((node, str(error)))
        self._uses.update(node.inputs)  # so that the gaps behind it are found too
        return "None"

    def _targets(self, node: Node) -> str:
        names = [self._name(value) if self._uses[value] else "_" for value in node.outputs]
        return listed(names) if len(names) > 1 or node.op in _GIVE_SEQUENCES else names[0]

    def _merge(self, value: Value, expression: str, later: list[Statement], depth: int) -> bool:
        """Put the expression in the place of its name, if that occurs once, in a short statement here."""
        if self._uses[value] > 1:
            return False
        name = re.compile(rf'(?<![\w."]){self._name(value)}(?![\w"=(])')
        readers = {reader for reader, _ in self._graph.readers[value]}
        for statement in later:
            is_short = len(statement.text) + len(expression) <= _LONGEST_MERGED
            is_here = statement.node in readers and statement.depth == depth
            if is_here and is_short and len(name.findall(statement.text)) == 1:
                statement.text = name.sub(lambda _: expression, statement.text)
                return True
        return False

    def _control(self, node: Node, depth: int) -> tuple[list[Statement], str]:
        """The functions for the blocks of a branch or loop, and the call that runs them."""
        names = {role: self._locals.new(f"{self._shortener.short(node.name)}/{role}") for role in node.blocks}
        definitions = [
            statement
            for role, block in node.blocks.items()
            for statement in self._function(names[role], role, block, depth)
        ]
        functions = ", ".join(names.values())
        if node.op == "If":
            call = f"paddle.static.nn.cond({self._refer(node.inputs[0])}, {functions})"
        else:
            call = f"while_loop({functions}, {listed(map(self._refer, node.inputs[: len(node.outputs)]))})"
        return [*definitions, Statement("")], call

    def _function(self, name: str, role: str, block: Subgraph, depth: int) -> list[Statement]:
        parameters = ", ".join(map(self._name, block.arguments)) if role in ("cond", "body") else ""
        results = list(map(self._refer, block.results))
        return [
            Statement(""),
            Statement(f"def {name}({parameters}):", depth),
            *self._statements(block.nodes, depth + 1),
            Statement(f"return {listed(results) if role == 'body' else results[0]}", depth + 1),
        ]


def _is_member(value: Value) -> bool:
    """Weights, and constants that are not written as one number. A saved graph has no NaN, and 53 bits."""
    if (constant := value.constant) is None:
        return value.op == "Weight"
    if value.dtype == "string" or constant.ndim > 0:
        return True
    return math.isnan(constant) or (value.is_integer and abs(int(constant)) > 2**53)
