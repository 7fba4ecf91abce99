"""The one form that every kind of source is read into, and ways through its GraphDef."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ctrprep.errors import ModelError

VOCABULARY_READERS = ("InitializeTableFromTextFile", "InitializeTableFromTextFileV2")
TABLE_INITIALISERS = (*VOCABULARY_READERS, "InitializeTableV2", "LookupTableImportV2")
TABLES = ("HashTableV2", "MutableHashTableV2")
VARIABLES = ("VarHandleOp", "Variable", "VariableV2")


@dataclass(frozen=True)
class Checkpoint:
    restore_op: str
    path_tensor: str
    prefix: Path


@dataclass(frozen=True)
class Variable:
    name: str
    trainable: bool


@dataclass(frozen=True)
class Export:
    graph_def: Any
    vocabulary_folder: Path
    inputs: Mapping[str, str] = field(default_factory=dict)  # name -> tensor
    outputs: Mapping[str, str] = field(default_factory=dict)
    signature: str | None = None
    checkpoint: Checkpoint | None = None
    initialisers: tuple[str, ...] = ()  # the ops that fill the tables
    variables: Mapping[str, Variable] = field(default_factory=dict)  # by node, where the source tells
    notices: tuple[str, ...] = ()

    @cached_property
    def nodes(self) -> dict[str, Any]:
        return {node.name: node for node in self.graph_def.node}

    @cached_property
    def functions(self) -> dict[str, Any]:
        return {function.signature.name: function for function in self.graph_def.library.function}

    def reached(self, roots: Iterable[str], *, control: bool = True) -> dict[str, Any]:
        """The top-level nodes that the named nodes or tensors need, with or without control edges."""
        found: dict[str, Any] = {}
        pending = list(roots)
        while pending:
            if (name := node_name(pending.pop())) not in found:
                if name not in self.nodes:
                    raise ModelError(f"The graph is damaged: it refers to {name!r}, which it does not hold.")
                found[name] = self.nodes[name]
                pending += [edge for edge in found[name].input if control or not edge.startswith("^")]
        return found

    def called(self, nodes: Iterable[Any]) -> dict[str, Any]:
        """The functions that the nodes call, at any depth."""
        found: dict[str, Any] = {}
        pending = list(nodes)
        while pending:
            for name in _function_names(pending.pop()):
                if name in self.functions and name not in found:
                    found[name] = self.functions[name]
                    pending += found[name].node_def
        return found

    def with_bodies(self, nodes: Iterable[Any]) -> list[Any]:
        """The nodes, and those of every function that they call."""
        nodes = list(nodes)
        return nodes + [node for function in self.called(nodes).values() for node in function.node_def]


def node_name(edge: str) -> str:
    """The node in `node`, `node:1` or `^node`."""
    return edge.removeprefix("^").partition(":")[0]


def output_index(tensor: str) -> int:
    return int(tensor.partition(":")[2] or 0)


def data_inputs(node: Any) -> list[str]:
    return [edge for edge in node.input if not edge.startswith("^")]


def _function_names(node: Any) -> Iterator[str]:
    yield node.op
    for key in node.attr:
        attr = node.attr[key]
        if (kind := attr.WhichOneof("value")) == "func":
            yield attr.func.name
        elif kind == "list":
            yield from (function.name for function in attr.list.func)
