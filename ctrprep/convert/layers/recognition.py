"""The order in which the patterns are looked for."""

from ctrprep.convert.graph import Graph
from ctrprep.convert.layers import attention, columns, dense, lookups, stacks, sums
from ctrprep.convert.layers.rewriting import rewritten

_FINDERS = (
    dense.find_dense,
    attention.find_attention,
    sums.find_sum,
    lookups.find_lookup,
    columns.find_columns,
    stacks.find_stack,
)


def with_sublayers(graph: Graph) -> Graph:
    for find in _FINDERS:
        graph = rewritten(graph, find)
    return graph
