"""Li's three rules of user identification and three of session identification."""

import numpy as np
import polars as pl

from clickbraid.kernels.li_visits import NO_REFERRER, NOT_LOGGED, OUTSIDE, split_sessions, split_users
from clickbraid.sessions.rules import VisitRules
from clickbraid.tables.distinct import codes_in


def identify(views: pl.DataFrame, rules: VisitRules, links: pl.DataFrame | None) -> tuple[pl.DataFrame, dict[str, int]]:
    """Give `visitor` and `session` to views in order of address and time, and count the users after each rule."""
    views = views.sort("visitor_key", "agent", maintain_order=True)
    own_referrer = pl.when(pl.col("source") == "internal").then("referrer")
    names = pl.concat([views["page"], views.select(own_referrer).to_series().drop_nulls()]).unique(maintain_order=True)
    referrer = (
        pl.when(pl.col("referrer").is_null())
        .then(NO_REFERRER if rules.has_referrers else NOT_LOGGED)
        .when(own_referrer.is_null())
        .then(OUTSIDE)
        .otherwise(pl.Series(codes_in(views["referrer"], names)))
    )
    views = views.with_columns(
        starts_client=pl.struct("visitor_key", "agent").is_first_distinct(),
        page_code=codes_in(views["page"], names),
        referrer_code=referrer.cast(pl.Int32),
    )
    site_map = _site_map(links, names)
    views = views.with_columns(
        visitor=split_users(*_arrays(views, "starts_client", "page_code", "referrer_code"), *site_map)
    ).sort("visitor", maintain_order=True)
    clicks = _arrays(views, "visitor", "time", "page_code", "referrer_code")
    views = views.with_columns(session=split_sessions(*clicks, len(names), round(rules.timeout * 1e6)))
    counts = {
        "users by address": views["visitor_key"].n_unique(),
        "users by address, browser and system": int(views["starts_client"].sum()),
        "users by reachable pages": views["visitor"].n_unique(),
    }
    return views.sort("session", maintain_order=True), counts


def _arrays(views: pl.DataFrame, *columns: str) -> list[np.ndarray]:
    return [views[column].to_physical().to_numpy(writable=True) for column in columns]


def _site_map(links: pl.DataFrame | None, names: pl.Series) -> tuple[np.ndarray, np.ndarray, bool]:
    """The offsets and targets of each page's links to pages that were viewed, and whether there is a map at all."""
    edges = pl.DataFrame(schema={"source": pl.String, "target": pl.String}) if links is None else links
    edges = edges.select("source", "target").drop_nulls()
    sources, targets = codes_in(edges["source"], names), codes_in(edges["target"], names)
    known = (sources >= 0) & (targets >= 0)
    offsets = np.concatenate([[0], np.bincount(sources[known], minlength=len(names)).cumsum()]).astype(np.int64)
    return offsets, targets[known][np.argsort(sources[known])], len(edges) > 0
