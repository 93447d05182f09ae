"""Warnings for a log that can't support the analysis. Each says what to change."""

from collections import Counter

import polars as pl

from clickbraid.clean.behaviour import behind_proxy
from clickbraid.pages import split_urls
from clickbraid.sessions.options import VisitOptions
from clickbraid.sessions.screening import is_log
from clickbraid.tables.distinct import per_distinct
from clickbraid.tables.views import has

ENOUGH = 30
UNREADABLE_SHARE = 0.02
BACKWARD_SHARE = 0.2
UNSEEN_SHARE = 0.5
SUSPICIOUS_LEAD = (3, 3600)  # Seconds. A slow page may be stamped just after its assets.
LOG_ADVICE = "If the server has a format of its own, pass it with --log-format."
TABLE_ADVICE = {
    "no page": "If another column has the pages or events, name it with --page-column.",
    "no session or user": "If another column has the ids, name it with --session-column or --user-column.",
    "no readable time": "Give the times' pattern with --date-format, or another column with --time-column.",
}


def check_health(
    sample: pl.DataFrame,
    views: pl.DataFrame,
    options: VisitOptions,
    *,
    lines: int = 0,
    rejected: Counter[str] | None = None,
) -> list[str]:
    """What is wrong with the input, from a screened sample, the views found in it, and the whole input's counts."""
    found = [_unreadable(lines, rejected or Counter(), from_log=is_log(sample)), _unfiltered(sample, options)]
    if is_log(sample) and len(views):
        viewed = sample.join(views, on="position", how="semi")
        clicks = _clicks(viewed, sample)
        found += [_proxy(viewed), _no_referrers(sample), _no_agents(sample)]
        found += [_sampled(clicks) or _scrambled(clicks) or _assets_first(sample)]
    return [warning for warning in found if warning]


def _unreadable(lines: int, rejected: Counter[str], *, from_log: bool) -> str | None:
    if (count := rejected.total()) <= UNREADABLE_SHARE * lines:
        return None
    reason = max(sorted(rejected), key=rejected.__getitem__)
    advice = LOG_ADVICE if from_log else TABLE_ADVICE.get(reason, "Export the table again.")
    return (
        f"{count:,} of {lines:,} lines ({count / lines:.0%}) could not be read. The commonest reason is: {reason}. "
        f"{advice} `clickbraid dropped` lists them."
    )


def _unfiltered(sample: pl.DataFrame, options: VisitOptions) -> str | None:
    if not options.hosts or has(sample, "host") or sample.is_empty():
        return None
    return "The input doesn't say which host each request was for, so --host left nothing out. Log the host too."


def _proxy(viewed: pl.DataFrame) -> str | None:
    clients = viewed.group_by("address", "agent").agg(pl.col("browser").any(), steps=pl.len())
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


def _scrambled(clicks: pl.DataFrame) -> str | None:
    share = _share(clicks["seen_at"] > clicks["time"])
    if share <= BACKWARD_SHARE:
        return None
    return (
        f"The times look scrambled: {share:.0%} of clicks are logged before the page they were made on, so paths "
        "can't be trusted. Use the log as the server wrote it, and check that all servers' clocks agree."
    )


def _sampled(clicks: pl.DataFrame) -> str | None:
    share = _share(clicks["seen_at"].is_null())
    if share <= UNSEEN_SHARE:
        return None
    return (
        f"The log looks sampled or incomplete: {share:.0%} of clicks were made on a page that their visitor never "
        "asked for, so sessions are in pieces. Turn sampling off, include every server's log, or use the CDN's log "
        "if it caches pages."
    )


def _assets_first(sample: pl.DataFrame) -> str | None:
    """A sign of either fault that needs no referrers."""
    asset, second = pl.col("kind") == "asset", pl.col("time").dt.epoch("s")
    times = sample.select("visitor_key", asset=pl.when(asset).then(second), other=pl.when(~asset).then(second))
    leads = times.group_by("visitor_key").agg(lead=pl.min("other") - pl.min("asset"))["lead"]
    share = _share(leads.is_between(*SUSPICIOUS_LEAD))
    if share <= BACKWARD_SHARE:
        return None
    return (
        f"The log looks sampled, or its times scrambled: {share:.0%} of visitors load assets before their first page, "
        "so paths can't be trusted. Use the whole log, as the server wrote it."
    )


def _share(cases: pl.Series) -> float:
    """The share of known cases that are true, or 0 if they are too few to say."""
    return float(cases.sum() / cases.count()) if cases.count() >= ENOUGH else 0.0


def _clicks(viewed: pl.DataFrame, sample: pl.DataFrame) -> pl.DataFrame:
    """The `time` of each click on one of the site's pages, and when its visitor first asked for that page.

    Pages are known by their paths, as the site's hosts can't be learned from a bad log. Every site has "/".
    """
    made_on = pl.col("made_on")
    clicks = viewed.with_columns(made_on=per_distinct(viewed["referrer"], split_urls)["path"])
    clicks = clicks.filter(made_on != "/", made_on != pl.col("path"), made_on.is_in(pl.col("path").unique().implode()))
    seen = sample.group_by("visitor_key", made_on="path").agg(seen_at=pl.min("time"))
    return clicks.select("visitor_key", "made_on", "time").join(seen, on=["visitor_key", "made_on"], how="left")
