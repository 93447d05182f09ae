"""Refuse a matrix that can't fit, before any work is done on it."""

from contextlib import suppress

import numpy as np
import psutil

from clickbraid.errors import InputError
from clickbraid.memory import machine_memory, parse_memory

USABLE_SHARE = 0.9


def require_room(rows: int, columns: int, cell_bytes: int, memory: int | str | None, remedy: str) -> None:
    """Raise InputError if the matrix is larger than the caller's `memory`, or than what this process can still get."""
    needed = rows * columns * cell_bytes
    limit = USABLE_SHARE * (machine_memory() - psutil.Process().memory_info().rss)
    if memory is not None:
        limit = min(limit, parse_memory(memory))
    if needed <= limit:
        with suppress(MemoryError):  # The process may have a limit of its own. Memory that isn't touched costs nothing.
            np.empty(needed, np.uint8)
            return
    available = f"the {limit / 2**30:.3g} GB available" if needed > limit else "this process may have"
    raise InputError(
        f"Comparing {rows:,} strands with {columns:,} needs {needed / 2**30:,.4g} GB, more than {available}. {remedy}"
    )
