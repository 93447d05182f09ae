"""Counting the rows of tables that may not fit in memory."""

from collections import Counter, defaultdict
from typing import Any

import polars as pl

ALL = -2  # The scope of all sessions. Every other scope is a cluster's id.
ROWS_AT_ONCE = 1_000_000

Tallies = dict[int, Counter[Any]]


def count_rows(table: pl.LazyFrame, *keys: pl.Expr | str, where: pl.Expr | bool = True) -> pl.DataFrame:
    """The `count` of rows with each value of `keys`.

    It takes a slice at a time, because with many distinct keys Polars' streaming group-by holds on to every row.
    """
    counts: list[pl.LazyFrame] = []
    for start in range(0, max(table.select(pl.len()).collect().item(), 1), ROWS_AT_ONCE):
        rows = table.slice(start, ROWS_AT_ONCE).filter(where).select(*keys, count=pl.lit(1, pl.Int64))
        total = pl.concat([*counts, rows]).group_by(pl.exclude("count")).sum().collect()
        counts = [total.lazy()]
    return total


def count_by(sessions: pl.LazyFrame, *keys: pl.Expr | str) -> pl.DataFrame:
    """The `count` of sessions with each value of `keys`, in each `cluster` and in `ALL`."""
    counts = count_rows(sessions, "cluster", *keys)
    together = counts.with_columns(pl.lit(ALL, counts["cluster"].dtype).alias("cluster"))
    return pl.concat([counts, together.group_by(pl.exclude("count")).sum()])


def tally(counts: pl.DataFrame) -> Tallies:
    """What `count_by` gives, for look-up by scope and key."""
    tallies: Tallies = defaultdict(Counter)
    for scope, *key, count in counts.iter_rows():
        tallies[scope][key[0] if len(key) == 1 else tuple(key)] = count
    return tallies


def tally_items(sessions: pl.LazyFrame, column: str) -> Tallies:
    """The sessions that have each item of a column of lists."""
    items = count_by(sessions, column).explode(column).drop_nulls()
    return tally(items.group_by("cluster", column).sum())


def top_counts(counts: pl.DataFrame, name: str, most: int) -> pl.DataFrame:
    """Each scope's largest counts, in order."""
    large = counts.filter(pl.col("count") >= pl.col("count").top_k(most).min().over("cluster"))
    return large.sort("count", name, descending=[True, False]).filter(pl.int_range(pl.len()).over("cluster") < most)
