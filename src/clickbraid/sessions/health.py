"""Warnings for a log that can't support the analysis. Each says what to change."""

import polars as pl

from clickbraid.clean.behaviour import behind_proxy
from clickbraid.sessions.options import VisitOptions
from clickbraid.sessions.screening import is_log
from clickbraid.tables.views import has

ENOUGH = 30
UNREADABLE_SHARE = 0.02
BACKWARD_SHARE = 0.2
UNSEEN_SHARE = 0.5


def check_health(
    sample: pl.DataFrame,
    views: pl.DataFrame,
    options: VisitOptions,
    *,
    lines: int = 0,
    rejected: int = 0,
) -> list[str]:
    """What is wrong with the input, from a screened sample, the views found in it, and the whole input's counts."""
    found = [_unreadable(lines, rejected), _unfiltered(sample, options)]
    if is_log(sample) and len(views):
        views = views.join(sample.select("position", client="visitor_key"), on="position")
        arrivals = _arrivals(views)
        found += [_proxy(sample, views), _no_referrers(sample), _no_agents(sample)]
        found += [_scrambled(views, arrivals), _sampled(arrivals)]
    return [warning for warning in found if warning]


def _unreadable(lines: int, rejected: int) -> str | None:
    if rejected <= UNREADABLE_SHARE * lines:
        return None
    return (
        f"{rejected:,} of {lines:,} lines ({rejected / lines:.0%}) could not be read. "
        "If the server has a format of its own, pass it with --log-format."
    )


def _unfiltered(sample: pl.DataFrame, options: VisitOptions) -> str | None:
    if not options.hosts or has(sample, "host") or sample.is_empty():
        return None
    return "The input doesn't say which host each request was for, so --host left nothing out. Log the host too."


def _proxy(sample: pl.DataFrame, views: pl.DataFrame) -> str | None:
    viewed = sample.join(views, on="position", how="semi")
    clients = viewed.group_by("address", pl.col("^(visitor_key|software)$")).agg(
        pl.col("browser").any(), steps=pl.len()
    )
    if not behind_proxy(clients):
        return None
    return (
        "Most views come from addresses that many browsers share, probably a proxy's or a CDN's, so several people "
        "count as one visitor. Have the server log the client's address, X-Forwarded-For or a cookie."
    )


def _no_referrers(sample: pl.DataFrame) -> str | None:
    if has(sample, "referrer"):
        return None
    return (
        "The log has no referrers, so sources are unknown, and tabs and Back clicks can only be guessed. "
        "Have the server log the Referer header, as the Combined format does."
    )


def _no_agents(sample: pl.DataFrame) -> str | None:
    if sample["browser"].any():
        return None
    return (
        "The log has no browsers' user agents, so robots are told only by their behaviour, and people who share an "
        "address count as one. Have the server log the User-Agent header, and any CDN pass it on."
    )


def _scrambled(views: pl.DataFrame, arrivals: pl.DataFrame) -> str | None:
    """A page can't be seen before the page that led to it. Nor do hours of traffic all fall in the same minute."""
    backward = (arrivals["seen_at"] > arrivals["time"]).drop_nulls()
    moments = views["time"].unique()
    many_hours = moments.dt.truncate("1h").n_unique() >= ENOUGH and len(moments) >= ENOUGH * 10
    if len(backward) >= ENOUGH and backward.sum() > BACKWARD_SHARE * len(backward):
        sign = f"{backward.sum() / len(backward):.0%} of clicks are logged before the page they were made on"
    elif many_hours and moments.dt.minute().n_unique() == 1:
        sign = "every view falls in the same minute of its hour"
    else:
        return None
    return (
        f"The times look scrambled: {sign}. The order of clicks, and so the paths, can't be trusted. "
        "Use the log as the server wrote it, and check that all servers' clocks agree."
    )


def _sampled(arrivals: pl.DataFrame) -> str | None:
    unseen = arrivals["seen_at"].null_count()
    if len(arrivals) < ENOUGH or unseen <= UNSEEN_SHARE * len(arrivals):
        return None
    return (
        f"The log looks sampled or incomplete: {unseen / len(arrivals):.0%} of clicks were made on a page that their "
        "visitor never asked for, so sessions are in pieces. Turn sampling off, include every server's log, "
        "or use the CDN's log if it caches pages."
    )


def _arrivals(views: pl.DataFrame) -> pl.DataFrame:
    """The time of each click from one own page to another, and when its visitor first saw the page it was made on."""
    seen = views.group_by("client", "page").agg(seen_at=pl.min("time"))
    clicks = views.filter(pl.col("source") == "internal", pl.col("referrer") != pl.col("page"))
    return clicks.join(seen, left_on=["client", "referrer"], right_on=["client", "page"], how="left")
