"""Whether a graph is heavy enough for oneDNN, which speeds up products but slows down every other op."""

import math

from ctrprep.convert.graph import Graph, with_blocks

_PRODUCTS = ("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "Einsum", "MatMul")
_BREAK_EVEN_WEIGHTS = 30_000


def gains_from_onednn(graph: Graph) -> bool:
    nodes = list(with_blocks(graph.nodes))
    factors = [value for node in nodes if node.op in _PRODUCTS for value in node.inputs]
    weights = sum(math.prod(size or 0 for size in value.shape or ()) for value in factors)
    return weights >= _BREAK_EVEN_WEIGHTS or any("Conv" in node.op for node in nodes)
