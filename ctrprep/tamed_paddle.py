"""Paddle, imported without its side effects. Import it from here. Only this module uses its private parts."""

import ctypes
import gc
import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ctrprep.cores import mkl_cpu_type
from ctrprep.errors import UsageError
from ctrprep.installed import PADDLE_HINT, require

__all__ = [
    "can_write_in_place",
    "forgetting_failed_traces",
    "is_plain_table",
    "math_threads",
    "native_warnings_hidden",
    "paddle",
    "parallel_wrapper_of",
    "shared_memory",
    "shared_tensor",
    "sparse_gradients",
]

_SIGACTION_BYTES = 256  # more than the struct takes on any system


@contextmanager
def _process_restored() -> Iterator[None]:
    """Undoes what Paddle's import does to others.

    It makes every library log at INFO, replaces the handler of SIGTERM, and sets variables that hold child
    processes to one thread. It also warns of a missing ccache, which nothing here uses.
    """
    root, environment, libc = logging.getLogger(), dict(os.environ), ctypes.CDLL(None)
    level, handlers = root.level, list(root.handlers)
    # Python's own `signal` could put the handler back only in the main thread.
    libc.sigaction(signal.SIGTERM, None, on_terminate := ctypes.create_string_buffer(_SIGACTION_BYTES))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "No ccache found")
            yield
    finally:
        libc.sigaction(signal.SIGTERM, on_terminate, None)
        root.setLevel(level)
        root.handlers[:] = handlers
        for name in {"OMP_NUM_THREADS", "MKL_DEBUG_CPU_TYPE", "CUSTOM_DEVICE_ROOT"} - environment.keys():
            os.environ.pop(name, None)


require("paddle")
with _process_restored():
    with suppress(OSError):
        if cpu_type := mkl_cpu_type(Path("/proc/cpuinfo").read_text()):
            os.environ.setdefault("MKL_DEBUG_CPU_TYPE", cpu_type)

    import paddle

    # A build from source has the version 0.0.
    if (0, 0) < (int(paddle.version.major), int(paddle.version.minor)) < (3, 2):
        raise UsageError(f"Paddle {paddle.__version__} is too old for ctrprep.", hint=PADDLE_HINT)

    # MKL and OpenMP read their variables at first use, so that must be now.
    _default_threads = int(os.environ.get("OMP_NUM_THREADS", "1"))
    paddle.base.core.set_num_threads(_default_threads)
    with paddle.base.dygraph.guard(paddle.CPUPlace()):
        paddle.ones([64, 64]) @ paddle.ones([64, 64])

# Dynamic mode lasts as long as the importing thread's state does, so a worker thread would take it with it.
_importing_thread_state = dict(vars(paddle.base.framework.global_var))


def can_write_in_place(op: str) -> bool:
    return hasattr(paddle._C_ops, f"{op}_")


def is_plain_table(layer: Any) -> bool:
    """Whether the layer is an `Embedding` whose lookups only pick rows."""
    is_table = isinstance(layer, paddle.nn.Embedding)
    return is_table and layer._padding_idx is None and not (layer._max_norm or layer._scale_grad_by_freq)


@contextmanager
def math_threads(count: int) -> Iterator[None]:
    """Lets this thread's matrix products use so many threads meanwhile."""
    paddle.base.core.set_num_threads(count)
    try:
        yield
    finally:
        paddle.base.core.set_num_threads(_default_threads)


@contextmanager
def native_warnings_hidden() -> Iterator[None]:
    """Keeps the warnings of Paddle's C++ off the terminal meanwhile. Its errors still show."""
    level = ctypes.c_int()
    with suppress(ValueError):  # Paddle has no call for glog's setting, and not every build exports it
        level = ctypes.c_int.in_dll(
            ctypes.CDLL(paddle.base.libpaddle.__file__), "_ZN3fLI17FLAGS_minloglevelE"
        )
    before, level.value = level.value, 2
    try:
        yield
    finally:
        level.value = before


def shared_tensor(array: NDArray[Any], *, stop_gradient: bool = True) -> Any:
    """A quicker `paddle.to_tensor`. On the CPU, the tensor shares the array's memory."""
    place = paddle.base.framework._current_expected_place()
    tensor = paddle.Tensor.__new__(paddle.Tensor)
    paddle.original_init(tensor, array, place, False, isinstance(place, paddle.CPUPlace), "", stop_gradient)
    return tensor


@contextmanager
def forgetting_failed_traces() -> Iterator[None]:
    """Paddle keeps a failed trace's values by its program's address, and crashes if that is used again."""
    from paddle.jit.dy2static import parameter_recorder as kept

    try:
        yield
    except BaseException:
        kept._global_parameter_recorder.params_dict.clear()
        kept._global_parameter_recorder.tensor2value.clear()
        kept._global_inplace_map.params_dict.clear()
        raise


def shared_memory(array: NDArray[Any]) -> Any:
    """A CPU tensor on the array's own memory, for a predictor's `share_external_data`."""
    tensor = paddle.base.core.DenseTensor()
    tensor.set(array, paddle.CPUPlace(), zero_copy=True)
    return tensor


def parallel_wrapper_of(layer: Any) -> Any:
    """What to call so that the ranks share the layer's gradients, or None if no `DataParallel` holds it.

    That is its wrapper, or the layer itself where it is only a part of what is wrapped.
    """
    for each in gc.get_objects():  # a layer does not know what wraps it
        if issubclass(type(each), paddle.DataParallel) and any(part is layer for part in each.sublayers()):
            return each if each._layers is layer else layer
    return None


@contextmanager
def sparse_gradients(layer: Any) -> Iterator[None]:
    """Gives the lookups that the layer makes meanwhile sparse gradients, for the optimisers that take them.

    Most of Paddle aborts on such a gradient, or writes garbage, so all other readers find it made dense.
    """
    _guard_native_readers()
    tables = [
        each
        for each in layer.sublayers()
        if isinstance(each, paddle.nn.Embedding) and not each._sparse and each.weight.place.is_cpu_place()
    ]
    for table in tables:
        table.weight.__class__, table._sparse = _TableWeight, True
    try:
        yield
    finally:
        for table in tables:
            table._sparse = False


_Parameter = paddle.base.framework.EagerParamBase


class _TableWeight(_Parameter):  # type: ignore[misc, valid-type]
    """A parameter that shows a sparse gradient only to an optimiser that is known to be right on it."""

    __slots__ = ()

    @property
    def grad(self) -> Any:
        self.prepare_gradient_for(None)
        return super().grad

    @grad.setter
    def grad(self, gradient: Any) -> None:
        self.prepare_gradient_for(None)
        _Parameter.grad.__set__(self, gradient)

    grad_ = grad

    def _grad_ivar(self) -> Any:
        self.prepare_gradient_for(_caller())
        return super()._grad_ivar()

    def prepare_gradient_for(self, reader: object) -> None:
        gradient = super()._grad_ivar()
        if gradient is None or not gradient.is_selected_rows():
            return
        if not _takes_sparse(reader, self):
            # Paddle's sum of a sparse gradient and a dense one is dense, and stays so in later steps.
            paddle.autograd.backward([self], [paddle.zeros_like(self)])
        elif not gradient.size:  # no row of the batch had an id, and even SGD would crash
            self.clear_gradient(False)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        """Pickle as `paddle.save` stores a parameter, which it knows by its exact class."""
        return tuple, ((self.name, self.numpy()),)


def _caller() -> object:
    """The object whose method called the present function. Paddle has no hook that tells of an optimiser."""
    return sys._getframe(2).f_locals.get("self")


def _takes_sparse(optimizer: Any, weight: Any) -> bool:
    if type(optimizer) not in (paddle.optimizer.SGD, paddle.optimizer.Adagrad, paddle.optimizer.Adam):
        return False
    groups = [group for group in optimizer._param_groups if isinstance(group, dict)]
    own = next((group for group in groups if any(each is weight for each in group["params"])), {})
    clips = {type(own.get("grad_clip")), type(optimizer._grad_clip)}
    is_lazy = type(optimizer) is not paddle.optimizer.Adam or (
        own.get("lazy_mode", optimizer._default_dict["lazy_mode"]) and not optimizer._use_multi_tensor
    )
    return (
        is_lazy
        and not (optimizer.regularization or weight.regularizer)
        and clips <= {type(None), paddle.nn.ClipGradByGlobalNorm, paddle.nn.ClipGradByNorm}
    )


@cache
def _guard_native_readers() -> None:
    """Guard `minimize` and `GradScaler`, which fetch gradients in C++, past `_TableWeight`."""

    def guarded(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def read_prepared(parameters: Any) -> Any:
            for each in parameters:
                if isinstance(each, _TableWeight):
                    each.prepare_gradient_for(_caller())
            return read(parameters)

        return read_prepared

    for name in ("get_all_grads", "get_grads_lists"):
        setattr(paddle.base.core.eager, name, guarded(getattr(paddle.base.core.eager, name)))
