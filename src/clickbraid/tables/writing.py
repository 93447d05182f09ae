"""A failure to write, as an error that says where."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from clickbraid.errors import ClickbraidError


@contextmanager
def writing_to(place: object, option: str) -> Iterator[None]:
    """`option` is how the user names another place. Polars reports a full disk as an error of its own."""
    try:
        yield
    except (OSError, pl.exceptions.ComputeError) as error:
        raise ClickbraidError(f"Can't write to {place}: {error}. Make room, or name another with {option}.") from error
