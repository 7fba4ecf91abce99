"""The `kernel` decorator: Numba compilation without the GIL, cached per user and per version of the sources.

Numba's own cache lies beside the source, which may be read-only, and does not notice a change to a function
or constant from another file. This one is keyed by a kernel's module and all that it imports from ctrprep.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(rb"^from ctrprep([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, or a large one that other kernels call."""
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    if _cache_root() is not None and not numba.config.DISABLE_JIT:
        dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Compile a small helper into each kernel that calls it."""
    return cast(Function, numba.njit(nogil=True, error_model="numpy", forceinline=True)(function))


@cache
def _cache_root() -> Path | None:
    """The first folder that this user owns and can write to: the cache holds code that will be run."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    chosen = Path(os.environ.get("CTRPREP_CACHE_DIR") or Path(user_cache, "ctrprep"))
    user = os.getuid() if hasattr(os, "getuid") else 0
    for root in (chosen, Path(tempfile.gettempdir(), f"ctrprep-{user}")):
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            if root.stat().st_uid == user and os.access(root, os.W_OK):
                return root / "kernels"
        except OSError:
            continue
    return None


@cache
def _imported_sources(source: Path) -> list[Path]:
    modules = []
    for package, names in _IMPORT.findall(source.read_bytes()):
        parent = _PACKAGE.joinpath(*package.decode().split("."))
        modules += [parent, *(parent / name for name in re.findall(r"\w+", names.decode()))]
    return [path for module in modules if (path := module.with_suffix(".py")).is_file()]


@cache
def _sources_digest(source: Path) -> str:
    sources = [source]
    for path in sources:
        sources += [found for found in dict.fromkeys(_imported_sources(path)) if found not in sources]
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for path in sources:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


class _Locator(caching._CacheLocator):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], source: str) -> None:
        self._py_file = source
        self._line = function.__code__.co_firstlineno
        self._folder = f"{function.__module__}-{_sources_digest(Path(source))}"

    @classmethod
    def from_function(cls, function: Callable[..., Any], source: str) -> "_Locator":
        return cls(function, source)

    def get_cache_path(self) -> str:
        return f"{_cache_root()}/{self._folder}"

    def get_source_stamp(self) -> str:
        return self._folder

    def get_disambiguator(self) -> str:
        return str(self._line)


class _KernelCacheImpl(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _KernelCacheImpl
