"""A bounded sample of whole visitors to learn from."""

from collections.abc import Iterable

import polars as pl

from clickbraid.sessions.options import SAMPLE_VIEWS, VisitOptions
from clickbraid.sessions.screening import is_log
from clickbraid.sessions.views import judged_by_default

DOUBTFUL_WEIGHT = 0.25
VISITOR_SHARE, VISITOR_VIEWS = 0.1, 1000


def sample_visitors(partitions: Iterable[pl.DataFrame], options: VisitOptions) -> pl.DataFrame:
    """The visitors with the lowest keys, until they hold enough views. Partitions come in rising ranges of keys.

    A visitor who shows no asset and no referrer counts for less, so that a log full of robots is sampled more
    deeply. A very busy visitor gives only its first rows.
    """
    wanted = options.sample_views or SAMPLE_VIEWS[options.rules]
    most = max(int(wanted * VISITOR_SHARE), VISITOR_VIEWS)
    taken, held = [], 0.0
    for partition in partitions:
        view = pl.col("verdict").is_null() if is_log(partition) else pl.col("position").is_not_null()
        likely = pl.lit(True)
        if judged_by_default(partition, options):
            likely = (pl.col("kind") == "asset") | pl.col("referrer").is_not_null()
        weight = pl.col("views").clip(0, most) * pl.when("likely").then(1.0).otherwise(DOUBTFUL_WEIGHT)
        visitors = (
            partition.select("visitor_key", views=view, likely=likely)
            .group_by("visitor_key")
            .agg(pl.sum("views"), pl.col("likely").any(), busy=pl.len() > most)
            .filter(pl.col("views") > 0)
            .sort("visitor_key")
            .filter(held + weight.cum_sum() - weight < wanted)
        )
        rows = partition.join(visitors.select("visitor_key", "busy"), on="visitor_key")
        taken += [rows.filter(~pl.col("busy")), _first_rows(rows.filter("busy"), view, most)]
        held += visitors.select(weight.sum()).item()
        if held >= wanted:
            break
    return pl.concat(taken, how="diagonal_relaxed").drop("busy").sort("position")


def _first_rows(rows: pl.DataFrame, view: pl.Expr, most: int) -> pl.DataFrame:
    """Evidence is cut by its seconds, because how many lines a second it has depends on where chunks ended."""
    order = pl.col("position")
    if is_log(rows):
        order = pl.when(view).then(order).otherwise(pl.col("time").dt.epoch("s"))
    return rows.filter(order.rank("dense").over("visitor_key", view) <= most)
