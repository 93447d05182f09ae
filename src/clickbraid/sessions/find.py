"""The sessions of one partition, by rules that are already learned."""

from typing import NamedTuple

import polars as pl

from clickbraid.clean.visits import judge_visits
from clickbraid.sessions import li2009
from clickbraid.sessions.events import link_named_events
from clickbraid.sessions.options import VisitOptions
from clickbraid.sessions.rules import VisitRules
from clickbraid.sessions.screening import is_log
from clickbraid.sessions.views import evidence_in, judged_by_default, name_pages, possible_views
from clickbraid.visitors import split_shared_logins

VIEW_COLUMNS = (
    *("visitor", "session", "position", "time", "page", "group", "referrer", "source", "device", "method", "bytes"),
    *("tab", "user_id", "session_id", "label"),
)


class Found(NamedTuple):
    """A partition's views, its other rows with their reasons, and tallies that add up across partitions."""

    views: pl.DataFrame
    dropped: pl.DataFrame
    counts: dict[str, int]


def find_sessions(
    partition: pl.DataFrame, rules: VisitRules, options: VisitOptions, links: pl.DataFrame | None = None
) -> Found:
    """Find the views, visitors and sessions among the screened rows of whole visitors, given in any order.

    The views are sorted by `visitor`, `session` and click order; both are numbered from 0. Only Li's third rule of
    user identification uses `links`, whose `source` and `target` are pages.
    """
    partition = split_shared_logins(partition)
    views, dropped = possible_views(partition, options)
    views = name_pages(views, rules.pages)
    if judged_by_default(partition, options):
        views, no_steps = judge_visits(views, evidence_in(partition), rules.norms, options.disable)
        dropped = pl.concat([dropped, no_steps])
    counts: dict[str, int] = {}
    if is_log(partition) and options.rules == "li2009":
        views, counts = li2009.identify(views, rules, links)
    else:
        views = _cut(views.with_columns(visitor=pl.col("visitor_key").rle_id()), rules.timeout)
    if not is_log(partition) and rules.has_referrers and "referrer" in views.columns:
        views = link_named_events(views)
    if "known_source" in views.columns:
        views = views.with_columns(source=pl.coalesce(name for name in ("known_source", "source") if name in views))
    views = views.with_columns(
        pl.col("visitor", "session").rle_id().cast(pl.Int64), group=rules.groups.of(views["page"])
    )
    if "device" in views.columns:
        views = views.cast({"device": pl.String})
    return Found(views.select(name for name in VIEW_COLUMNS if name in views.columns), dropped, counts)


def _cut(views: pl.DataFrame, timeout: float) -> pl.DataFrame:
    """A session ends at a pause longer than the timeout, unless its rows say which session they belong to."""
    starts = pl.col("visitor").diff() != 0
    if "time" in views.columns:
        starts |= pl.col("time").forward_fill().diff().dt.total_microseconds() > timeout * 1e6
    views = views.with_columns(session=starts.fill_null(False).cum_sum())
    if "session_id" not in views.columns:
        return views
    unnamed = pl.when(pl.col("session_id").is_null()).then("session")
    first_row = pl.min("index").over("visitor", "session_id", unnamed)
    return views.with_row_index().with_columns(session=first_row).sort("session", "index")
