"""Converts in a child process, which keeps TensorFlow, and any crash of Paddle, out of this one."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ctrprep import errors, storage
from ctrprep.convert.request import Request
from ctrprep.convert.source import resolve_source
from ctrprep.errors import StorageError, UsageError
from ctrprep.model import manifest as layout
from ctrprep.model.manifest import ModelManifest, read_manifest

MODEL_FOLDER = "model"
ERROR_FILE = "error.json"
WORKER = (sys.executable, "-P", "-m", "ctrprep.convert.worker")

_ENVIRONMENT = {"CUDA_VISIBLE_DEVICES": "", "KERAS_BACKEND": "tensorflow", "TF_CPP_MIN_LOG_LEVEL": "3"}
_OWN_NAMES = {
    *(layout.MANIFEST_FILE, layout.CODE_FILE, layout.WEIGHTS_FILE, layout.PRELUDE_FILE),
    *(layout.PRELUDE_ARRAYS_FILE, layout.SCORING_PROGRAM_FILE),
    *(layout.INFERENCE_PREFIX.partition("/")[0], "__pycache__"),
}


def convert(
    request: Request, out_dir: str | os.PathLike[str], *, timeout: float | None = 3600
) -> ModelManifest:
    """Write the verified model to `out_dir`, or leave that as it was.

    ModelError and UsageError are for what will not change; StorageError is for a crash or a hang.
    """
    out = os.fspath(out_dir)
    request = replace(request, source=resolve_source(request.source))
    _require_replaceable(out)
    # Beside the target, so that the finished files can be renamed into place.
    beside = None if storage.is_url(out) else Path(out).resolve().parent
    if beside:
        beside.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".converting-", dir=beside) as name:
        workspace = Path(name)
        (workspace / MODEL_FOLDER).mkdir()
        _run_worker(request, workspace, timeout)
        model = str(workspace / MODEL_FOLDER)
        storage.flush_folder(model)
        names = sorted(storage.file_sizes(model), key=lambda name: name == layout.MANIFEST_FILE)
        stale = set(storage.list_names(out)) - set(names)
        storage.publish_files(out, {name: storage.join(model, name) for name in names}, stale)
    return read_manifest(out)


def _require_replaceable(out: str) -> None:
    names = set(storage.list_names(out))
    is_file = not storage.is_url(out) and Path(out).is_file()
    if is_file or (names and not {layout.PRELUDE_FILE} <= names <= _OWN_NAMES):
        raise UsageError(
            "This already exists, and holds more than a converted model.",
            hint="Give a new or empty folder.",
            file=out,
        )


def _run_worker(request: Request, workspace: Path, timeout: float | None) -> None:
    log_path = workspace / "log"
    with log_path.open("wb") as log:
        child = subprocess.Popen(
            [*WORKER, str(workspace)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=os.environ | _ENVIRONMENT,
        )
    with child:
        try:
            with suppress(BrokenPipeError):
                child.stdin.write(f"{request.to_json()}\n".encode())  # type: ignore[union-attr]
            status = child.wait(timeout)
        except subprocess.TimeoutExpired:
            raise StorageError(
                f"The conversion did not finish in {timeout:g} seconds, and was stopped.", file=request.source
            ) from None
        finally:
            child.kill()
    if (workspace / ERROR_FILE).exists():
        failure = json.loads((workspace / ERROR_FILE).read_text())
        raise getattr(errors, failure["kind"])(**failure["fields"])
    if status or not (workspace / MODEL_FOLDER / layout.MANIFEST_FILE).exists():
        ending = f"was ended by signal {-status}" if status < 0 else f"crashed with status {status}"
        last_words = log_path.read_text(errors="replace").strip().splitlines()[-1:]
        raise StorageError(
            " ".join([f"The conversion process {ending}.", *last_words]),
            hint="No model was written. Converting needs memory for twice the weights.",
            file=request.source,
        )
