"""Kernels are serial and release the GIL. This is where they get their threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import polars as pl

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def thread_count() -> int:
    """As many as Polars has: it honours POLARS_MAX_THREADS and a container's CPU limit."""
    return pl.thread_pool_size()


def in_threads(work: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """Like `map`, on all threads. It takes items only a little ahead of its consumer, which bounds memory."""
    running: deque[Future[Outcome]] = deque()
    with ThreadPoolExecutor(thread_count()) as pool:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > thread_count():
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
