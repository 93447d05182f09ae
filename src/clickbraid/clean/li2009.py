"""Li's data cleaning (Fig. 3), with reasons in the order of Fig. 11."""

from functools import lru_cache, partial

import polars as pl

from clickbraid.clean.lines import AGENT_FACTS, KIND, matches_any, names_any, unwanted
from clickbraid.clean.memo import Memo
from clickbraid.clean.options import CleanOptions
from clickbraid.clean.reasons import first_reason, first_true
from clickbraid.clean.resources import SUFFIX
from clickbraid.tables.distinct import per_distinct, stable_hash
from clickbraid.visitors import devices, looks_like_browser, software

SUFFIXES = ("gif", "jpg", "jpeg", "css", "js")
ROBOT_WORDS = ("crawler", "spider", "robot")
ERROR_STATUSES = (301, 404, 500)


def judge_requests(requests: pl.DataFrame, options: CleanOptions) -> pl.DataFrame:
    """The same columns as `lines.judge_requests` gives. Here `agent` stands for the browser and system alone."""
    agents = _agent_memo(options)(requests["user_agent"])
    suffix = per_distinct(requests["path"], lambda paths: paths.str.to_lowercase().str.extract(SUFFIX))
    chosen = matches_any(pl.col("path"), options.keep_paths)
    rules = {
        **{f"suffix {name}": (pl.col("suffix") == name) & ~chosen for name in SUFFIXES},
        "not GET": pl.col("method") != "GET",
        "robot: named in agent": pl.col("robot") & ~pl.col("trusted"),
    }
    reason = pl.coalesce(unwanted(requests, options), first_reason(rules, options.disable))
    kind = first_true({"probe": pl.col("path") == "/robots.txt", "page": pl.col("reason").is_null()}, KIND)
    lines = requests.with_columns(*agents, suffix=suffix).with_columns(reason=reason)
    return lines.select(*AGENT_FACTS, "reason", kind=kind)


@lru_cache(maxsize=8)
def _agent_memo(options: CleanOptions) -> Memo:
    return Memo(partial(_describe_agents, options=options))


def _describe_agents(agents: pl.Series, options: CleanOptions) -> pl.DataFrame:
    return agents.to_frame("text").select(
        agent=stable_hash(software(agents)),
        device=devices(agents),
        browser=looks_like_browser(agents),
        trusted=names_any(pl.col("text"), options.keep_agents),
        robot=names_any(pl.col("text"), ROBOT_WORDS),
    )


def why_dropped(options: CleanOptions) -> pl.Expr:
    """The reason for each screened row, given all the rows of its address."""
    address = pl.col("visitor_key")
    rules = {
        "robot: fetched robots.txt": address.is_in(address.filter(kind="probe").implode()) & ~pl.col("trusted"),
        **{f"status {status}": pl.col("status") == status for status in ERROR_STATUSES},
    }
    return pl.coalesce("verdict", first_reason(rules, options.disable)).alias("reason")
