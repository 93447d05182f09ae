"""The last bits of a matrix product depend on how many threads share it, and a close decision could follow them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold NumPy's linear algebra to one thread, which on small matrices is no slower."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield
