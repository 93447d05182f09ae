"""The one way that kernels are compiled and cached. It reaches into Numba, whose version is pinned for that reason."""

import inspect
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, serial and free of the GIL, and keep the machine code for later runs."""
    return _compiled(function)


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so does without the counting of references that slows inner loops."""
    return _compiled(function, _nrt=False)


def subroutine(function: Function) -> Function:
    """A lean kernel that only other kernels may call. It compiles faster for having no way in from Python."""
    return _compiled(function, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def _compiled(function: Function, **options: Any) -> Function:
    compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # No folder is writable, so every run compiles.
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        self._sources = _source_digest(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import its whole compiler, and SciPy, which machine code has no need of."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)  # type: ignore[no-untyped-call]

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        """Numba notices changes only to a kernel's own file, though what it calls is compiled into it."""
        return (*super()._index_key(signature, codegen), self._sources)  # type: ignore[no-untyped-call]


@cache
def _source_digest(module: str) -> int:
    homes = {str(getattr(value, "__module__", "")) for value in vars(sys.modules[module]).values()} - {module}
    imported = sorted(_source_digest(home) for home in homes if home.startswith("clickbraid."))
    return crc32(Path(inspect.getfile(sys.modules[module])).read_bytes() + str(imported).encode())


def on_first_compile(announce: Callable[[], None]) -> AbstractContextManager[None]:
    """Within the block, call `announce` once if any kernel isn't in the cache."""
    once = cache(announce)
    listener = type("FirstCompile", (event.Listener,), {"on_start": lambda *_: once(), "on_end": lambda *_: None})
    return cast(AbstractContextManager[None], event.install_listener("numba:compile", listener()))
