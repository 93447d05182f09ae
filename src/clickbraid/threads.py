"""Kernels are serial and release the GIL. This is where they get their threads."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import polars as pl

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


_most: ContextVar[int] = ContextVar("most", default=sys.maxsize)


def thread_count() -> int:
    """As many as Polars has, which honours POLARS_MAX_THREADS and a container's CPU limit, unless held to fewer."""
    return min(pl.thread_pool_size(), _most.get())


@contextmanager
def at_most_threads(count: int) -> Iterator[None]:
    before = _most.set(count)
    try:
        yield
    finally:
        _most.reset(before)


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
