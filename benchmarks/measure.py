"""Time a command and its peak memory, and print figures as a Markdown table."""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    output: str


def run(command: Sequence[object], env: Mapping[str, str] | None = None) -> Usage:
    """Run a command to its end, with `env` added to the environment. A failure ends the benchmark with its errors."""
    # A process inherits its parent's peak memory, so the command is started by this file as a small parent.
    words = list(map(str, command))
    done = subprocess.run(
        [sys.executable, "-S", __file__, *words], capture_output=True, text=True, env={**os.environ, **(env or {})}
    )
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr}")
    output, _, figures = done.stdout.rpartition("\0")
    return Usage(*json.loads(figures), output)


def on_threads(count: int) -> dict[str, str]:
    """The environment that holds clickbraid, and its peers' libraries, to that many threads."""
    return dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(count))


def print_table(rows: Sequence[Mapping[str, object]]) -> None:
    """Print rows under all their keys, with fractions to three significant digits."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    lines = [columns, *([_cell(row.get(column)) for column in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
    print(flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)


def _supervise(command: list[str]) -> int:
    start = time.perf_counter()
    status = subprocess.call(command)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    figures = time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * RSS_UNIT
    print("\0" + json.dumps(figures))
    return status


if __name__ == "__main__":
    sys.exit(_supervise(sys.argv[1:]))
