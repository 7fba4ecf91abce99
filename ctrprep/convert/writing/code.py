"""Generates the Layer: a statement for each node whose value is used, under the names of its scopes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ctrprep.convert.graph import (
    LAYER,
    STORED_OPS,
    Graph,
    Node,
    Subgraph,
    Sublayer,
    UnsupportedError,
    Value,
    in_order,
    with_blocks,
)
from ctrprep.convert.lowering.registry import HELPERS, LOWERINGS, Operand, listed, scalar
from ctrprep.convert.passes.parameters import id_limit, keeps_ids
from ctrprep.convert.writing.members import Members, is_member
from ctrprep.convert.writing.names import Names, Shortener
from ctrprep.convert.writing.template import GLOBAL_NAMES, Statement, render

# These give a sequence even when they have one output.
_GIVE_SEQUENCES = ("DynamicPartition", "Split", "SplitV", "Unpack", "While")
# These read better inside the one statement that uses them. Each is lowered to a call, so needs no brackets.
_MINOR_OPS = ("Cast", "ExpandDims", "MatMul", "Pack", "Shape", "Square", "Transpose", "ZerosLike")
_LONGEST_MERGED = 160  # characters


@dataclass(frozen=True)
class Code:
    graph: Graph  # that it was written from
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
        self._locals = Names([*HELPERS, *GLOBAL_NAMES, "outputs", "part", "self", "with_logits"])
        self._members = Members()
        self._shortener = Shortener(node.name for node in with_blocks(graph.nodes))
        self._names: dict[Value, str] = {}
        crossing = {
            value: None for node in graph.nodes if not self._is_outside(node) for value in node.inputs
        }
        for value in [*graph.needed_inputs.values(), *crossing]:
            if value in crossing and self._is_outside(value.node):
                self._name(value)

    def code(self) -> Code:
        graph = self._graph
        ending = [Statement(""), *(Statement(line, 2) for line in self._returns())]
        body = self._statements([node for node in graph.nodes if not self._is_outside(node)], 2)
        used = [value for node in graph.nodes for value in node.outputs if self._uses[value]]
        crossing = [*graph.needed_inputs.values(), *(value for value in used if value.node in self._host)]
        inputs = {self._name(value): value for value in crossing if self._uses[value]}
        layers = [node for node in reversed(self._lowered) if node.op == LAYER]
        declarations, members = self._members.declared(list(filter(is_member, used)), layers)
        parameters = ["self", *inputs, *(["with_logits=False"] if graph.logits else [])]
        heading = Statement(f"def forward({', '.join(parameters)}):", 1)
        text, line_nodes = render(declarations, [heading, *body, *ending])
        return Code(graph, text, inputs, members, self._lowered, line_nodes, self._gaps)

    def _is_outside(self, node: Node) -> bool:
        return node in self._host or node.op == "Placeholder"

    def _returns(self) -> list[str]:
        """A saved graph loses a result that is an input, another result or a plain sum, but not a copy."""
        results, copies = [], Counter[Value]()
        for value in self._graph.outputs.values():
            copies[value] += 1
            results.append("paddle.assign(" * copies[value] + self._refer(value) + ")" * copies[value])
        outputs = f"({', '.join(results)}{',' * (len(results) == 1)})"
        if not self._graph.logits:
            return [f"return {outputs}"]
        logits = ", ".join(map(self._refer, self._graph.logits.values()))
        return [f"outputs = {outputs}", f"return (*outputs, {logits}) if with_logits else outputs"]

    def _name(self, value: Value) -> str:
        if is_member(value):
            readers = self._graph.readers[value]
            return self._members.name_of_value(
                value, self._shortener.short(readers[0][0].name) if readers else ""
            )
        if value not in self._names:
            outer = self._outer_name(value) if self._is_outside(value.node) else ""
            short = (
                self._layer_name(value.node) if value.op == LAYER else self._shortener.short(value.node.name)
            )
            self._names[value] = self._locals.same(outer) if outer else self._locals.new(short)
        return self._names[value]

    def _outer_name(self, value: Value) -> str:
        """The model's inputs that a parameter of `forward` is made of, and what it is of them."""
        behind = set(in_order([value]))
        sources = [name for name, each in self._graph.needed_inputs.items() if each.node in behind]
        if value.op == "Placeholder" or not 0 < len(sources) < 3:
            return sources[0] if len(sources) == 1 else ""
        readers = self._graph.readers[value]
        roles = [node.attrs["sublayer"].roles[at].name for node, at in readers if node.op == LAYER]
        kind = "mask" if value.dtype == "bool" else "size" if value.shape == () else ""
        role = next(filter(None, roles), kind)
        return "_x_".join(sources) + ("" if role in ("", "ids") else f"_{role}")

    def _layer_name(self, node: Node) -> str:
        is_columns = node.attrs["sublayer"].kind == "Columns"
        inputs = [self._outer_name(value) or "column" for value in node.inputs] if is_columns else []
        return self._members.name_of_layer(node, self._shortener.short(node.name), inputs)

    def _call(self, node: Node) -> str:
        sublayer: Sublayer = node.attrs["sublayer"]
        arguments = []
        for operand, role in zip(map(self._operand, node.inputs), sublayer.roles, strict=True):
            is_safe = operand.in_range or role.may_be_missing or not role.id_limit
            arguments.append(str(operand) if is_safe else f"checked({operand})")
        takers = sublayer.children if sublayer.kind == "Columns" else [sublayer]
        if sublayer.children or sublayer.kind == "Interactions":
            groups = [[arguments.pop(0) for _ in taker.roles] for taker in takers]
            arguments = [f"({', '.join(group)})" if group[1:] else group[0] for group in groups]
        return f"self.{self._layer_name(node)}({', '.join(arguments)})"

    def _refer(self, value: Value) -> str:
        if value.op == "Identity" and value.node not in self._host:
            return self._refer(value.node.inputs[0])
        if value.constant is not None and not is_member(value):
            return scalar(value.constant.item(), value.dtype)
        self._uses[value] += 1
        return f"self.{self._name(value)}" if is_member(value) else self._name(value)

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
        if node.op == LAYER:
            self._lowered.append(node)
            return self._call(node)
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
