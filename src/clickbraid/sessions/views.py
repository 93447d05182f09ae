"""From screened rows to people's views in click order. Learning and applying share these steps."""

import polars as pl

from clickbraid.clean import li2009
from clickbraid.clean.steps import link_form_results
from clickbraid.clean.visits import Norms, judge_visits
from clickbraid.pages import PageRules
from clickbraid.sessions.options import VisitOptions
from clickbraid.sessions.screening import is_log
from clickbraid.tables.sifted import Sifted, sift


def people_views(screened: pl.DataFrame, pages: PageRules, norms: Norms, options: VisitOptions) -> Sifted:
    """The views among the rows of whole visitors, in order and with their pages named."""
    if not is_log(screened):
        return sift(name_pages(_in_order(screened), pages).with_columns(reason=None))
    if options.rules == "li2009":
        views, dropped = sift(screened.with_columns(li2009.why_dropped(options)))
        return Sifted(name_pages(_in_order(views), pages), dropped)
    requests, evidence = split_evidence(screened)
    views, dropped = sift(judge_visits(name_pages(requests, pages), evidence, norms, options.disable))
    spent = evidence.select("position", reason=pl.col("verdict").cast(pl.String))
    return Sifted(link_form_results(views), pl.concat([dropped, spent]))


def split_evidence(screened: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows that may be views, in order, and those that only tell about their visitor."""
    if not is_log(screened):
        return _in_order(screened), screened.clear()
    evidence = screened.select("position", "visitor_key", "time", "kind", "verdict").drop_nulls("verdict")
    return _in_order(screened.filter(pl.col("verdict").is_null())), evidence


def _in_order(rows: pl.DataFrame) -> pl.DataFrame:
    """By visitor, then time, then line. An event with no time stays after the one before it."""
    if "time" not in rows.columns:
        return rows.sort("visitor_key", "position")
    if not rows["time"].has_nulls():
        return rows.sort("visitor_key", "time", "position")
    time = pl.col("time").forward_fill().over("visitor_key")
    return rows.sort("position").sort("visitor_key", time, "position")


def name_pages(rows: pl.DataFrame, pages: PageRules) -> pl.DataFrame:
    """Add `page` and `source`, and write `referrer` as a page or a host."""
    named = rows.with_columns(page=pages.pages(rows["path"], rows["query"]))
    if "referrer" not in rows.columns:
        return named
    return named.with_columns(
        referrer=pages.referrers(rows["referrer"]), source=pages.sources(rows["referrer"], rows["query"])
    )
