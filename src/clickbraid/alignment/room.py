"""Refuse a matrix that can't fit, before any work is done on it."""

from clickbraid.errors import InputError
from clickbraid.memory import machine_memory, parse_memory


def require_room(rows: int, columns: int, cell_bytes: int, memory: int | str | None, remedy: str) -> None:
    """Raise InputError if the matrix is larger than the caller's `memory`, the machine's or its container's."""
    needed = rows * columns * cell_bytes
    limit = machine_memory() if memory is None else min(parse_memory(memory), machine_memory())
    if needed > limit:
        raise InputError(
            f"Comparing {rows:,} strands with {columns:,} needs {needed / 2**30:,.3g} GB, "
            f"and the memory limit is {limit / 2**30:,.3g} GB. {remedy}"
        )
