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
SUSPICIOUS_LEAD = (3, 3600)  # Seconds. A slow page may be stamped just after its assets.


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
        views = views.join(sample.select("position", "visitor_key", "address", "agent", "browser"), on="position")
        arrivals = _arrivals(views)
        found += [_proxy(views), _no_referrers(sample), _no_agents(sample)]
        found += [_scrambled(arrivals, _first_loads(sample)), _sampled(arrivals)]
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


def _proxy(views: pl.DataFrame) -> str | None:
    clients = views.group_by("address", "agent").agg(pl.col("browser").any(), steps=pl.len())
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


def _scrambled(arrivals: pl.DataFrame, first_loads: pl.DataFrame) -> str | None:
    """Nothing can be asked for before the page that leads to it."""
    signs = {
        "clicks are logged before the page they were made on": (arrivals["seen_at"] > arrivals["time"]).drop_nulls(),
        "visitors load assets just before their first page": first_loads["lead"].is_between(*SUSPICIOUS_LEAD),
    }
    shown = [
        f"{early.sum() / len(early):.0%} of {sign}"
        for sign, early in signs.items()
        if len(early) >= ENOUGH and early.sum() > BACKWARD_SHARE * len(early)
    ]
    if not shown:
        return None
    return (
        f"The times look scrambled: {shown[0]}. The order of clicks, and so the paths, can't be trusted. "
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


def _first_loads(sample: pl.DataFrame) -> pl.DataFrame:
    """For each visitor who loads assets, the seconds by which the first of them comes before any other request."""
    asset, second = pl.col("kind") == "asset", pl.col("time").dt.epoch("s")
    times = sample.select("visitor_key", asset=pl.when(asset).then(second), other=pl.when(~asset).then(second))
    return times.group_by("visitor_key").agg(lead=pl.min("other") - pl.min("asset")).drop_nulls()


def _arrivals(views: pl.DataFrame) -> pl.DataFrame:
    """The time of each click from one own page to another, and when its visitor first saw the page it was made on."""
    seen = views.group_by("visitor_key", "page").agg(seen_at=pl.min("time"))
    clicks = views.filter(pl.col("source") == "internal", pl.col("referrer") != pl.col("page"))
    return clicks.join(seen, left_on=["visitor_key", "referrer"], right_on=["visitor_key", "page"], how="left")
