"""How much memory there is, and how much a user allows."""

import re
from contextlib import suppress
from pathlib import Path

import psutil

from clickbraid.errors import OptionError

CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}


def machine_memory() -> int:
    """The machine's memory in bytes, or its container's limit where that is lower."""
    limits = [int(psutil.virtual_memory().total)]
    for file in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # No such container, or its limit is "max".
            limits.append(int(Path(file).read_text()))
    return min(limits)


def parse_memory(size: int | str) -> int:
    """Bytes, from a number of them or from text such as 800MB or 4G."""
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([kmgt]?)i?b?\s*", str(size).lower())
    if not match:
        raise OptionError(f"Can't read {size!r} as an amount of memory. Write it like 800MB or 4GB.")
    return int(float(match[1]) * UNITS[match[2]])
