"""Ops that leave the graph: those that only pass values on, and older spellings of other ops."""

from collections.abc import Mapping, Sequence
from typing import Any

from ctrprep.convert.graph import Value
from ctrprep.convert.passes.builder import Builder, expands

Attrs = Mapping[str, Any]


@expands("Identity", "IdentityN", "RefIdentity", "Snapshot", "StopGradient", "PreventGradient")
def _pass_all(builder: Builder, attrs: Attrs, *inputs: Value) -> Sequence[Value]:
    return inputs


@expands("CheckNumerics", "EnsureShape", "PlaceholderWithDefault", "Print", "ReadVariableOp")
def _pass_first(builder: Builder, attrs: Attrs, value: Value, *others: Value) -> Value:
    """A variable's handle already stands for its value."""
    return value


@expands("Gather", "ResourceGather")
def _gather(builder: Builder, attrs: Attrs, table: Value, ids: Value) -> Value:
    batch_dims = attrs.get("batch_dims", 0)
    return builder.add("GatherV2", table, ids, builder.constant(batch_dims), batch_dims=batch_dims)


@expands("ResourceGatherNd")
def _gather_nd(builder: Builder, attrs: Attrs, table: Value, indices: Value) -> Value:
    return builder.add("GatherNd", table, indices)


@expands("VariableShape", "ShapeN")
def _shapes(builder: Builder, attrs: Attrs, *inputs: Value) -> list[Value]:
    return [builder.add("Shape", value, out_type=attrs["out_type"]) for value in inputs]


@expands("Size")
def _size(builder: Builder, attrs: Attrs, value: Value) -> Value:
    return builder.add("Prod", builder.add("Shape", value, out_type=attrs["out_type"]), builder.constant(0))


@expands("Rank")
def _rank(builder: Builder, attrs: Attrs, value: Value) -> Value:
    return builder.constant(value.rank)


@expands("Concat")
def _concat(builder: Builder, attrs: Attrs, axis: Value, *parts: Value) -> Value:
    return builder.add("ConcatV2", *parts, axis)
