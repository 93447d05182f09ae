"""The first run on a machine: other processes compile the later stages' kernels while this one reads.

Each does so by running its stages on a few made-up views, which leaves their code in the cache.
"""

import gc
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import polars as pl

from clickbraid.engine.answers import with_answers
from clickbraid.engine.run import analyze
from clickbraid.engine.workspace import Workspace
from clickbraid.kernels.jit import cache_folder, compiled_elsewhere, on_first_compile
from clickbraid.machine import machine_memory, thread_count
from clickbraid.read import open_input
from clickbraid.strands import Separator

STRANDS, CLUSTERS = "strands", "clusters"
LEAST_MEMORY = 2 << 30  # Each process takes some 250 MB.


@contextmanager
def compiling_ahead(*stages: str) -> Iterator[None]:
    """Within the block, the first kernel that has to be compiled starts a process for each of these stages."""

    def start() -> None:
        for stage in stages if thread_count() > 1 and machine_memory() >= LEAST_MEMORY and cache_folder() else ():
            with suppress(OSError):  # This process then compiles them itself.
                quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
                process = stack.enter_context(subprocess.Popen([sys.executable, "-Pm", __name__, stage], **quiet))  # type: ignore[call-overload]
                stack.callback(process.kill)
                if stage == STRANDS:  # They take longest. The others are ready by the time that they are needed.
                    stack.enter_context(compiled_elsewhere("clickbraid.kernels.braid", process.wait))

    with ExitStack() as stack, on_first_compile(start):
        yield


def rehearse(stage: str) -> None:
    """Run a stage on a few made-up views."""
    steps = np.random.default_rng(0).integers(6, size=600)
    views = pl.DataFrame({"session": np.arange(600) // 6, "step": steps}).select(
        "session",
        page=pl.format("/{}/{}", pl.col("session") % 2, "step"),
        time=pl.from_epoch(2 * 10**9 + pl.row_index().cast(pl.Int64) * 20 + pl.col("step")),
    )
    views = views.with_columns(referrer=pl.col("page").shift().over("session"))
    if stage == STRANDS:
        Separator().fit(views)
    else:
        with Workspace() as workspace:
            with_answers(analyze(open_input(views), {"separator": "none", "goals": ["/1/5"]}, workspace, None))


if __name__ == "__main__":
    gc.disable()  # The process is too short-lived to need it.
    rehearse(sys.argv[1])
