"""Counting the rows of tables that may not fit in memory."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from clickbraid.tables.distinct import encode
from clickbraid.tables.memory import Memory, narrowest

ALL = -2  # The scope of all sessions. Every other scope is a cluster's id.
ROWS_AT_ONCE = 1_000_000

Tallies = dict[int, Counter[Any]]
Key = pl.Expr | str


def count_rows(table: pl.LazyFrame, *keys: Key, where: pl.Expr | bool = True) -> pl.DataFrame:
    """The `count` of rows with each value of `keys`.

    It takes a slice at a time, because with many distinct keys Polars' streaming group-by holds on to every row.
    """
    starts = _slice_starts(table.select(pl.len()).collect().item())
    return _added(_count(table.slice(start, ROWS_AT_ONCE).filter(where), keys) for start in starts)


def _slice_starts(rows: int) -> range:
    return range(0, max(rows, 1), ROWS_AT_ONCE)


def _count(rows: pl.LazyFrame, keys: Iterable[Key]) -> pl.DataFrame:
    return rows.group_by(*keys).agg(count=pl.len().cast(pl.Int64)).collect()


def _added(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    total = None
    for part in parts:
        total = part if total is None else pl.concat([total, part]).group_by(pl.exclude("count")).sum()
    assert total is not None
    return total


@dataclass(frozen=True, eq=False)
class Sessions:
    """The sessions to count: all of a `table`, or those that are `chosen`.

    For a choice, each key is turned into codes once and kept in `memory`, so that the next choice is counted quickly.
    """

    table: pl.LazyFrame
    chosen: np.ndarray | None = None
    memory: Memory = Memory(0)  # noqa: RUF009

    def select(self, *columns: Key) -> pl.LazyFrame:
        """Some columns of the sessions."""
        selected = self.table.select(columns)
        if self.chosen is None:
            return selected
        return self.memory.remember(_name(columns), selected.collect).filter(self._mask).lazy()

    def count_by(
        self, *keys: Key, then: Callable[[pl.DataFrame], pl.DataFrame] = lambda counts: counts
    ) -> pl.DataFrame:
        """The `count` of sessions with each value of `keys`, in each `cluster` and in `ALL`.

        `then` turns a slice's counts into counts of something else, and so works on distinct values.
        """
        parts = (then(self._count_slice(start, ("cluster", *keys))) for start in _slice_starts(self._size))
        counts = _added(part.group_by(pl.exclude("count")).sum() for part in parts)
        together = counts.with_columns(pl.lit(ALL, counts["cluster"].dtype).alias("cluster"))
        return pl.concat([counts, together.group_by(pl.exclude("count")).sum()])

    def _count_slice(self, start: int, keys: tuple[Key, ...]) -> pl.DataFrame:
        rows = self.table.slice(start, ROWS_AT_ONCE)
        if self.chosen is None:
            return _count(rows, keys)
        codes, distinct = self.memory.remember((_name(keys), start), partial(_encode_rows, rows.select(keys)))
        counts = np.bincount(codes.take(self._rows[start]), minlength=len(distinct))
        return distinct.with_columns(count=counts).filter(counts > 0)

    @cached_property
    def _size(self) -> int:
        return int(self.table.select(pl.len()).collect().item()) if self.chosen is None else len(self.chosen)

    @cached_property
    def _mask(self) -> pl.Series:
        return pl.Series(self.chosen)

    @cached_property
    def _rows(self) -> dict[int, np.ndarray]:
        assert self.chosen is not None
        return {start: np.flatnonzero(self.chosen[start : start + ROWS_AT_ONCE]) for start in _slice_starts(self._size)}


def _name(keys: Iterable[Key]) -> tuple[str, ...]:
    return tuple(map(str, keys))


def _encode_rows(rows: pl.LazyFrame) -> tuple[np.ndarray, pl.DataFrame]:
    table = rows.collect()
    hashes = table.hash_rows()
    return narrowest(encode(hashes).codes), table[hashes.arg_unique()]


def tally(counts: pl.DataFrame) -> Tallies:
    """What `Sessions.count_by` gives, for look-up by scope and key."""
    tallies: Tallies = defaultdict(Counter)
    for scope, *key, count in counts.iter_rows():
        tallies[scope][key[0] if len(key) == 1 else tuple(key)] = count
    return tallies


def tally_items(sessions: Sessions, column: str) -> Tallies:
    """The sessions that have each item of a column of lists."""
    return tally(sessions.count_by(column, then=lambda lists: lists.explode(column).drop_nulls()))


def top_counts(counts: pl.DataFrame, name: str, most: int) -> pl.DataFrame:
    """Each scope's largest counts, in order."""
    large = counts.filter(pl.col("count") >= pl.col("count").top_k(most).min().over("cluster"))
    return large.sort("count", name, descending=[True, False]).filter(pl.int_range(pl.len()).over("cluster") < most)
