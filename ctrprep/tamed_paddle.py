"""Paddle, imported without its side effects. Import it from here."""

import logging
import warnings

__all__ = ["paddle"]

# Nothing is ever compiled with it here.
warnings.filterwarnings("ignore", "No ccache found")

_root = logging.getLogger()
_level, _handlers = _root.level, list(_root.handlers)

import paddle  # noqa: E402

# The import makes every library log to the terminal at INFO.
_root.setLevel(_level)
_root.handlers[:] = _handlers

# Dynamic mode lasts as long as the importing thread's state does, so a worker thread would take it with it.
_importing_thread_state = dict(vars(paddle.base.framework.global_var))
