"""Moves between space, batch and depth, said in simpler ops."""

import math
from collections.abc import Sequence

from ctrprep.convert.graph import UnsupportedError, Value
from ctrprep.convert.passes.builder import Builder, expands
from ctrprep.convert.passes.expansions import Attrs
from ctrprep.convert.passes.shapes import dimension, pack

Size = Value | int


@expands("SpaceToBatchND")
def _space_to_batch(builder: Builder, attrs: Attrs, x: Value, block_shape: Value, paddings: Value) -> Value:
    blocks = _constant_list(block_shape)
    axes = len(blocks)
    unpadded: Sequence[Size] = [0, 0]
    pads = [unpadded, *_pairs(builder, paddings, axes), *[unpadded] * (x.rank - axes - 1)]
    rows = [_vector(builder, pair) for pair in pads]
    x = builder.add("Pad", x, pack(builder, rows))
    batch, *sizes = _sizes(builder, x)
    counts = [_compute(builder, "FloorDiv", size, block) for size, block in zip(sizes, blocks, strict=False)]
    rest = sizes[axes:]
    split = [batch, *(size for pair in zip(counts, blocks, strict=True) for size in pair), *rest]
    order = [*range(2, 2 * axes + 1, 2), 0, *range(1, 2 * axes, 2)]
    return _regroup(
        builder, x, split, order, [_compute(builder, "Mul", batch, math.prod(blocks)), *counts, *rest]
    )


@expands("BatchToSpaceND")
def _batch_to_space(builder: Builder, attrs: Attrs, x: Value, block_shape: Value, crops: Value) -> Value:
    blocks = _constant_list(block_shape)
    axes = len(blocks)
    rows, *sizes = _sizes(builder, x)
    batch = _compute(builder, "FloorDiv", rows, math.prod(blocks))
    spread = [_compute(builder, "Mul", size, block) for size, block in zip(sizes, blocks, strict=False)]
    order = [axes, *(place for axis in range(axes) for place in (axes + 1 + axis, axis))]
    x = _regroup(builder, x, [*blocks, batch, *sizes], order, [batch, *spread, *sizes[axes:]])
    starts, cut_ends = zip(*_pairs(builder, crops, axes), strict=True)
    ends = [_compute(builder, "Sub", size, cut) for size, cut in zip(spread, cut_ends, strict=True)]
    bounds = (_vector(builder, [0, *each]) for each in (starts, ends))
    return builder.add(
        "StridedSlice", x, *bounds, builder.constant([1] * (axes + 1)), begin_mask=1, end_mask=1
    )


@expands("DepthToSpace")
def _depth_to_space(builder: Builder, attrs: Attrs, x: Value) -> Value:
    block = attrs["block_size"]
    x = _relayout(builder, x, attrs["data_format"], b"NHWC")
    batch, height, width, depth = _sizes(builder, x)
    depth = _compute(builder, "FloorDiv", depth, block * block)
    merged = [batch, *(_compute(builder, "Mul", size, block) for size in (height, width)), depth]
    x = _regroup(builder, x, [batch, height, width, block, block, depth], [0, 1, 3, 2, 4], merged)
    return _relayout(builder, x, b"NHWC", attrs["data_format"])


@expands("SpaceToDepth")
def _space_to_depth(builder: Builder, attrs: Attrs, x: Value) -> Value:
    block = attrs["block_size"]
    x = _relayout(builder, x, attrs["data_format"], b"NHWC")
    batch, height, width, depth = _sizes(builder, x)
    height, width = (_compute(builder, "FloorDiv", size, block) for size in (height, width))
    merged = [batch, height, width, _compute(builder, "Mul", depth, block * block)]
    x = _regroup(builder, x, [batch, height, block, width, block, depth], [0, 1, 3, 2, 4], merged)
    return _relayout(builder, x, b"NHWC", attrs["data_format"])


def _regroup(
    builder: Builder, x: Value, split: Sequence[Size], order: list[int], merged: Sequence[Size]
) -> Value:
    """Split the axes, put the first of them in a new order, and merge them again."""
    whole_order = builder.constant([*order, *range(len(order), len(split))])
    return _reshape(builder, builder.add("Transpose", _reshape(builder, x, split), whole_order), merged)


def _relayout(builder: Builder, x: Value, old: bytes, new: bytes) -> Value:
    if len(old) != len(new):
        raise UnsupportedError("has the quantised layout NCHW_VECT_C")
    return builder.add("Transpose", x, builder.constant([old.index(axis) for axis in new]))


def _pairs(builder: Builder, matrix: Value, rows: int) -> list[list[Value]]:
    """The int32 scalars of a matrix with two columns. Those that are constants come out as such."""

    def item(value: Value, index: int) -> Value:
        if value.op == "Pack" and value.node.attrs["axis"] == 0:
            return value.node.inputs[index]
        return builder.add("GatherV2", value, builder.constant(index), builder.constant(0))

    return [
        [builder.add("Cast", item(item(matrix, row), end), DstT="int32") for end in (0, 1)]
        for row in range(rows)
    ]


def _constant_list(vector: Value) -> list[int]:
    if vector.constant is None:
        raise UnsupportedError(f"needs {vector.node.name!r} to be a constant")
    return list(vector.constant.tolist())


def _sizes(builder: Builder, x: Value) -> list[Value]:
    return [dimension(builder, x, axis) for axis in range(x.rank)]


def _scalar(builder: Builder, size: Size) -> Value:
    return builder.constant(size) if isinstance(size, int) else size


def _vector(builder: Builder, sizes: Sequence[Size]) -> Value:
    return pack(builder, [_scalar(builder, size) for size in sizes])


def _compute(builder: Builder, op: str, left: Value, right: Size) -> Value:
    return builder.add(op, left, _scalar(builder, right))


def _reshape(builder: Builder, x: Value, sizes: Sequence[Size]) -> Value:
    return builder.add("Reshape", x, _vector(builder, sizes))
