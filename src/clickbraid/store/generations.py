"""The folder of a history, which changes from one whole generation to the next in a single step.

    site/report.html -> .history/current/report.html, and so on for each of `FILES`
    site/.history/current -> 17
    site/.history/17/views.parquet/2026-03-02_17.parquet

A draft begins as hard links to the current generation's files, so a file in it is replaced and never written to.
Pointing `current` at the finished draft is the one moment at which the history changes.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock

from clickbraid.errors import InputError
from clickbraid.read.inputs import RESULT_FILES
from clickbraid.tables.files import writing_to

HISTORY, CURRENT, DRAFT, MANIFEST, PRIVATE = ".history", "current", "draft", "manifest.json", "private"


class DamageError(Exception):
    """A file of a draft is not as it was written."""


def current_generation(folder: Path) -> Path | None:
    """None if the folder holds no history. A copy that lost its links is read from its newest generation."""
    link = folder / HISTORY / CURRENT
    if link.is_symlink() and link.is_dir():
        return link.parent / link.readlink()
    numbered = [place for place in link.parent.glob("*") if place.name.isdecimal()]
    return max(numbered, key=lambda place: int(place.name), default=None)


def damaged(folder: Path, cause: object) -> InputError:
    return InputError(
        f"The history in {folder} is damaged ({cause}), and was left as it is. "
        "Restore the folder from a backup, or start a new history in another one."
    )


def check_generation(generation: Path, *, private: bool) -> None:
    """Raise an OSError or a ValueError unless each file has the size that it was written with."""
    for name, size in msgspec.json.decode((generation / MANIFEST).read_bytes(), type=dict[str, int]).items():
        if (private or not name.startswith(PRIVATE)) and (generation / name).stat().st_size != size:
            raise ValueError(f"{name} has changed")


@contextmanager
def only_writer(folder: Path) -> Iterator[Path | None]:
    """Wait for any other update to end. Gives the current generation, once it is known to be whole."""
    with writing_to(folder, "-o"):
        (folder / HISTORY).mkdir(parents=True, exist_ok=True)
    with FileLock(folder / HISTORY / "lock"):
        if generation := current_generation(folder):
            try:
                check_generation(generation, private=True)
            except (OSError, ValueError) as error:
                raise damaged(folder, error) from error
            _make_current(generation)  # A kill or a copy may have left that undone.
        yield generation


@contextmanager
def next_generation(folder: Path, current: Path | None) -> Iterator[tuple[Path, int]]:
    """Gives a draft and its number. It becomes the current generation if the block succeeds."""
    draft, number = folder / HISTORY / DRAFT, int(current.name) + 1 if current else 1
    shutil.rmtree(draft, ignore_errors=True)
    try:
        with writing_to(folder, "-o"):
            if current:
                shutil.copytree(current, draft, copy_function=_link_or_copy)
            draft.mkdir(exist_ok=True)
            (draft / PRIVATE).mkdir(exist_ok=True)
            (draft / PRIVATE).chmod(0o700)
            yield draft, number
            _seal(draft)
            _make_current(draft.replace(draft.with_name(str(number))))
    except DamageError as error:
        raise damaged(folder, error) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def new_file(file: Path, *, private: bool = False) -> Path:
    """Put an empty file in a draft, in place of any that it shares with the current generation."""
    file.parent.mkdir(exist_ok=True)
    file.unlink(missing_ok=True)
    file.touch(0o600 if private else 0o666)
    return file


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _seal(draft: Path) -> None:
    """List the files, and have what is new on the disk before anything points to it."""
    manifest, sizes, unsynced = new_file(draft / MANIFEST), {}, [draft]
    for place in draft.rglob("*"):
        status = place.stat()
        if place.is_file() and place.parent != draft:  # Those at the top can be made again.
            sizes[place.relative_to(draft).as_posix()] = status.st_size
        if status.st_nlink == 1 or place.is_dir():
            unsynced.append(place)
    manifest.write_bytes(msgspec.json.encode(sizes))
    _sync(*unsynced)


def _sync(*places: Path) -> None:
    for place in places if os.name == "posix" else ():
        descriptor = os.open(place, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _make_current(generation: Path) -> None:
    inside = generation.parent
    for name in RESULT_FILES:
        _point(inside.parent / name, Path(HISTORY, CURRENT, name), inside)
    _point(inside / CURRENT, Path(generation.name), inside)
    if others := [place for place in inside.iterdir() if place.name not in (generation.name, CURRENT, "lock")]:
        _sync(inside)
        for place in others:
            shutil.rmtree(place, ignore_errors=True)


def _point(link: Path, target: Path, scratch: Path) -> None:
    if link.is_symlink() and link.readlink() == target:
        return
    made = scratch / "link"
    made.unlink(missing_ok=True)
    made.symlink_to(target)
    if link.is_dir() and not link.is_symlink():  # A copy of the folder followed the link.
        shutil.rmtree(link)
    made.replace(link)
