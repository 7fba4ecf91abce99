"""TensorLists and TensorArrays as ordinary tensors, whose first axis counts the elements.

A list is made before the size of its elements is known, so it starts as zeros with 1 for each open dimension,
and writing an element broadcasts it. A TensorArray's contents travel in its `flow`; the handle is not used.
"""

from collections.abc import Sequence

from ctrprep.convert.graph import Shape, Value
from ctrprep.convert.passes.builder import Builder, expands
from ctrprep.convert.passes.expansions import Attrs
from ctrprep.convert.passes.shapes import dimension, elements, pack


def is_blank_list(value: Value) -> bool:
    return bool(value.node.attrs.get("blank_list"))


def blank_like(builder: Builder, blank: Value, element_shape: Shape) -> Value:
    """The same blank list, now that more is known of its elements."""
    builder.name = blank.node.name
    return _blank(builder, _first(builder, blank.node.inputs[0]), element_shape, blank.dtype)


def _first(builder: Builder, vector: Value) -> Value:
    return builder.add("GatherV2", vector, builder.constant(0), builder.constant(0))


def _blank(builder: Builder, length: Value, element_shape: Sequence[int | None] | None, dtype: str) -> Value:
    sizes = [builder.constant(1 if size is None or size < 0 else size) for size in element_shape or ()]
    zero = builder.constant(b"" if dtype == "string" else 0, dtype)
    return builder.shared("Fill", pack(builder, [length, *sizes]), zero, blank_list=True)


def _known_sizes(builder: Builder, shape: Value) -> list[int | None]:
    return [None if item.constant is None else int(item.constant) for item in elements(builder, shape) or ()]


def _fitted(builder: Builder, items: Value, rows: Value, length: Value | None = None) -> Value:
    """The list broadcast to take elements like those in `rows`, and lengthened to at least `length`."""
    for _ in range(items.rank, rows.rank):
        items = builder.add("ExpandDims", items, builder.constant(-1))
    sizes = [dimension(builder, rows, axis) for axis in range(1, rows.rank)]
    own_length = dimension(builder, items, 0)
    items = builder.add("BroadcastTo", items, pack(builder, [own_length, *sizes]))
    if length is None:
        return items
    missing = builder.add("Maximum", builder.add("Sub", length, own_length), builder.constant(0))
    more = _fitted(builder, _blank(builder, missing, None, items.dtype), rows)
    return builder.add("ConcatV2", items, more, builder.constant(0))


def _as_row(builder: Builder, value: Value) -> Value:
    return builder.add("ExpandDims", value, builder.constant(0))


def _scatter(builder: Builder, items: Value, indices: Value, rows: Value, *, grows: bool) -> Value:
    last = builder.add("Max", indices, builder.constant(0)) if grows else None
    items = _fitted(builder, items, rows, last and builder.add("AddV2", last, builder.constant(1)))
    return builder.add(
        "TensorScatterUpdate", items, builder.add("ExpandDims", indices, builder.constant(1)), rows
    )


def _is_every_index(indices: Value, length: Value) -> bool:
    """Whether `indices` is range(length), as in TensorArray's `stack` and `unstack`."""
    if indices.constant is not None and length.constant is not None:
        return bool(indices.constant.tolist() == list(range(length.constant)))
    if indices.op != "Range":
        return False
    start, limit, step = indices.node.inputs
    return start.equals(0) and step.equals(1) and limit is length


@expands("TensorListReserve")
def _reserve(builder: Builder, attrs: Attrs, element_shape: Value, length: Value) -> Value:
    return _blank(builder, length, _known_sizes(builder, element_shape), attrs["element_dtype"])


@expands("EmptyTensorList")
def _empty(builder: Builder, attrs: Attrs, element_shape: Value, most: Value) -> Value:
    return _blank(builder, builder.constant(0), _known_sizes(builder, element_shape), attrs["element_dtype"])


@expands("TensorListFromTensor", "TensorListStack")
def _same_tensor(builder: Builder, attrs: Attrs, items: Value, element_shape: Value) -> Value:
    return items


@expands("TensorListGetItem", "TensorListGather")
def _get(builder: Builder, attrs: Attrs, items: Value, indices: Value, *unused: Value) -> Value:
    return builder.add("GatherV2", items, indices, builder.constant(0))


@expands("TensorListSetItem")
def _set(builder: Builder, attrs: Attrs, items: Value, index: Value, item: Value) -> Value:
    grows = attrs.get("resize_if_index_out_of_bounds", False)
    return _scatter(builder, items, _as_row(builder, index), _as_row(builder, item), grows=grows)


@expands("TensorListPushBack")
def _push(builder: Builder, attrs: Attrs, items: Value, item: Value) -> Value:
    row = _as_row(builder, item)
    return builder.add("ConcatV2", _fitted(builder, items, row), row, builder.constant(0))


@expands("TensorListLength")
def _length(builder: Builder, attrs: Attrs, items: Value) -> Value:
    return dimension(builder, items, 0)


@expands("TensorArrayV3")
def _array(builder: Builder, attrs: Attrs, size: Value) -> list[Value]:
    # The handle only says whether the array may grow.
    return [
        builder.constant(attrs["dynamic_size"], "bool"),
        _blank(builder, size, attrs["element_shape"], attrs["dtype"]),
    ]


@expands("TensorArrayReadV3", "TensorArrayGatherV3")
def _read(builder: Builder, attrs: Attrs, handle: Value, indices: Value, items: Value) -> Value:
    if indices.rank and _is_every_index(indices, dimension(builder, items, 0)):
        return items
    return _get(builder, attrs, items, indices)


@expands("TensorArrayWriteV3")
def _write(builder: Builder, attrs: Attrs, handle: Value, index: Value, item: Value, items: Value) -> Value:
    return _scatter(
        builder, items, _as_row(builder, index), _as_row(builder, item), grows=bool(handle.constant)
    )


@expands("TensorArrayScatterV3")
def _write_many(
    builder: Builder, attrs: Attrs, handle: Value, indices: Value, rows: Value, items: Value
) -> Value:
    length = dimension(builder, rows, 0)
    if (
        is_blank_list(items)
        and _first(builder, items.node.inputs[0]) is length
        and _is_every_index(indices, length)
    ):
        return rows
    return _scatter(builder, items, indices, rows, grows=bool(handle.constant))


@expands("TensorArraySizeV3")
def _size(builder: Builder, attrs: Attrs, handle: Value, items: Value) -> Value:
    return dimension(builder, items, 0)
