"""What clickbraid raises and warns of. Each message names the cause and the remedy."""

import warnings
from collections.abc import Mapping
from typing import TypeVar

Choice = TypeVar("Choice")


class ClickbraidError(Exception):
    """The base of every error that clickbraid raises on purpose."""


class InputError(ClickbraidError, ValueError):
    """A file or table can't be used."""


class OptionError(ClickbraidError, ValueError):
    """An option or a config key is wrong."""


class ClickbraidWarning(UserWarning):
    """The result stands, but there is something about it that its reader should know."""


def warn(message: str) -> None:
    """Warn the caller. `analyze` also copies the message into its summary and report."""
    warnings.warn(message, ClickbraidWarning, stacklevel=3)


def choose(option: str, name: str, choices: Mapping[str, Choice]) -> Choice:
    """Look up an option's value in the table of what it can be."""
    if name not in choices:
        raise OptionError(f"Unknown {option} {name!r}. Choose from: {', '.join(choices)}.")
    return choices[name]
