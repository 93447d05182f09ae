"""The machine's threads and memory. Kernels are serial and release the GIL, and get their threads here."""

import re
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from pathlib import Path
from typing import TypeVar

import polars as pl
import psutil
from threadpoolctl import ThreadpoolController

from clickbraid.context import set_to
from clickbraid.errors import OptionError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_thread_limit: ContextVar[int] = ContextVar("thread_limit", default=sys.maxsize)
_blas_lock = threading.RLock()
_blas_libraries = cache(ThreadpoolController)

CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}


def thread_count() -> int:
    """As many as Polars has, which honours POLARS_MAX_THREADS and a container's CPU limit, unless held to fewer."""
    return min(pl.thread_pool_size(), _thread_limit.get())


def at_most_threads(count: int) -> AbstractContextManager[None]:
    return set_to(_thread_limit, count)


def submit(pool: ThreadPoolExecutor, threads: int, work: Callable[[Item], Outcome], item: Item) -> Future[Outcome]:
    """Start `work(item)`, which may use so many threads. Its warnings go where the caller's do."""
    context = copy_context()
    context.run(_thread_limit.set, threads)
    return pool.submit(context.run, work, item)


def in_threads(work: Callable[[Item], Outcome], items: Iterable[Item]) -> Generator[Outcome, None, None]:
    """Like `map`, on all threads. It takes items only a little ahead of its consumer, which bounds memory.

    The workers share the caller's threads, so work that calls this again adds none.
    """
    workers = max(min(thread_count(), len(items) if isinstance(items, Sized) else sys.maxsize), 1)
    running: deque[Future[Outcome]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            running.append(submit(pool, thread_count() // workers, work, item))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold NumPy's linear algebra to one thread, since the last bits of a product depend on how many share it.

    The limit is the whole process's, and only the thread that set it can lift it. So threads take turns in this block.
    """
    with _blas_lock, _blas_libraries().limit(limits=1, user_api="blas"):
        yield


def machine_memory() -> int:
    """The machine's memory in bytes, or its container's limit where that is lower."""
    limits = [int(psutil.virtual_memory().total)]
    for file in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # No such container, or its limit is "max".
            limits.append(int(Path(file).read_text()))
    return min(limits)


def used_share_of_memory() -> float:
    """How much of `machine_memory` this process holds."""
    return int(psutil.Process().memory_info().rss) / machine_memory()


def parse_memory(size: int | str) -> int:
    """Bytes, from a number of them or from text such as 800MB or 4G."""
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([kmgt]?)i?b?\s*", str(size).lower())
    if not match:
        raise OptionError(f"Can't read {size!r} as an amount of memory. Write it like 800MB or 4GB.")
    return int(float(match[1]) * UNITS[match[2]])
