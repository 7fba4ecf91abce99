"""Layers that feed only each other, as one `nn.Sequential`."""

from ctrprep.convert.graph import Sublayer, Value
from ctrprep.convert.layers.rewriting import Rewrite

_ACTIVATIONS = {"Relu": "nn.ReLU", "Tanh": "nn.Tanh"}
_STACKED = ("FixedBatchNorm", "Interactions", "nn.Linear")


def find_stack(rewrite: Rewrite, value: Value) -> Value | None:
    members: list[tuple[Sublayer, Value]] = []
    link = value
    while (sublayer := _member(link)) and (link is value or rewrite.is_read_once(link)):
        members.insert(0, (sublayer, link))
        if sublayer.kind == "Interactions":
            break
        link = link.node.inputs[0]
    while members and members[0][0].kind not in _STACKED:
        del members[0]
    if len(members) < 2:
        return None
    children = tuple(sublayer for sublayer, _ in members)
    stack = Sublayer("nn.Sequential", "", children=children, roles=children[0].roles)
    return rewrite.layer(stack, members[0][1].node.inputs, value)


def _member(value: Value) -> Sublayer | None:
    if value.op in _ACTIVATIONS:
        return Sublayer(_ACTIVATIONS[value.op], "")
    sublayer: Sublayer | None = value.node.attrs.get("sublayer")
    return sublayer if sublayer and sublayer.kind in _STACKED else None
