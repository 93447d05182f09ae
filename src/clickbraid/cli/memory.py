"""Saying so when memory runs out. Python then raises an error, Polars aborts, and a container kills without a word."""

import ctypes
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

ADVICE = "Give a lower --memory, such as 500MB, or fewer --threads."
NEARLY_ALL, SECONDS_BETWEEN_LOOKS = 0.9, 0.25
NO_MEMORY = re.compile("(?:start new|spawn).* thread|Cannot allocate memory")


@contextmanager
def explaining_lack_of_memory() -> Iterator[None]:
    handler = ctypes.CFUNCTYPE(None, ctypes.c_int)(_on_abort)  # Python's own handlers would run too late.
    if os.name == "posix":
        ctypes.CDLL(None).signal(signal.SIGABRT, handler)
    threading.Thread(target=_watch, daemon=True).start()
    try:
        yield
    except BaseException as error:  # A panic in Polars is no Exception.
        if not (isinstance(error, MemoryError) or NO_MEMORY.search(str(error))):
            raise
        _say(f"Error: Memory ran out. {ADVICE}")
        raise SystemExit(1) from error
    finally:
        signal.signal(signal.SIGABRT, signal.SIG_DFL)


def _on_abort(number: int) -> None:
    _say(f"Error: A library gave up, most likely because memory ran out. {ADVICE}")
    os._exit(1)


def _watch() -> None:
    """Speak before the system kills the process, as nothing can be said after."""
    while True:
        time.sleep(SECONDS_BETWEEN_LOOKS)
        used_share = getattr(sys.modules.get("clickbraid.machine"), "used_share_of_memory", None)  # Once it is loaded.
        if used_share and used_share() > NEARLY_ALL:
            _say(f"Warning: Memory is nearly used up, so this run may be killed. {ADVICE}")
            return


def _say(message: str) -> None:
    os.write(sys.stderr.fileno(), f"{message}\n".encode())
