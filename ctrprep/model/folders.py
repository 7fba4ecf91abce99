"""Model folders that come and go: finding the newest, replacing one whole, and holding on to one."""

import os
import re
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ctrprep import fs
from ctrprep.errors import UsageError
from ctrprep.model import manifest as layout
from ctrprep.model.manifest import MANIFEST_FILE, read_manifest
from ctrprep.model.scratch import scratch_in, swap_in

_OWN_FILES = {
    *(MANIFEST_FILE, layout.CODE_FILE, layout.WEIGHTS_FILE, layout.PRELUDE_FILE),
    *(layout.PRELUDE_ARRAYS_FILE, layout.SCORING_PROGRAM_FILE, layout.ENCODING_FILE, layout.OPTIMIZER_FILE),
}
_OWN_NAMES = {*_OWN_FILES, layout.INFERENCE_PREFIX.partition("/")[0], "__pycache__"}
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def is_model_folder(names: list[str]) -> bool:
    """Whether a folder with these names in it holds a model, even a half-written one."""
    return not {layout.PRELUDE_FILE, layout.WEIGHTS_FILE, layout.SCORING_PROGRAM_FILE}.isdisjoint(names)


def newest_model(folder: str | os.PathLike[str]) -> str | None:
    """The path of the whole model in a folder that was trained on the latest day, or None if there is none.

    Of several, it is the one that was saved last, or else the last by name.
    """
    found, location = [], fs.location(folder)
    for name in fs.list_names(location):
        names = [] if name.startswith((".", "_")) else fs.list_names(path := fs.join(location, name))
        if MANIFEST_FILE in names and is_model_folder(names):
            training = (manifest := read_manifest(path)).training
            # Its own days come first, so that going back to an old day does not make a model the newest.
            trained_on = (training and training.days) or manifest.seen_days
            # A pass counts as its day. The output of `ctrprep read` has a path in the day's place.
            days = filter(_DATE.fullmatch, (each.partition("/")[0] for each in trained_on))
            found.append((max(days, default=""), training.saved_at if training else "", path))
    return max(found)[-1] if found else None


def require_replaceable(out: str, *, even_if_remote: bool = False) -> None:
    names = set(fs.list_names(out))
    is_file = not fs.is_url(out) and Path(out).is_file()
    if is_file or (names and not {layout.PRELUDE_FILE} <= names <= _OWN_NAMES):
        hint = "Give a new or empty folder."
        raise UsageError("This already exists, and holds more than a converted model.", hint=hint, file=out)
    is_kept = not even_if_remote if fs.is_url(out) else re.search(r"/models/\w{20}-\w{8}/?$", out)
    if is_kept and MANIFEST_FILE in names:  # without one, it is what a killed upload left
        why = (
            "Remote storage cannot replace a folder at once" if fs.is_url(out) else "Days were scored with it"
        )
        hint = "Save to a new folder. A job that names the folder above takes the newest model in it."
        raise UsageError(f"This model is not replaced. {why}.", hint=hint, file=out)


def writable_folder(folder: str | os.PathLike[str]) -> str:
    """The location of a folder that a user has named, if a model may be saved there."""
    location = fs.location(folder)
    require_replaceable(location := location if fs.is_url(location) else str(Path(location).expanduser()))
    return location


@contextmanager
def replacing(out: str, *, even_if_remote: bool = False) -> Iterator[Path]:
    """Replace the folder `out`. Yields an empty one, which takes its place once the block has filled it."""
    require_replaceable(out, even_if_remote=even_if_remote)
    target = None if fs.is_url(out) else Path(out).resolve()
    parent = target.parent if target else Path(tempfile.gettempdir())
    with fs.storage_errors(out if target else str(parent)), scratch_in(parent) as scratch:
        (draft := scratch / "new").mkdir()
        yield draft
        fs.flush_folder(str(draft))
        if target:
            swap_in(draft, target, scratch)
        else:
            _upload(str(draft), out)


def _upload(draft: str, out: str) -> None:
    """The first file marks the folder as a model's, and the last as whole."""
    order = {layout.PRELUDE_FILE: -1, MANIFEST_FILE: 1}
    names = sorted(fs.file_sizes(draft), key=lambda name: order.get(name, 0))
    for name in (MANIFEST_FILE, *set(fs.list_names(out)) - set(names)):
        fs.remove(fs.join(out, name))
    for name in names:
        fs.copy_files({fs.join(out, name): fs.join(draft, name)})


class HeldFolder:
    """Keeps a folder's files open, since a model reads its weights late and they may be replaced by then."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        names = (*_OWN_FILES, layout.INFERENCE_PROGRAM_FILE, layout.INFERENCE_WEIGHTS_FILE)
        self._files: dict[str, IO[bytes]] = {
            name: (folder / name).open("rb") for name in names if (folder / name).exists()
        }
        for file in self._files.values():
            weakref.finalize(self, file.close)

    def path(self) -> Path:
        """A folder that has those very files."""
        with self._lock:
            if not all(map(self._is_current, self._files)):
                self._folder = Path(tempfile.mkdtemp(prefix="ctrprep-model-"))
                weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
                for name, file in self._files.items():
                    (self._folder / name).parent.mkdir(exist_ok=True)
                    with (self._folder / name).open("wb") as copy:
                        shutil.copyfileobj(file, copy)
                self._files = {}
            return self._folder

    def _is_current(self, name: str) -> bool:
        try:
            return os.path.samestat(os.fstat(self._files[name].fileno()), (self._folder / name).stat())
        except FileNotFoundError:
            return False
