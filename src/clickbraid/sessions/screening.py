"""The first pass over each chunk: drop what one line is enough to judge, and key the rest by visitor."""

import polars as pl

from clickbraid.clean import li2009, lines
from clickbraid.clean.reasons import REASON, first_reason
from clickbraid.errors import InputError
from clickbraid.kernels.hashing import mix
from clickbraid.pages import beyond_limits, split_urls
from clickbraid.sessions.options import VisitOptions
from clickbraid.tables.distinct import per_distinct, stable_hash
from clickbraid.tables.sifted import Sifted, sift
from clickbraid.visitors import client_addresses, hashed_ids, logged_ids, networks

REQUEST_COLUMNS = ("host", "user", "method", "path", "query", "status", "referrer", "bytes")
EVENT_COLUMNS = ("time", "referrer", "tab", "user_id", "session_id", "label")


def screen(rows: pl.DataFrame, options: VisitOptions) -> Sifted:
    """Drop the requests or events that are plainly no views, and slim the rest. Nothing is learned.

    The rows that are left have a `visitor_key`, which all rows that must be judged together share. Among them are
    a few with a `verdict`: they are no views either, but `find_sessions` needs them as evidence.
    """
    return _screen_requests(rows, options) if "method" in rows.columns else _screen_events(rows, options)


def is_log(screened: pl.DataFrame) -> bool:
    """Whether screened rows came from a log, and not from an event table."""
    return "kind" in screened.columns


def _screen_requests(requests: pl.DataFrame, options: VisitOptions) -> Sifted:
    requests = requests.with_columns(ip=client_addresses(requests, options.trusted_proxies))
    as_li = options.rules == "li2009"
    judged = (li2009 if as_li else lines).judge_requests(requests, options)
    details = [name for name in REQUEST_COLUMNS if name in requests.columns]
    ids = logged_ids(requests, options.cookie, options.seed) if options.use_ids and not as_li else []
    rows = requests.select("position", "time", "ip", *details, *ids, *judged).rename({"reason": "verdict"})
    useless = rows.select("position", reason="verdict").filter(rows["kind"].is_null())
    rows = rows.drop_nulls("kind")

    # Li counts users by address and judges robots by address, so there an address's rows must stay together.
    address = stable_hash(rows["ip"] if as_li else networks(rows["ip"]), options.seed)
    key = address if as_li else mix(address, rows["agent"].to_numpy())
    rows = rows.drop("ip").with_columns(address=address, visitor_key=key)

    spare = rows["verdict"].is_not_null() & ~lines.one_a_second(rows, "verdict", *(column.name for column in ids))
    dropped = pl.concat([useless, rows.select("position", reason="verdict").filter(spare)])
    slim = rows.filter(~spare).with_columns(pl.when(pl.col("verdict").is_null()).then(pl.col(details)))
    return Sifted(slim, dropped.cast({"reason": pl.String}))


def _screen_events(events: pl.DataFrame, options: VisitOptions) -> Sifted:
    events = events.hstack(per_distinct(events["page"], split_urls))
    keys = _event_keys(events, options.seed)
    judged = lines.judge_events(events, options)
    given = pl.col("reason").cast(REASON) if "reason" in events.columns else pl.lit(None, REASON)
    faults = {
        "no page": pl.col("page").is_null(),
        "no visitor": pl.lit(keys["visitor_key"].is_null()),
        "URL too long": beyond_limits(pl.col("path")),
    }
    reason = events.with_columns(reason=pl.coalesce(given, first_reason(faults), judged["reason"]))["reason"]
    kept = [name for name in ("position", "host", "path", "query", *EVENT_COLUMNS) if name in events.columns]
    return sift(events.select(kept).with_columns(*keys, *judged).with_columns(reason))


def _event_keys(events: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Rows are keyed by session first where there are users too, so that those before a login join their user."""
    # Each column has its own seed, or session 7 would be user 7.
    columns = enumerate(("session_id", "user_id", "ip"), seed)
    ids = {name: hashed_ids(events[name], own_seed) for own_seed, name in columns if name in events.columns}
    if not ids:
        raise InputError("The events have no user, session or address. Name such a column with the options.")
    if "ip" in ids and "user_agent" in events.columns:
        ids["ip"] = ids["ip"] ^ pl.Series(stable_hash(events["user_agent"]))
    keys = pl.DataFrame(ids)
    user = {"user_key": pl.col("user_id")} if {"session_id", "user_id"} <= ids.keys() else {}
    return keys.select(visitor_key=pl.coalesce(*ids), **user)
