"""Paddle, imported without its side effects. Import it from here. Only this module uses its private parts."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

__all__ = ["can_write_in_place", "paddle", "sparse_gradients"]

# Nothing is ever compiled with it here.
warnings.filterwarnings("ignore", "No ccache found")

# The MKL that Paddle bundles leaves AVX2 unused on AMD unless told, and products take three times as long.
with suppress(OSError):
    if {"AuthenticAMD", "avx2", "fma"} <= set(Path("/proc/cpuinfo").read_text().partition("\n\n")[0].split()):
        os.environ.setdefault("MKL_DEBUG_CPU_TYPE", "5")

_root = logging.getLogger()
_level, _handlers = _root.level, list(_root.handlers)

import paddle  # noqa: E402

# The import makes every library log to the terminal at INFO.
_root.setLevel(_level)
_root.handlers[:] = _handlers

# Dynamic mode lasts as long as the importing thread's state does, so a worker thread would take it with it.
_importing_thread_state = dict(vars(paddle.base.framework.global_var))


def can_write_in_place(op: str) -> bool:
    return hasattr(paddle._C_ops, f"{op}_")


@contextmanager
def sparse_gradients(layer: Any) -> Iterator[None]:
    """For the lookups that the layer makes meanwhile. Paddle has this setting only in the constructor."""
    tables = [
        each for each in layer.sublayers() if isinstance(each, paddle.nn.Embedding) and not each._sparse
    ]
    for table in tables:
        table._sparse = True
    try:
        yield
    finally:
        for table in tables:
            table._sparse = False
