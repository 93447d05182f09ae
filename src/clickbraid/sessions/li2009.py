"""Li's three rules of user identification and three of session identification."""

import numpy as np
import polars as pl

from clickbraid.kernels.li_visits import NO_REFERRER, NOT_LOGGED, OUTSIDE, split_sessions, split_users
from clickbraid.sessions.rules import VisitRules
from clickbraid.tables.distinct import codes_in


def identify(views: pl.DataFrame, rules: VisitRules, links: pl.DataFrame | None) -> tuple[pl.DataFrame, dict[str, int]]:
    """Give `visitor` and `session` to views in order of address and time, and count the users after each rule."""
    views = views.sort("visitor_key", "agent", maintain_order=True)
    starts_client = views.select(pl.struct("visitor_key", "agent").is_first_distinct()).to_series()
    names = pl.concat([views["page"], views.filter(source="internal")["referrer"]]).unique(maintain_order=True)
    pages, referrers = codes_in(views["page"], names), codes_in(views["referrer"], names)
    referrers[(views["source"] != "internal").to_numpy()] = OUTSIDE
    referrers[views["referrer"].is_null().to_numpy()] = NO_REFERRER if rules.has_referrers else NOT_LOGGED

    users = split_users(starts_client.to_numpy(), pages, referrers, *_site_map(links, names))
    by_user = np.argsort(users, kind="stable")
    times = views["time"].dt.epoch("us").to_numpy()
    sessions = split_sessions(
        users[by_user], times[by_user], pages[by_user], referrers[by_user], len(names), round(rules.timeout * 1e6)
    )
    views = views[by_user].with_columns(visitor=users[by_user], session=sessions)
    counts = {
        "users by address": views["visitor_key"].n_unique(),
        "users by address, browser and system": int(starts_client.sum()),
        "users by reachable pages": views["visitor"].n_unique(),
    }
    return views.sort("session", maintain_order=True), counts


def _site_map(links: pl.DataFrame | None, names: pl.Series) -> tuple[np.ndarray, np.ndarray, bool]:
    """The offsets and targets of each page's links to pages that were viewed, and whether there is a map at all."""
    edges = pl.DataFrame(schema={"source": pl.String, "target": pl.String}) if links is None else links
    edges = edges.select("source", "target").drop_nulls()
    sources, targets = codes_in(edges["source"], names), codes_in(edges["target"], names)
    known = (sources >= 0) & (targets >= 0)
    offsets = np.concatenate([[0], np.bincount(sources[known], minlength=len(names)).cumsum()]).astype(np.int64)
    return offsets, targets[known][np.argsort(sources[known])], len(edges) > 0
