"""How a step says what it kept and why it dropped the rest, so that the counts always add up."""

from typing import NamedTuple

import polars as pl


class Sifted(NamedTuple):
    """Each row of a step's input is in `rows`, or has its `position` and one `reason` in `dropped`."""

    rows: pl.DataFrame
    dropped: pl.DataFrame


def sift(rows: pl.DataFrame) -> Sifted:
    """Drop the rows whose `reason` is set."""
    return Sifted(
        rows.filter(pl.col("reason").is_null()).drop("reason"),
        rows.select("position", pl.col("reason").cast(pl.String)).drop_nulls("reason"),
    )
