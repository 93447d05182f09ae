"""Replacing a result's files all at once, in a folder that may hold other things too.

The new files are written to a draft folder. Renaming that to `READY` is the one moment at which the result changes.
They are then moved into place. Whoever finds `READY` still there, after a kill, finishes the moving.
"""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from clickbraid.errors import OptionError
from clickbraid.read.inputs import RESULT_FILES
from clickbraid.store.generations import current_generation
from clickbraid.tables.files import check_can_hold_files, spare_inputs

MODEL, VIEWS, SESSIONS, FAILURES, REPORT, SUMMARY = FILES = RESULT_FILES
LOCK, DRAFT, READY = ".clickbraid-lock", ".clickbraid-draft", ".clickbraid-ready"


def holds_result(folder: Path) -> bool:
    return (folder / MODEL).exists() or (folder / READY).exists()


def check_folder(folder: Path, inputs: Iterable[str] = ()) -> None:
    """Refuse a folder in which a result would overwrite anything but an earlier result."""
    if current_generation(folder):
        raise OptionError(f"{folder} holds a history, which only `update` may change. Choose another folder.")
    check_can_hold_files(folder)
    spare_inputs((folder / name for name in FILES), inputs)
    in_the_way = [name for name in FILES if (folder / name).exists()]
    if in_the_way and not holds_result(folder):
        raise OptionError(
            f"{folder / in_the_way[0]} is not part of a clickbraid result, and would be overwritten. "
            "Move it, or choose another folder."
        )


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Gives a folder to write `FILES` in. They replace the result in `folder` if the block succeeds."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / LOCK):
        _finish(folder)
        check_folder(folder)
        draft = folder / DRAFT
        shutil.rmtree(draft, ignore_errors=True)  # Left by a run that was killed.
        try:
            draft.mkdir(0o700)
            yield draft
            for name in FILES:
                with (draft / name).open("rb+") as written:
                    os.fsync(written.fileno())
            draft.replace(folder / READY)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            _finish(folder)


@contextmanager
def reading(folder: Path) -> Iterator[dict[str, Path]]:
    """Gives the files of one whole result, which no run replaces during the block."""
    with ExitStack() as stack:
        with suppress(OSError):  # A folder that can't be written can still be read.
            if sys.platform == "win32" or (folder / READY).exists():
                stack.enter_context(FileLock(folder / LOCK))
                _finish(folder)
            else:  # This lock writes nothing.
                import fcntl

                fcntl.flock(stack.enter_context((folder / LOCK).open("rb")), fcntl.LOCK_SH)
        yield {name: ready if (ready := folder / READY / name).exists() else folder / name for name in FILES}


def _finish(folder: Path) -> None:
    if (folder / READY).exists():
        for name in FILES:
            with suppress(FileNotFoundError):  # Moved before the kill.
                (folder / READY / name).replace(folder / name)
        (folder / READY).rmdir()
