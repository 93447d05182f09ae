"""Li's data cleaning (Fig. 3), with reasons in the order of Fig. 11."""

import polars as pl

from clickbraid.clean.lines import KIND, matches_glob, names_any, unwanted
from clickbraid.clean.options import CleanOptions
from clickbraid.clean.reasons import first_reason
from clickbraid.clean.resources import SUFFIX
from clickbraid.tables.distinct import per_distinct
from clickbraid.visitors import devices, looks_like_browser

SUFFIXES = ("gif", "jpg", "jpeg", "css", "js")
ROBOT_WORDS = ("crawler", "spider", "robot")
ERROR_STATUSES = (301, 404, 500)


def judge_requests(requests: pl.DataFrame, options: CleanOptions) -> pl.DataFrame:
    """Each request's `reason`, `kind`, `device` and `trusted`. A request for robots.txt is kept as evidence."""
    suffix = per_distinct(requests["path"], lambda paths: paths.str.to_lowercase().str.extract(SUFFIX))
    agent, trusted = pl.col("user_agent"), pl.col("trusted")
    lines = requests.with_columns(suffix=suffix, trusted=names_any(agent, options.keep_agents))
    chosen = matches_glob(pl.col("path"), options.keep_paths)
    rules = {
        **{f"suffix {name}": (pl.col("suffix") == name) & ~chosen for name in SUFFIXES},
        "not GET": pl.col("method") != "GET",
        "robot: named in agent": names_any(agent, ROBOT_WORDS) & ~trusted,
    }
    reason = pl.coalesce(unwanted(requests, options), first_reason(rules, options.disable))
    kind = (
        pl.when(pl.col("path") == "/robots.txt")
        .then(pl.lit("probe", KIND))
        .when(pl.col("reason").is_null())
        .then(pl.lit("page", KIND))
    )
    device = per_distinct(requests["user_agent"], devices)
    return lines.with_columns(reason=reason).select(
        "reason", trusted, kind=kind, device=device, browser=looks_like_browser(requests["user_agent"])
    )


def why_dropped(options: CleanOptions) -> pl.Expr:
    """The reason for each screened row, given all the rows of its address."""
    address = pl.col("visitor_key")
    rules = {
        "robot: fetched robots.txt": address.is_in(address.filter(kind="probe").implode()) & ~pl.col("trusted"),
        **{f"status {status}": pl.col("status") == status for status in ERROR_STATUSES},
    }
    return pl.coalesce("verdict", first_reason(rules, options.disable)).alias("reason")
