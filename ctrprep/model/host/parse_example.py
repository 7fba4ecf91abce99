"""Ops that parse serialised `tf.train.Example`s."""

import math
from collections.abc import Sequence

import numpy as np

from ctrprep.columns.text import Text
from ctrprep.formats.tfrecord.examples import BYTES, FLOAT, INT64, ExampleParser, Examples
from ctrprep.model.host.ragged import sparse_layout
from ctrprep.model.host.registry import host_op, run_op
from ctrprep.model.values import Array, Strings, Tensor, Value, as_tensor, dtype_name, reshaped, to_numpy

_KINDS = {"string": BYTES, "float32": FLOAT, "int64": INT64}


@host_op("ParseExampleV2")
def parse_example_v2(
    serialized: Strings,
    _names: Strings,
    sparse_keys: Strings,
    dense_keys: Strings,
    ragged_keys: Strings,
    *defaults: Tensor,
    sparse_types: Sequence[str] = (),
    dense_shapes: Sequence[list[int]] = (),
    ragged_value_types: Sequence[str] = (),
    ragged_split_types: Sequence[str] = (),
) -> list[Value]:
    """Gives sparse indices, values and shapes, then dense values, then ragged values and splits."""
    sparse_names, dense_names, ragged_names = map(_names_in, (sparse_keys, dense_keys, ragged_keys))
    examples = ExampleParser({*sparse_names, *dense_names, *ragged_names}).parse(serialized.text)
    if examples.malformed.any():
        raise ValueError("it is not a serialised tf.train.Example")
    sparse = [_ragged(examples, *each) for each in zip(sparse_names, sparse_types, strict=True)]
    ragged = [_ragged(examples, *each) for each in zip(ragged_names, ragged_value_types, strict=True)]
    dense = [_dense(examples, *each) for each in zip(dense_names, dense_shapes, defaults, strict=True)]
    # A single record gives results without the dimension of rows.
    first_axis = 1 - len(serialized.shape)
    layouts = [sparse_layout(splits) for _, splits in sparse]
    return [
        *(indices[:, first_axis:] for indices, _ in layouts),
        *(values for values, _ in sparse),
        *(shape[first_axis:] for _, shape in layouts),
        *(reshaped(values, values.shape[first_axis:]) for values in dense),
        *(values for values, _ in ragged),
        *(
            np.array([] if first_axis else splits, dtype)
            for (_, splits), dtype in zip(ragged, ragged_split_types, strict=True)
        ),
    ]


@host_op("ParseExample")
def parse_example(
    serialized: Strings,
    names: Strings,
    *keys_and_defaults: Tensor,
    sparse_types: Sequence[str] = (),
    dense_shapes: Sequence[list[int]] = (),
) -> list[Value]:
    sparse, count = len(sparse_types), len(sparse_types) + len(dense_shapes)
    keys = [name for key in keys_and_defaults[:count] for name in _names_in(key)]
    groups = [Strings.from_text(Text.from_strings(group)) for group in (keys[:sparse], keys[sparse:], [])]
    return parse_example_v2(
        serialized,
        names,
        *groups,
        *keys_and_defaults[count:],
        sparse_types=sparse_types,
        dense_shapes=dense_shapes,
    )


def _names_in(keys: Tensor) -> list[str]:
    return [key.decode(errors="surrogateescape") for key in to_numpy(keys).flat]


def _ragged(examples: Examples, name: str, dtype: str) -> tuple[Tensor, Array]:
    by_kind = examples.features[name]
    if any(len(found.values) for kind, found in by_kind.items() if kind != _KINDS[dtype]):
        raise ValueError(f"the feature {name!r} does not hold {dtype}")
    found = by_kind[_KINDS[dtype]]
    return as_tensor(found.values), found.lod


def _dense(examples: Examples, name: str, shape: list[int], default: Tensor) -> Tensor:
    """A first dimension of -1 is padded with the default. Otherwise the default stands in for a whole row."""
    values, splits = _ragged(examples, name, dtype_name(default))
    counts = np.diff(splits)
    if shape[:1] == [-1]:
        step = math.prod(shape[1:])
        shape, wrong = [int(counts.max(initial=0)) // step, *shape[1:]], counts % step != 0
    else:
        has_default = 0 not in default.shape
        wrong = (counts != math.prod(shape)) & ~((counts == 0) & has_default)
    if wrong.any():
        raise ValueError(f"the feature {name!r} has {counts[wrong][0]} values, which do not fit its shape")
    dims = np.array([len(counts), math.prod(shape)])
    if values.shape[0] < dims.prod():
        (filled,) = run_op("BroadcastTo", [reshaped(default, (-1,)), dims], {})
        values = as_tensor(run_op("TensorScatterUpdate", [filled, sparse_layout(splits)[0], values], {})[0])
    return reshaped(values, (len(counts), *shape))
