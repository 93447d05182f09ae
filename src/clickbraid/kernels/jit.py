"""The one way that kernels are compiled and cached."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, serial and free of the GIL, and keep the machine code for later runs.

    A kernel calls only kernels of its own file, because Numba's cache doesn't notice changes to other files.
    """
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    with suppress(RuntimeError, AttributeError):  # No folder is writable, or NUMBA_DISABLE_JIT is set.
        compiled.enable_caching()
    return cast(Function, compiled)


def on_first_compile(announce: Callable[[], None]) -> AbstractContextManager[None]:
    """Within the block, call `announce` once if any kernel isn't in the cache."""
    once = cache(announce)
    listener = type("FirstCompile", (event.Listener,), {"on_start": lambda *_: once(), "on_end": lambda *_: None})
    return cast(AbstractContextManager[None], event.install_listener("numba:compile", listener()))
