"""The first pass over each chunk: drop what one line is enough to judge, and key the rest by visitor."""

import numpy as np
import polars as pl

from clickbraid.clean import li2009, lines
from clickbraid.clean.reasons import REASON, first_reason
from clickbraid.errors import InputError
from clickbraid.kernels.hashing import mix
from clickbraid.pages import split_urls
from clickbraid.sessions.options import VisitOptions
from clickbraid.tables.distinct import per_distinct, stable_hash
from clickbraid.tables.sifted import Sifted, sift
from clickbraid.visitors import client_addresses, hashed_ids, logged_ids, networks, software

REQUEST_COLUMNS = ("host", "user", "method", "path", "query", "status", "referrer", "bytes")
EVENT_COLUMNS = ("time", "referrer", "tab", "user_id", "session_id", "label")


def screen(rows: pl.DataFrame, options: VisitOptions) -> Sifted:
    """Drop the requests or events that are plainly no views, and slim the rest. Nothing is learned.

    The rows that are left have a `visitor_key`, which all rows that must be judged together share. Among them are
    a few with a `verdict`: they are no views either, but `find_sessions` needs them as evidence.
    """
    return _screen_events(rows, options) if "page" in rows.columns else _screen_requests(rows, options)


def is_log(screened: pl.DataFrame) -> bool:
    """Whether screened rows came from a log, and not from an event table."""
    return "kind" in screened.columns


def _screen_requests(requests: pl.DataFrame, options: VisitOptions) -> Sifted:
    requests = requests.with_columns(ip=client_addresses(requests, options.trusted_proxies))
    as_li = options.rules == "li2009"
    judged = (li2009 if as_li else lines).judge_requests(requests, options)
    useful = judged["kind"].is_not_null()
    useless = requests.select("position", judged["reason"]).filter(~useful)
    requests, judged = requests.filter(useful), judged.filter(useful).rename({"reason": "verdict"})

    address = stable_hash(requests["ip"] if as_li else networks(requests["ip"]), options.seed)
    agent = per_distinct(requests["user_agent"], _software_hashes if as_li else _hashes).to_numpy()
    ids = logged_ids(requests, options.cookie, options.seed) if options.use_ids and not as_li else []
    keys = {"visitor_key": address, "software": agent} if as_li else {"visitor_key": mix(address, agent)}
    rows = judged.with_columns(*requests.select("position", "time"), *ids, address=address, **keys)
    is_evidence = pl.col("verdict").is_not_null()
    details = [requests[name] for name in REQUEST_COLUMNS if name in requests.columns]
    rows = rows.with_columns(pl.when(~is_evidence).then(column).alias(column.name) for column in details)
    spare = rows["verdict"].is_not_null() & ~_first_in_its_second(rows, ids)
    dropped = pl.concat([useless, rows.select("position", reason="verdict").filter(spare)])
    return Sifted(rows.filter(~spare), dropped.cast({"reason": pl.String}))


def _hashes(agents: pl.Series) -> pl.Series:
    return pl.Series(stable_hash(agents))


def _software_hashes(agents: pl.Series) -> pl.Series:
    return _hashes(software(agents))


def _first_in_its_second(rows: pl.DataFrame, ids: list[pl.Series]) -> pl.Series:
    """A page's thirty assets say no more about their visitor than the first of them."""
    state = mix(rows["visitor_key"].to_numpy(), rows["time"].dt.epoch("s").to_numpy())
    for column in (rows["kind"].to_physical(), rows["verdict"].is_null(), *ids):
        state = state * np.uint64(31) + column.cast(pl.UInt64).fill_null(0).to_numpy()
    return pl.Series(state).is_first_distinct()


def _screen_events(events: pl.DataFrame, options: VisitOptions) -> Sifted:
    events = events.hstack(per_distinct(events["page"], split_urls))
    keys = _event_keys(events, options.seed)
    judged = lines.judge_events(events, options)
    given = pl.col("reason").cast(REASON) if "reason" in events.columns else pl.lit(None, REASON)
    missing = first_reason({"no page": pl.col("page").is_null(), "no visitor": pl.lit(keys["visitor_key"].is_null())})
    reason = events.with_columns(reason=pl.coalesce(given, missing, judged["reason"]))["reason"]
    kept = [name for name in ("position", "host", "path", "query", *EVENT_COLUMNS) if name in events.columns]
    return sift(events.select(kept).with_columns(*keys, *judged).with_columns(reason))


def _event_keys(events: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Rows are keyed by session first where there are users too, so that those before a login join their user."""
    ids = {name: hashed_ids(events[name], seed) for name in ("session_id", "user_id", "ip") if name in events.columns}
    if not ids:
        raise InputError("The events have no user, session or address. Name such a column with the options.")
    if "ip" in ids and "user_agent" in events.columns:
        ids["ip"] = ids["ip"] ^ per_distinct(events["user_agent"], _hashes)
    keys = pl.DataFrame(ids)
    user = {"user_key": pl.col("user_id")} if {"session_id", "user_id"} <= ids.keys() else {}
    return keys.select(visitor_key=pl.coalesce(*ids), **user)
