"""Imports Paddle without letting it fill the terminal."""

import logging
import threading
import warnings
from typing import Any

_LOCK = threading.Lock()


def import_paddle() -> Any:
    """Its import warns of a compiler cache that is never needed here, and makes every library log at INFO."""
    root = logging.getLogger()
    with _LOCK:
        level, handlers = root.level, list(root.handlers)
        warnings.filterwarnings("ignore", "No ccache found")
        import paddle

        root.setLevel(level)
        root.handlers[:] = handlers
    return paddle
