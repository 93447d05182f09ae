"""What surrounds every command: its threads, progress, warnings, and errors as exit statuses."""

import io
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer
from rich.console import Console
from rich.text import Text

from clickbraid.errors import ClickbraidError, OptionError, warnings_to

if TYPE_CHECKING:
    from rich.progress import Progress

UNUSABLE_INPUT, WRONG_CALL = 1, 2
SECONDS_BEFORE_PROGRESS = 0.7


class Terminal:
    """Results go to `out`, and all else to stderr."""

    def __init__(self, quiet: bool) -> None:
        self.out = Console(quiet=quiet, highlight=False)
        self._side = Console(stderr=True, highlight=False)
        self._quiet, self._bar, self._stage = quiet, self._new_bar(), ""
        self._started = self._stage_started = time.monotonic()

    def say(self, text: str) -> None:
        """Print a line of the result. It stays one line, so that a path in it can be copied."""
        self.out.print(_text(text), soft_wrap=True)

    def tell(self, label: str, message: str, colour: str) -> None:
        self._side.print(Text.assemble((label, f"bold {colour}"), _text(message)), soft_wrap=True)

    def progress(self, stage: str, done: int, total: int) -> None:
        """Show how far long work has come. Only reading counts in a unit that users know."""
        if not self._side.is_terminal or self._quiet:
            return
        if stage != self._stage:
            self._stage, self._stage_started = stage, time.monotonic()
            self._bar.reset(self._bar.task_ids[0], description=stage, rate="")
        seconds = time.monotonic() - self._stage_started
        rate = f"{done / seconds / 1e6:,.0f} MB/s" if stage == "Reading" and seconds else ""
        self._bar.update(self._bar.task_ids[0], completed=done, total=total, rate=rate)
        if time.monotonic() - self._started > SECONDS_BEFORE_PROGRESS:
            self._bar.start()

    def end_progress(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def _new_bar(self) -> "Progress":
        from rich.progress import Progress, SpinnerColumn

        bar = Progress(
            SpinnerColumn(), *Progress.get_default_columns(), "{task.fields[rate]}", console=self._side, transient=True
        )
        bar.add_task("", rate="")
        return bar


def _text(message: str) -> Text:
    from clickbraid.report.words import plain

    return Text(plain(message))


@contextmanager
def running(quiet: bool = False, threads: int | None = None) -> Iterator[Terminal]:
    """Enter this before importing Polars, which reads its number of threads once."""
    if threads is not None:
        if threads < 1:
            raise typer.BadParameter("must be at least 1", param_hint="--threads")
        os.environ["POLARS_MAX_THREADS"] = str(threads)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A pipe's encoding may have no arrows.
    terminal = Terminal(quiet)

    from clickbraid.kernels.jit import on_first_compile

    def announce() -> None:
        if not quiet:
            terminal.tell("Note: ", "Compiling for this machine. It takes a while, and is kept for later.", "cyan")

    try:
        with warnings_to(lambda message: terminal.tell("Warning: ", message, "yellow")), on_first_compile(announce):
            yield terminal
    except (ClickbraidError, OSError) as error:
        terminal.tell("Error: ", str(error), "red")
        raise typer.Exit(WRONG_CALL if isinstance(error, OptionError) else UNUSABLE_INPUT) from error
    finally:
        terminal.end_progress()
