"""Ops that take a part of a tensor, or cut it into parts."""

from ctrprep.convert.graph import Node
from ctrprep.convert.lowering.registry import Operand, listed, lowers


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
    return _indexed(x, parts)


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


def _indexed(x: Operand, parts: list[str]) -> str:
    while parts and parts[-1] == ":":
        parts.pop()
    return f"{x}[{', '.join(parts)}]" if parts else str(x)


@lowers("Split")
def _split(node: Node, axis: Operand, x: Operand) -> str:
    return f"paddle.split({x}, {len(node.outputs)}, {axis.axes(x.rank)[0]})"


@lowers("SplitV")
def _split_sizes(node: Node, x: Operand, sizes: Operand, axis: Operand) -> str:
    return f"paddle.split({x}, {listed(sizes.elements)}, {axis.axes(x.rank)[0]})"


@lowers("Unpack")
def _unpack(node: Node, x: Operand) -> str:
    place = ":, " * (node.attrs["axis"] % x.rank)
    return f"[{x}[{place}part] for part in range({len(node.outputs)})]"
