"""The same agents come back in every chunk of a log, so what was found out about them is kept."""

from collections.abc import Callable

import polars as pl

from clickbraid.tables.distinct import codes_in, encode

MOST_REMEMBERED = 20_000


class Memo:
    """Like `per_distinct`, for many columns in turn. Threads may share one: a race only repeats some work."""

    def __init__(self, describe: Callable[[pl.Series], pl.DataFrame]) -> None:
        self._describe = describe
        # Hashes, because a text would keep its whole chunk in memory.
        self._known = pl.Series(dtype=pl.UInt64), pl.DataFrame()

    def __call__(self, texts: pl.Series) -> pl.DataFrame:
        codes, distinct = encode(texts)
        (known, facts), hashes = self._known, distinct.hash()
        rows = codes_in(hashes, known)
        is_new = rows < 0
        if is_new.any() or facts.is_empty():
            rows[is_new] = range(len(known), len(known) + is_new.sum())
            known = pl.concat([known, hashes.filter(is_new)], rechunk=True)
            facts = pl.concat([facts, self._describe(distinct.filter(is_new))], how="diagonal", rechunk=True)
            if len(known) <= MOST_REMEMBERED:
                self._known = known, facts
        return facts.gather(rows[codes])
