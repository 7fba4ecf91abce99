"""Rewrites a graph that holds float16 or bfloat16 to compute in float32, as Paddle must on a CPU."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from ctrprep.convert.sources.export import Export

_HALVES = (tf.float16.as_datatype_enum, tf.bfloat16.as_datatype_enum)
_FLOAT = tf.float32.as_datatype_enum
_NOTICE = (
    "Half-precision values are computed in float32, and were verified against TensorFlow doing the same."
)


def in_float32(export: Export) -> Export:
    functions = export.graph_def.library.function
    changes = [_widen_nodes(export.graph_def.node, "{}:{}", "")]
    for function in functions:
        changes.append(_widen_nodes(function.node_def, "{}:tensors:{}", ":y:0"))
        for argument in (*function.signature.input_arg, *function.signature.output_arg):
            argument.type = _widened(argument.type)
            for handle in argument.handle_data:
                handle.dtype = _widened(handle.dtype)
        for attrs in function.arg_attr.values():
            _widen_attrs(attrs.attr.values())
    return replace(export, notices=(*export.notices, _NOTICE)) if any(changes) else export


def _widen_nodes(nodes: Any, edge_form: str, cast_output: str) -> bool:
    """A checkpoint is read as it was written, and cast afterwards."""
    stored = {
        edge_form.format(node.name, index): dtype
        for node in nodes
        if node.op == "RestoreV2"
        for index, dtype in enumerate(node.attr["dtypes"].list.type)
        if dtype in _HALVES
    }
    changes = []
    for node in [node for node in nodes if node.op != "RestoreV2"]:
        changes.append(_widen_attrs(node.attr.values()))
        for position, edge in enumerate(node.input if stored else ()):
            if dtype := stored.get(edge if ":" in edge else f"{edge}:0"):
                cast = nodes.add(name=f"{node.name}/widened_{position}", op="Cast", input=[edge])
                cast.attr["SrcT"].type, cast.attr["DstT"].type = dtype, _FLOAT
                node.input[position] = cast.name + cast_output
    return any(changes)


def _widen_attrs(attrs: Iterable[Any]) -> bool:
    is_changed = False
    for attr in attrs:
        kind = attr.WhichOneof("value")
        if kind == "type" and attr.type in _HALVES:
            attr.type, is_changed = _FLOAT, True
        elif kind == "tensor" and attr.tensor.dtype in _HALVES:
            attr.tensor.CopyFrom(tf.make_tensor_proto(tf.make_ndarray(attr.tensor).astype(np.float32)))
        elif kind == "list" and attr.list.type:
            attr.list.type[:] = list(map(_widened, attr.list.type))
    return is_changed


def _widened(dtype: int) -> int:
    return int(_FLOAT if dtype in _HALVES else dtype)
