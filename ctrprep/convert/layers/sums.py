"""Sums over a row's vectors: the pairs of a factorisation machine, and a gate's mixture of experts."""

from ctrprep.convert.graph import LAYER, Role, Sublayer, Value
from ctrprep.convert.layers.rewriting import Rewrite, either_way, unshaped


def find_sum(rewrite: Rewrite, value: Value) -> Value | None:
    builder = rewrite.builder
    if value.op == "Sub":
        total, squares = (
            find(each) for find, each in zip((_squared, _summed), value.node.inputs, strict=True)
        )
        vectors = total and _summed(total)
        if (
            vectors
            and squares
            and _squared(squares) is vectors
            and value.node.inputs[0].shape == value.node.inputs[1].shape
        ):
            return _layer(rewrite, "PairwiseProducts", [vectors], value)
    product = _summed(value)
    for vectors, weights in either_way(product, "Mul") if product else ():
        if product and vectors.shape == product.shape and weights.shape == (None, vectors.dims[1], 1):
            gates = builder.add("Reshape", unshaped(weights), builder.constant([-1, vectors.dims[1]]))
            return _layer(rewrite, "WeightedSum", [vectors, gates], value)
    return None


def _layer(rewrite: Rewrite, kind: str, inputs: list[Value], value: Value) -> Value:
    builder, (vectors, *others) = rewrite.builder, inputs
    _, count, width = vectors.dims
    flat = builder.once(("flat", vectors), lambda: _side_by_side(rewrite, vectors))
    sublayer = Sublayer(kind, kind, (count, width), roles=(Role(),) * len(inputs))
    result = builder.own(LAYER, [("float32", (None, width))], [flat, *others], sublayer=sublayer).output
    return builder.add("Reshape", result, builder.constant([-1, *value.dims[1:]]))


def _side_by_side(rewrite: Rewrite, vectors: Value) -> Value:
    builder, node = rewrite.builder, vectors.node
    if node.op == "Pack" and node.attrs["axis"] == 1 and node.inputs[1:]:
        return builder.add("ConcatV2", *node.inputs, builder.constant(1))
    return builder.add(
        "Reshape", vectors, builder.constant([-1, (vectors.dims[1] or 0) * (vectors.dims[2] or 0)])
    )


def _squared(value: Value) -> Value | None:
    is_square = value.op == "Square" or (value.op == "Mul" and len(set(value.node.inputs)) == 1)
    return value.node.inputs[0] if is_square else None


def _summed(value: Value) -> Value | None:
    """The `[rows, count, width]` tensor of which this is the sum over each row's vectors."""
    if value.op != "Sum" or value.dtype != "float32":
        return None
    x, axes = value.node.inputs
    is_vectors = x.shape is not None and x.rank == 3 and x.dims[0] is None and all(x.dims[1:])
    return (
        x
        if is_vectors and axes.constant is not None and axes.constant.ravel().tolist() in ([1], [-2])
        else None
    )
