"""Processes that run models. Paddle holds the GIL, and a crash of it must not take the run along."""

import os
import pickle
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from ctrprep import fs
from ctrprep.cores import memory_bytes
from ctrprep.errors import CtrprepError, StorageError
from ctrprep.model.inference.stored_tables import shared_bytes
from ctrprep.model.load import Model
from ctrprep.model.manifest import INFERENCE_WEIGHTS_FILE, read_manifest
from ctrprep.processes import Worker

Item = TypeVar("Item")
Result = TypeVar("Result")

_BYTES_WITHOUT_WEIGHTS = 600 * 2**20
_SHARE_OF_MEMORY = 0.5
_MOST_MODELS = 8  # that a worker keeps loaded
# Otherwise glibc hands each batch's tensors back to the system, and faults them in again for the next batch.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(256 * 2**20)}


class ScoringPool:
    """Worker processes that start when they are needed, and keep their models until the `with` block ends.

    with ScoringPool(cores) as pool:
        outputs = pool.run(folder, attrgetter("predict"), inputs)
    """

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._idle: list[Worker] = []
        self._busy = 0
        self._change = threading.Condition()
        self._copies: dict[str, str] = {}
        self._downloading = threading.Lock()
        self._owned = ExitStack()
        self._model_bytes = cache(_model_bytes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._owned.close()

    def workers_for(self, folder: str) -> int:
        """How many may run this model at once. The cores that none of them has are left to oneDNN."""
        own, shared = self._model_bytes(self._local(folder))
        room = _SHARE_OF_MEMORY * (memory_bytes() - shared) // (_BYTES_WITHOUT_WEIGHTS + own)
        return max(1, min(self._cores, int(room)))

    def run(self, folder: str, prepare: Callable[[Model], Callable[[Item], Result]], item: Item) -> Result:
        """Compute `prepare(model)(item)` in a worker, which prepares once for many items.

        Several threads may call it at once. The less they do to an item first, the more cores gain.
        """
        folder = self._local(folder)
        count = self.workers_for(folder)
        room = _SHARE_OF_MEMORY * memory_bytes() / count - _BYTES_WITHOUT_WEIGHTS
        with self._worker(count) as worker:
            return cast(Result, worker.call(folder, self._cores // count, room, pickle.dumps(prepare), item))

    def _local(self, folder: str) -> str:
        with self._downloading:
            if folder not in self._copies:
                self._copies[folder] = self._owned.enter_context(fs.local_folder(folder))
            return self._copies[folder]

    @contextmanager
    def _worker(self, most: int) -> Iterator[Worker]:
        with self._change:
            self._change.wait_for(lambda: self._busy < most)
            self._idle = [each for each in self._idle if each.process.poll() is None]
            while len(self._idle) > most - self._busy:  # they were started for a smaller model
                self._idle.pop(0).close()
            if not self._idle:
                hint, env = "If it ran out of memory, lower `threads`.", _KEEP_FREED_MEMORY | os.environ
                self._idle.append(Worker("A scoring process", _LoadedModels(), hint=hint, env=env))
                self._owned.callback(self._idle[0].close)
            worker = self._idle.pop()
            self._busy += 1
        try:
            yield worker
        except BaseException as error:
            if isinstance(error, StorageError) or not isinstance(error, CtrprepError):  # it may owe an answer
                worker.close()
            raise
        finally:
            with self._change:
                self._idle.append(worker)
                self._busy -= 1
                self._change.notify_all()


def _model_bytes(folder: str) -> tuple[int, int]:
    """The memory for a model's weights: what each worker needs for both its engines, and what all share."""
    shared = shared_bytes(Path(folder))
    return 2 * ((fs.file_size(fs.join(folder, INFERENCE_WEIGHTS_FILE)) or 0) - shared), shared


class _LoadedModels:
    """What a worker keeps between calls: the models that it has `room` for, and the latest prepared work."""

    def __init__(self) -> None:
        self._models: dict[str, Model] = {}
        self._prepared: dict[tuple[str, bytes], Callable[[Any], Any]] = {}

    def __call__(self, folder: str, threads: int, room: float, prepare: bytes, item: Any) -> Any:
        if (folder, prepare) not in self._prepared:
            self._prepared.clear()
            self._prepared[folder, prepare] = pickle.loads(prepare)(self._model(folder, threads, room))
        return self._prepared[folder, prepare](item)

    def _model(self, folder: str, threads: int, room: float) -> Model:
        models = self._models
        if folder not in models:
            own = {each: _model_bytes(each)[0] for each in [*models, folder]}
            while models and (len(models) >= _MOST_MODELS or sum(own.values()) > room):
                del models[oldest := next(iter(models))], own[oldest]
            models[folder] = Model(
                Path(folder), read_manifest(folder), threads, origin=folder, maps_tables=True
            )
        return models[folder]
