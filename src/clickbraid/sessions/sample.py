"""A bounded sample of whole visitors to learn from."""

from collections.abc import Iterable

import polars as pl

from clickbraid.sessions.options import SAMPLE_VIEWS, VisitOptions
from clickbraid.sessions.screening import is_log

ROWS_PER_VIEW = 10
VISITOR_SHARE = 0.1


def sample_visitors(partitions: Iterable[pl.DataFrame], options: VisitOptions) -> pl.DataFrame:
    """The visitors with the lowest keys, until they hold enough views. Partitions come in rising ranges of keys.

    Only views that look like people's count toward enough, so that a log of robots is sampled more deeply. One
    visitor adds only its first rows, so that a single busy one can't fill the sample.
    """
    wanted = options.sample_views or SAMPLE_VIEWS[options.rules]
    taken, filled = [], 0.0
    for partition in partitions:
        visitors = _weigh(partition, most=max(int(wanted * VISITOR_SHARE), 1000))
        visitors = visitors.filter(filled + pl.col("weight").cum_sum() - pl.col("weight") < wanted * ROWS_PER_VIEW)
        taken.append(_first_rows(partition, visitors))
        filled += visitors["weight"].sum()
        if filled >= wanted * ROWS_PER_VIEW:
            break
    return pl.concat(taken, how="diagonal_relaxed")


def _weigh(partition: pl.DataFrame, most: int) -> pl.DataFrame:
    """Each visitor, in order, with its `weight` in the sample and the number of its possible views to `take`."""
    view, likely = pl.lit(True), pl.lit(True)
    if is_log(partition):
        view = pl.col("verdict").is_null()
        likely = (pl.col("kind") == "asset") | pl.col("referrer").is_not_null()
    visitors = partition.with_columns(view=view, likely=likely).group_by("visitor_key")
    visitors = visitors.agg(pl.sum("view"), pl.col("likely").any()).filter(pl.col("view") > 0)
    take = pl.col("view").cast(pl.Int64).clip(upper_bound=most)
    weight = take * pl.when("likely").then(ROWS_PER_VIEW).otherwise(1)
    return visitors.select("visitor_key", take=take, weight=weight, cut=pl.col("view") > most).sort("visitor_key")


def _first_rows(partition: pl.DataFrame, visitors: pl.DataFrame) -> pl.DataFrame:
    rows = partition.join(visitors.select("visitor_key", "cut", "take"), on="visitor_key")
    busy = rows.filter("cut").sort("position")
    view = pl.col("verdict").is_null() if is_log(partition) else pl.col("position").is_not_null()
    busy = busy.filter(view.cum_sum().over("visitor_key") <= pl.col("take"))
    return pl.concat([rows.filter(~pl.col("cut")), busy]).drop("cut", "take").sort("position")
