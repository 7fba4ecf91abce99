"""From a source to the code that will be written, or to one error that lists all that stands in the way."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ctrprep.convert.graph import Graph
from ctrprep.convert.layers.logits import with_logits
from ctrprep.convert.layers.recognition import with_sublayers
from ctrprep.convert.lowering.registry import LOWERINGS
from ctrprep.convert.passes.builder import EXPANSIONS
from ctrprep.convert.passes.cut import host_nodes, stranded_nodes, why_unknown
from ctrprep.convert.passes.parameters import mark_parameters
from ctrprep.convert.passes.translate import STRUCTURAL_OPS, translate
from ctrprep.convert.sources.export import Export
from ctrprep.convert.sources.reference import Reference
from ctrprep.convert.sources.safety import forbidden_nodes
from ctrprep.convert.writing.code import Code, write_code
from ctrprep.errors import ModelError, UsageError
from ctrprep.model.host import HOST_OPS

_NAMES_SHOWN = 5


@dataclass(frozen=True)
class Plan:
    graph: Graph  # in TensorFlow's ops alone; that of the code has sublayers
    code: Code
    notices: tuple[str, ...]


def make_plan(export: Export, reference: Reference) -> Plan:
    if forbidden := list(forbidden_nodes(export)):
        raise _refusal(forbidden + _unknown_nodes(export, {node.op for node, _ in forbidden}))
    whole = translate(export, reference)
    outputs = {name: value for name, value in whole.outputs.items() if value.dtype != "string"}
    left_out = [name for name in whole.outputs if name not in outputs]
    graph = Graph(whole.inputs, outputs)
    _require_usable_ends(graph)
    mark_parameters(graph)
    notices = [f"String outputs are left out: {', '.join(left_out)}."] if left_out else []
    if unused := [name for name in graph.inputs if name not in graph.needed_inputs]:
        notices.append(f"No output depends on these inputs, so they are not needed: {', '.join(unused)}.")
    _require_no_stranded_nodes(graph)
    return Plan(graph, plan_code(with_sublayers(with_logits(graph))), (*export.notices, *notices))


def _require_no_stranded_nodes(graph: Graph) -> None:
    if stranded := list(stranded_nodes(graph)):
        named, gaps = {node for node, _ in stranded}, write_code(graph, host_nodes(graph)).gaps
        raise _refusal(stranded + [(node, reason) for node, reason in gaps if node not in named])


def plan_code(graph: Graph) -> Code:
    code = write_code(graph, host_nodes(graph))
    if code.gaps:
        raise _refusal(code.gaps)
    if unranked := [value.node for value in code.inputs.values() if value.shape is None]:
        raise _refusal((node, "gives a tensor whose rank the graph leaves open") for node in unranked)
    return code


def _require_usable_ends(graph: Graph) -> None:
    if not graph.outputs:
        raise ModelError("The model has no numeric output.", hint="Choose one with --outputs.")
    if not graph.needed_inputs:
        raise ModelError("No output of the model depends on an input.", hint="Choose others with --outputs.")
    if shapeless := [name for name, value in graph.needed_inputs.items() if value.shape is None]:
        raise UsageError(
            f"The graph gives no shape for {', '.join(map(repr, shapeless))}.",
            hint=f"Give each one, with -1 for an open dimension, as in --shape {shapeless[0]}=-1,13; "
            "or give a --sample.",
        )


def _unknown_nodes(export: Export, listed: set[str]) -> list[tuple[Any, str]]:
    """A graph that must not run is not translated either, so these are found by their op alone."""
    known = {
        *LOWERINGS,
        *HOST_OPS,
        *EXPANSIONS,
        *STRUCTURAL_OPS,
        *export.functions,
        *listed,
        "Assert",
        "NoOp",
    }
    nodes = export.with_bodies(export.reached(export.outputs.values(), control=False).values())
    return [(node, why_unknown(node.op)) for node in nodes if node.op not in known]


def _refusal(gaps: Iterable[tuple[Any, str]]) -> ModelError:
    names: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for node, reason in gaps:
        names[node.op, reason][repr(node.name)] = None
    lines = []
    for (op, reason), nodes in sorted(names.items()):
        more = f" and {len(nodes) - _NAMES_SHOWN} more" if len(nodes) > _NAMES_SHOWN else ""
        lines.append(f"  {op} {reason}: {', '.join(list(nodes)[:_NAMES_SHOWN])}{more}")
    return ModelError(
        "\n".join(["The model has ops that cannot be converted.", *lines]) + ".",
        hint="Export it without them, or convert a part of it with --inputs and --outputs.",
    )
