"""Cases that set single ops beside TensorFlow. The cases of a family are converted together, as one graph."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

_random = np.random.default_rng(0)


@dataclass(frozen=True)
class Input:
    array: np.ndarray
    shape: tuple[int | None, ...]


class Case:
    """`function` gets a placeholder for each input, whose first dimension is open, and returns tensors."""

    def __init__(self, name: str, function: Callable, *inputs, tolerance=1e-5):
        self.name, self.function, self.tolerance = name, function, tolerance
        self.inputs = [each if isinstance(each, Input) else _with_open_batch(each) for each in inputs]


def _with_open_batch(values):
    array = np.asarray(values)
    return Input(array, (None, *array.shape[1:]) if array.ndim else ())


def all_open(array):
    return Input(array, (None,) * array.ndim)


def fixed(array):
    return Input(array, array.shape)


def floats(*shape, low=-2.0, high=2.0):
    return np.asarray(_random.uniform(low, high, shape), np.float32)


def f32(values):
    return np.array(values, np.float32)


def i32(values):
    return np.array(values, np.int32)


def i64(values):
    return np.array(values, np.int64)


def strings(values):
    return np.array(values, object)


def build_graph(cases):
    """A GraphDef with each case in a scope of its name; the feed; and each case's output tensors."""
    feed, outputs = {}, {}
    with tf.Graph().as_default() as graph:
        for case in cases:
            assert case.name not in outputs, f"two cases are named {case.name}"
            with tf.compat.v1.name_scope(case.name):
                placeholders = [
                    tf.compat.v1.placeholder(_dtype(each.array), each.shape) for each in case.inputs
                ]
                feed |= {x.op.name: each.array for x, each in zip(placeholders, case.inputs, strict=True)}
                outputs[case.name] = [tensor.name for tensor in tf.nest.flatten(case.function(*placeholders))]
        tf.compat.v1.global_variables_initializer()
    return graph.as_graph_def(), feed, outputs


def _dtype(array):
    return tf.string if array.dtype == object else array.dtype
