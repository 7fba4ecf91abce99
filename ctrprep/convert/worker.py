"""The child process, which reads a request from standard input and leaves a model or an error in a folder."""

import gc
import json
import os
import shutil
import sys
import threading
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import cast

from ctrprep.convert.child import ERROR_FILE, IMPORT_FIRST, MODEL_FOLDER
from ctrprep.convert.paddle_source import is_native
from ctrprep.convert.request import Request
from ctrprep.errors import CtrprepError, ModelError, StorageError

_KERAS_OPTIMIZERS = "keras.src.optimizers"


def main(workspace: Path) -> None:
    # Imports make many objects and no garbage, and collecting among them would take a second.
    gc.set_threshold(200_000)
    if IMPORT_FIRST in sys.argv:
        _import_pipeline()
    if not (line := sys.stdin.readline()):
        _end_with_parent(workspace)
    threading.Thread(target=_end_with_parent, args=[workspace], daemon=True).start()
    work(Request.from_json(line), workspace)
    # Unloading TensorFlow and Paddle takes a second, and may crash.
    os._exit(0)


def work(request: Request, workspace: Path) -> None:
    try:
        if is_native(request.source):
            from ctrprep.convert.native import import_native

            import_native(request.source, workspace / MODEL_FOLDER, workspace)
        else:
            _import_pipeline().convert_into(request, workspace / MODEL_FOLDER, workspace)
    except Exception as failure:  # a damaged graph can trip any step
        error = _as_own_error(failure, request)
        (workspace / ERROR_FILE).write_text(json.dumps({"kind": type(error).__name__, "fields": vars(error)}))


def _import_pipeline() -> ModuleType:
    """TensorFlow would spend seconds on importing Keras. Only a Keras file needs it, and imports it later."""
    sys.modules.setdefault(_KERAS_OPTIMIZERS, cast(ModuleType, None))  # makes its import fail
    try:
        return import_module("ctrprep.convert.pipeline")
    finally:
        if sys.modules[_KERAS_OPTIMIZERS] is None:
            del sys.modules[_KERAS_OPTIMIZERS]


def _as_own_error(failure: Exception, request: Request) -> CtrprepError:
    if isinstance(failure, CtrprepError):
        return failure
    text = f"The model could not be converted ({type(failure).__name__}: {str(failure).strip()[:300]})."
    if isinstance(failure, OSError | MemoryError):
        return StorageError(text, file=request.source)
    return ModelError(
        text, hint="If TensorFlow itself can run it, this is a fault in ctrprep.", file=request.source
    )


def _end_with_parent(workspace: Path) -> None:
    """The parent holds the pipe open for as long as it lives."""
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(workspace, ignore_errors=True)
    os._exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
