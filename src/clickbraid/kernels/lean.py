"""Kernels that allocate nothing, and so can do without Numba's counting of references to their arrays.

Where small kernels call each other in an inner loop, that counting takes most of the time.
"""

from typing import Any

from clickbraid.kernels.jit import Function, kernel


def lean_kernel(function: Function) -> Function:
    """A kernel that works only in the arrays that it is given."""
    return _with_options(kernel(function), _nrt=False)


def subroutine(function: Function) -> Function:
    """A lean kernel that only other kernels may call. It compiles faster for having no way in from Python."""
    return _with_options(lean_kernel(function), no_cpython_wrapper=True, no_cfunc_wrapper=True)


def _with_options(compiled: Function, **options: Any) -> Function:
    getattr(compiled, "targetoptions", {}).update(options)  # It is a plain function if NUMBA_DISABLE_JIT is set.
    return compiled
