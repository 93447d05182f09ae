"""Requests that an open tab repeats by the clock."""

import polars as pl

from clickbraid.clean.tracing import assets_follow, is_steady, rows_of

# How many intervals must equal the one before, and the longest interval in seconds. A page that asks for another URL
# is soon believed. One that is itself asked for again may be a person's reload, or their next visit.
CALL_TICKS, SLOWEST_CALLS = 3, 3600
RELOAD_TICKS, SLOWEST_RELOADS = 8, 900
TICKING_SHARE = 0.4
CACHE_BUSTER = "[0-9.]{10,}"


def are_polls(traced: pl.DataFrame, evidence: pl.DataFrame) -> pl.Series:
    """Whether each request is one of a visitor's many for one page, at an even interval.

    The first is one too, unless it showed a page: the visitor came to it directly, loaded assets or clicked on.
    """
    series, interval = pl.col("series"), pl.col("interval")
    counts = traced["series"].value_counts()
    repeated = counts.filter(pl.col("count") > CALL_TICKS + 1)["series"]
    columns = ("visitor_key", "time", "path", "query", "page", "referrer", "source", "gap", "again", "steady")
    rows = traced.select(*columns, "referred", "series").with_row_index()
    rows = rows.filter(series.is_in(repeated.implode())).sort(series, "index")
    rows = rows.with_columns(
        interval=pl.when(series == series.shift()).then(pl.col("time").diff().dt.total_microseconds() / 1e6),
        called=(pl.col("source") == "internal") & (pl.col("referrer") != pl.col("page")) & ~pl.col("referred"),
    )
    called, again, query = pl.col("called"), pl.col("again"), pl.col("query").str.replace_all(CACHE_BUSTER, "")
    tick = is_steady(interval) & (pl.col("path") == pl.col("path").shift())
    rows = rows.with_columns(
        # Other requests may come between two calls, but an even walk round several pages is no polling.
        call=tick & called & (interval <= SLOWEST_CALLS) & (again | ~pl.col("steady")),
        reload=tick & again & (interval <= SLOWEST_RELOADS) & query.eq_missing(query.shift()),
    )
    enough = (pl.sum("call") >= CALL_TICKS) | (pl.sum("reload") >= RELOAD_TICKS)
    polls = rows.filter((enough & ((pl.col("call") | pl.col("reload")).mean() >= TICKING_SHARE)).over(series))
    if len(polls):
        shown = ~called | assets_follow(rows_of(polls, evidence))
        polls = polls.filter((again & (interval <= SLOWEST_CALLS)) | ~shown)
    return pl.repeat(False, len(traced), eager=True).scatter(polls["index"], True)
