"""Ops that take a part of a tensor, or cut it into parts."""

from itertools import pairwise

from ctrprep.convert.graph import Node
from ctrprep.convert.lowering.registry import Operand, listed, lowers

_END = 2**31 - 1


@lowers("StridedSlice")
def _strided_slice(node: Node, x: Operand, begin: Operand, end: Operand, strides: Operand) -> str:
    def is_set(mask: str, position: int) -> bool:
        return bool(node.attrs[f"{mask}_mask"] >> position & 1)

    parts = []
    for position, (start, stop, step) in enumerate(
        zip(begin.elements, end.elements, strides.constant, strict=True)
    ):
        if is_set("ellipsis", position):
            # Spelt out, because Paddle cannot trace an ellipsis beside an index that is a tensor.
            others = len(strides.constant) - 1 - node.attrs["new_axis_mask"].bit_count()
            parts += [":"] * (x.rank - others)
        elif is_set("new_axis", position):
            parts.append("None")
        elif is_set("shrink_axis", position):
            parts.append(str(start))
        else:
            bounds = f"{'' if is_set('begin', position) else start}:{'' if is_set('end', position) else stop}"
            parts.append(bounds if step == 1 else f"{bounds}:{step}")
    return _indexed(x, parts, is_scalar=node.output.shape == ())


@lowers("Slice")
def _slice(node: Node, x: Operand, begin: Operand, size: Operand) -> str:
    parts = []
    for axis, (start, length) in enumerate(zip(begin.elements, size.elements, strict=True)):
        if length == -1:
            parts.append(f"{start or ''}:")
        elif isinstance(length, int):
            parts.append(f"{start}:{start + length if isinstance(start, int) else f'{start} + {length}'}")
        else:
            # A length of -1 may also turn up at run time.
            whole = f'paddle.shape({x})[{axis}].astype("{size.dtype}")'
            parts.append(f"{start}:paddle.where({length} < 0, {whole}, {start} + {length})")
    return _indexed(x, parts)


def one_index(x: Operand, axis: int, index: int | str) -> str:
    return _indexed(x, [*[":"] * axis, str(index)], is_scalar=x.rank == 1)


def _indexed(x: Operand, parts: list[str], *, is_scalar: bool = False) -> str:
    while parts and parts[-1] == ":":
        parts.pop()
    indexed = f"{x}[{', '.join(parts)}]" if parts else str(x)
    # With oneDNN a single float comes back as a vector.
    return f"{indexed}.reshape([])" if is_scalar and x.value.is_float else indexed


@lowers("Split")
def _split(node: Node, axis: Operand, x: Operand) -> str:
    return f"paddle.split({x}, {len(node.outputs)}, {axis.axes(x.rank)[0]})"


@lowers("SplitV")
def _split_sizes(node: Node, x: Operand, sizes: Operand, axis: Operand) -> str:
    (along,) = axis.axes(x.rank)
    if not sizes.is_constant or -1 not in sizes.constant:
        return f"paddle.split({x}, {listed(sizes.elements)}, {along})"
    # oneDNN misplaces the parts that follow one of size -1, so those are counted from the end.
    known, rest = sizes.constant, sizes.constant.index(-1)
    cuts = [
        sum(known[:part]) if part <= rest else -sum(known[part:]) or _END for part in range(len(known) + 1)
    ]
    return listed(_indexed(x, [*[":"] * along, f"{start}:{stop}"]) for start, stop in pairwise(cuts))


@lowers("Unpack")
def _unpack(node: Node, x: Operand) -> str:
    return f"[{one_index(x, node.attrs['axis'] % x.rank, 'part')} for part in range({len(node.outputs)})]"
