"""The TensorFlow ops that a prelude can run, by family. Importing this package registers them all."""

from ctrprep.model.host.registry import HOST_OPS, run_op

__all__ = ["HOST_OPS", "run_op"]
