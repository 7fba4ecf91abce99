"""Shorter ways to say what TensorFlow's embedding lookups spell out in many ops."""

import numpy as np

from ctrprep.convert.graph import Node, Value, Weight
from ctrprep.convert.passes.builder import Builder, simplifies
from ctrprep.convert.passes.single_ids import uniform
from ctrprep.convert.passes.shapes import dimension, pack
from ctrprep.model.values import Array


def _is_row_gather(value: Value) -> bool:
    node = value.node
    return node.op == "GatherV2" and node.attrs["batch_dims"] == 0 and bool(node.inputs[2].constant == 0)


def _rows(builder: Builder, x: Value, ids: Value) -> Value:
    return builder.add("GatherV2", x, ids, builder.constant(0))


def _with_repeats(builder: Builder, x: Value, unique: Node) -> Value | None:
    """What `x` would be had it been computed, row by row, from all ids and not from the distinct ones."""
    if x is unique.output:
        return unique.inputs[0]
    if x.shape == ():
        return x if x.constant is not None else None
    if _is_row_gather(x) and (ids := _with_repeats(builder, x.node.inputs[1], unique)):
        return _rows(builder, x.node.inputs[0], ids)
    if x.op not in ("AddV2", "Cast", "FloorDiv", "FloorMod", "Less", "Maximum", "Select", "SelectV2", "Sub"):
        return None
    inputs = [_with_repeats(builder, value, unique) for value in x.node.inputs]
    return None if None in inputs else builder.apply(x.op, list(filter(None, inputs)), x.node.attrs)[0]


@simplifies("GatherV2")
def _skip_unique(builder: Builder, node: Node, x: Value, places: Value, axis: Value) -> Value | None:
    """Looking up distinct ids and then repeating the rows is looking up the ids."""
    if places.op == "Unique" and places.index == 1 and _is_row_gather(node.output):
        return _with_repeats(builder, x, places.node)
    return None


@simplifies("SparseSegmentSum", "SparseSegmentMean")
def _skip_unique_in_pool(
    builder: Builder, node: Node, x: Value, places: Value, segments: Value
) -> Value | None:
    if places.op == "Unique" and places.index == 1 and (rows := _with_repeats(builder, x, places.node)):
        return builder.add(node.op.removeprefix("Sparse"), rows, segments)
    return None


@simplifies("DynamicStitch", "ParallelDynamicStitch")
def _join_partitions(builder: Builder, node: Node, *inputs: Value) -> Value | None:
    """A lookup in a partitioned table is one in its parts laid end to end, as the checkpoint stores them."""
    places, lookups = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    if not all(_is_row_gather(lookup) and lookup.node.inputs[0].op == "Weight" for lookup in lookups):
        return None
    by_place, by_id = places[0].node, lookups[0].node.inputs[1].node
    if (by_place.op, by_id.op) != ("DynamicPartition", "DynamicPartition") or places != by_place.outputs:
        return None
    (positions, part_of), (ids, same_part_of) = by_place.inputs, by_id.inputs
    if part_of is not same_part_of or tuple(lookup.node.inputs[1] for lookup in lookups) != by_id.outputs:
        return None
    if positions.op != "Range" or (positions.node.inputs[0].constant, positions.node.inputs[2].constant) != (
        0,
        1,
    ):
        return None
    parts = [lookup.node.inputs[0] for lookup in lookups]
    starts = builder.constant(np.cumsum([0, *(part.dims[0] for part in parts[:-1])]), ids.dtype)
    return _rows(builder, _joined(builder, parts), builder.add("AddV2", ids, _rows(builder, starts, part_of)))


def _joined(builder: Builder, parts: list[Value]) -> Value:
    weights: list[Weight] = [part.node.attrs["value"] for part in parts]
    first = parts[0]
    shape = (sum(part.dims[0] or 0 for part in parts), *(size or 0 for size in first.dims[1:]))

    def read() -> Array:
        table, start = np.empty(shape, first.dtype), 0
        for weight in weights:
            rows = weight.read()
            table[start : start + len(rows)] = rows
            start += len(rows)
        return table

    def make() -> Value:
        node = builder.own("Weight", [(first.dtype, shape)], value=Weight(read, weights[0].trainable))
        node.name = first.node.name.removesuffix("/part_0")
        return node.output

    return builder.once(("joined", *parts), make)


@simplifies("Select")
def _broadcast_row_mask(builder: Builder, node: Node, mask: Value, x: Value, y: Value) -> Value | None:
    """The safe lookup zeroes its empty rows with a tiled mask and a tensor of zeros. Broadcasting needs neither."""
    if mask.op != "Tile" or x.op != "ZerosLike" or x.node.inputs[0] is not y:
        return None
    column, multiples = mask.node.inputs
    if (
        column.shape is None
        or column.shape[1:] != (1,)
        or multiples.constant is None
        or multiples.constant[0] != 1
    ):
        return None
    if (everywhere := uniform(builder, column)) and not everywhere.constant:
        return y
    if column.op == "Reshape" and column.node.inputs[0].op in ("LogicalNot", "SparseFillEmptyRows"):
        # Such rows hold a finite row of the table, and Paddle multiplies far faster than it selects.
        empty, shape = column.node.inputs
        filled = builder.add("Reshape", builder.add("LogicalNot", empty), shape)
        return builder.add("Mul", y, builder.add("Cast", filled, DstT=y.dtype))
    return builder.add("SelectV2", column, builder.constant(0, y.dtype), y)


@simplifies("RaggedTensorToTensor")
def _pad_row_numbers(
    builder: Builder, node: Node, shape: Value, rows: Value, padding: Value, *partitions: Value
) -> Value | None:
    """Embedded rows are in Paddle, where this op is not. The host pads their numbers, and Paddle gathers."""
    if (
        not rows.is_float
        or rows.shape is None
        or rows.rank < 2
        or padding.shape != ()
        or shape.constant is None
    ):
        return None
    one = builder.constant(1)
    numbers = builder.add("Range", one, builder.add("AddV2", dimension(builder, rows, 0), one), one)
    outer, inner = np.split(shape.constant, [1 - rows.rank]) if shape.rank else (shape.constant, [])
    if any(size not in (-1, known) for size, known in zip(inner, rows.dims[1:], strict=False)):
        return None
    arguments = [builder.constant(outer, shape.dtype), numbers, builder.constant(0), *partitions]
    row_shape = pack(builder, [one, *(dimension(builder, rows, axis) for axis in range(1, rows.rank))])
    table = builder.add("ConcatV2", builder.add("Fill", row_shape, padding), rows, builder.constant(0))
    return _rows(builder, table, builder.apply(node.op, arguments, node.attrs)[0])
