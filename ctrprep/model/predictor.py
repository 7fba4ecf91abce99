"""Paddle's inference engine, made safe for several threads and for empty tensors."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ctrprep.model.manifest import INFERENCE_PREFIX, damaged
from ctrprep.model.values import Array

# What Paddle's C++ errors arrive as.
PADDLE_ERRORS = (RuntimeError, ValueError, IndexError, OSError)

# oneDNN keeps a plan for each set of input shapes, and ragged inputs seldom repeat theirs.
_CACHED_SHAPES = 8
_FAULTY_PASSES = (
    "inplace_pass",  # overwrites tensors that oneDNN still reads
    "common_subexpression_elimination_pass",  # merges equal outputs, and loses one
    "operator_reshape_onednn_fuse_pass",  # fails on a reshape that changes the rank
)


class Predictor:
    def __init__(self, folder: Path, threads: int, *, onednn: bool = True) -> None:
        self._fast = _Engines(folder / INFERENCE_PREFIX, threads, onednn=True) if onednn else None
        self._plain = _Engines(folder / INFERENCE_PREFIX, threads, onednn=False)

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        # oneDNN is three times as fast, but fails on empty tensors, as when no row has some feature.
        if self._fast and all(array.size for array in inputs):
            with suppress(*PADDLE_ERRORS):
                return self._fast.run(inputs)
        return self._plain.run(inputs)


class _Engine:
    """Keeps its handles: Paddle takes longer to find one than to fill it."""

    def __init__(self, predictor: Any) -> None:
        self._predictor = predictor
        self._inputs = [predictor.get_input_handle(name) for name in predictor.get_input_names()]
        self._outputs = [predictor.get_output_handle(name) for name in predictor.get_output_names()]

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        for handle, array in zip(self._inputs, inputs, strict=True):
            handle.copy_from_cpu(array)
        self._predictor.run()
        return [handle.copy_to_cpu() for handle in self._outputs]


class _Engines:
    """An engine for each caller that is running at the same time. They load on demand and share weights."""

    def __init__(self, prefix: Path, threads: int, *, onednn: bool) -> None:
        self._prefix = prefix
        self._threads = threads
        self._onednn = onednn
        self._lock = threading.Lock()
        self._first: Any = None
        self._idle: list[_Engine] = []

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        with self._lock:
            engine = self._idle.pop() if self._idle else self._another()
        try:
            return engine.run(inputs)
        finally:
            self._idle.append(engine)

    def _another(self) -> _Engine:
        if self._first is None:
            self._first = self._load()
            return _Engine(self._first)
        return _Engine(self._first.clone())

    def _load(self) -> Any:
        from ctrprep.tamed_paddle import paddle

        program, weights = self._prefix.with_suffix(".json"), self._prefix.with_suffix(".pdiparams")
        try:
            config = paddle.inference.Config()
            config.set_prog_file(str(program))
            if weights.exists():
                config.set_params_file(str(weights))
            config.disable_glog_info()
            for name in _FAULTY_PASSES:
                config.delete_pass(name)
            config.set_cpu_math_library_num_threads(self._threads)
            if self._onednn:
                config.set_mkldnn_cache_capacity(_CACHED_SHAPES)
            else:
                config.disable_mkldnn()
            return paddle.inference.create_predictor(config)
        except PADDLE_ERRORS as error:
            raise damaged(program.parent, summary(error)) from error


def summary(error: Exception) -> str:
    """The sentence in one of Paddle's errors, without its call stacks."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    marked = [line for line in lines if line.startswith("(") or "Error: " in line]
    return (marked or lines or [type(error).__name__])[0].rstrip(".")
