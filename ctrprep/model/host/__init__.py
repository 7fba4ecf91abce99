"""The TensorFlow ops that a prelude can run, by family. Importing this package registers them all."""

from ctrprep.model.host import (  # noqa: F401
    control,
    decode_csv,
    elementwise,
    hashing,
    indexing,
    parse_example,
    ragged,
    reductions,
    rewriting,
    shapes,
    sparse,
    strings,
    tokens,
)
from ctrprep.model.host.registry import HOST_OPS, run_op

__all__ = ["HOST_OPS", "run_op"]
