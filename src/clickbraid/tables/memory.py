"""Keeping what is costly to make, within a bound."""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from threading import Lock
from typing import Any, TypeVar

import numpy as np
import polars as pl

from clickbraid.context import set_to

Made = TypeVar("Made")

USUAL_BUDGET = 1 << 30
BYTES_PER_ROW = 500  # Of a table that a question reads, on all threads together.

_budget: ContextVar[float] = ContextVar("budget", default=USUAL_BUDGET)


def within_budget(size: float) -> AbstractContextManager[None]:
    """Within the block, inputs are read and questions are answered in about so many bytes."""
    return set_to(_budget, size)


def bytes_to_keep(most: int) -> int:
    return min(most, int(_budget.get() / 2))


def rows_at_once(most: int, bytes_per_row: int = BYTES_PER_ROW) -> int:
    return min(most, int(_budget.get() / bytes_per_row))


class Memory:
    """Keeps arrays and tables, and tuples of them, until `allowance` bytes are used. After that they are made afresh.

    Threads may share one: a race only repeats some work.
    """

    def __init__(self, allowance: int) -> None:
        self.allowance = allowance
        self._kept: dict[Hashable, Any] = {}
        self._lock = Lock()

    def remember(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """What `make` gives, or gave before under this key."""
        if key in self._kept:
            return self._kept[key]  # type: ignore[no-any-return]
        made = make()
        with self._lock:
            if key not in self._kept and (size := _size(made)) < self.allowance:
                self._kept[key], self.allowance = made, self.allowance - size
        return made


def _size(made: Any) -> int:
    if isinstance(made, tuple):
        return sum(map(_size, made))
    return int(made.estimated_size() if isinstance(made, pl.DataFrame | pl.Series) else made.nbytes)


def narrowest(codes: np.ndarray) -> np.ndarray:
    """Codes from 0 up, in the smallest type that holds them."""
    return codes.astype(np.min_scalar_type(codes.max(initial=0)))
