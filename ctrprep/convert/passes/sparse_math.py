"""Arithmetic on sparse tensors, said in gathers and scatters."""

from collections.abc import Iterable

from ctrprep.convert.graph import UnsupportedError, Value
from ctrprep.convert.passes.builder import Builder, expands
from ctrprep.convert.passes.expansions import Attrs
from ctrprep.convert.passes.fusions import gather_rows


def _picked(builder: Builder, x: Value, place: int, axis: int) -> Value:
    return builder.add("GatherV2", x, builder.constant(place), builder.constant(axis))


def _columns(builder: Builder, indices: Value, axes: Iterable[int]) -> Value:
    return builder.add("Pack", *(_picked(builder, indices, axis, 1) for axis in axes), axis=1)


def _rank(indices: Value, shape: Value) -> int:
    if not (rank := shape.dims[0] or indices.dims[1]):
        raise UnsupportedError("needs the rank of its sparse tensor, which the graph leaves open")
    return rank


@expands("SparseTensorDenseMatMul")
def _product(
    builder: Builder, attrs: Attrs, indices: Value, values: Value, shape: Value, dense: Value
) -> Value:
    outer = int(attrs["adjoint_a"])
    table = builder.add("Transpose", dense, builder.constant([1, 0])) if attrs["adjoint_b"] else dense
    vectors = gather_rows(builder, table, _picked(builder, indices, 1 - outer, 1))
    terms = builder.add("Mul", vectors, builder.add("ExpandDims", values, builder.constant(1)))
    rows, count = _picked(builder, indices, outer, 1), _picked(builder, shape, outer, 0)
    return builder.add("UnsortedSegmentSum", terms, rows, count)


@expands("SparseDenseCwiseMul")
def _times_dense(
    builder: Builder, attrs: Attrs, indices: Value, values: Value, shape: Value, dense: Value
) -> Value:
    if dense.rank:
        rank = _rank(indices, shape)
        places = _columns(builder, indices, range(rank - dense.rank, rank))
        # An axis of one element is broadcast.
        spans = builder.add("Greater", builder.add("Shape", dense), builder.constant(1))
        dense = builder.add(
            "GatherNd", dense, builder.add("Mul", places, builder.add("Cast", spans, DstT="int64"))
        )
    return builder.add("Mul", values, dense)


@expands("SparseReduceSum")
def _sum(builder: Builder, attrs: Attrs, indices: Value, values: Value, shape: Value, axes: Value) -> Value:
    if axes.constant is None:
        raise UnsupportedError(f"needs {axes.node.name!r} to be a constant")
    rank = _rank(indices, shape)
    summed = sorted({axis % rank for axis in axes.constant.ravel().tolist()})
    if kept := [axis for axis in range(rank) if axis not in summed]:
        sizes = builder.add("Pack", *(_picked(builder, shape, axis, 0) for axis in kept))
        total = builder.add("ScatterNd", _columns(builder, indices, kept), values, sizes)
    else:
        total = builder.add("Sum", values, builder.constant(0))
    for axis in summed if attrs["keep_dims"] else ():
        total = builder.add("ExpandDims", total, builder.constant(axis))
    return total
