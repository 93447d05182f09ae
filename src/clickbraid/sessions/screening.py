"""The first pass over each chunk: drop what one line is enough to judge, and key the rest by visitor."""

import polars as pl

from clickbraid.clean import li2009, lines
from clickbraid.kernels.hashing import mix
from clickbraid.sessions.events import screen_events
from clickbraid.sessions.options import VisitOptions
from clickbraid.sessions.own_ids import mask_own_ids
from clickbraid.tables.distinct import stable_hash
from clickbraid.tables.sifted import Sifted
from clickbraid.tables.views import has
from clickbraid.visitors import are_forwarded, client_addresses, logged_ids, networks

REQUEST_COLUMNS = ("host", "user", "method", "path", "query", "status", "referrer", "bytes")
URL_COLUMNS = ("path", "query", "referrer")


def screen(rows: pl.DataFrame, options: VisitOptions) -> Sifted:
    """Drop the requests or events that are plainly no views, and slim the rest. Nothing is learned.

    The rows that are left have a `visitor_key`, which all rows that must be judged together share. Among them are
    a few with a `verdict`: they are no views either, but `find_sessions` needs them as evidence.
    """
    return _screen_requests(rows, options) if "method" in rows.columns else screen_events(rows, options)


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
    if options.trusted_proxies:
        rows = rows.with_columns(forwarded=are_forwarded(requests))
    useless = rows.select("position", reason="verdict").filter(rows["kind"].is_null())
    rows = rows.drop_nulls("kind")

    # Li counts users by address and judges robots by address, so there an address's rows must stay together.
    address = stable_hash(rows["ip"] if as_li else networks(rows["ip"]), options.seed)
    key = address if as_li else mix(address, rows["agent"].to_numpy())
    rows = rows.drop("ip").with_columns(address=address, visitor_key=key)

    spare = rows["verdict"].is_not_null() & ~lines.one_a_second(rows, "verdict", *(column.name for column in ids))
    dropped = pl.concat([useless, rows.select("position", reason="verdict").filter(spare)])
    slim = rows.filter(~spare).with_columns(pl.when(pl.col("verdict").is_null()).then(pl.col(details)))
    if has(slim, "user"):
        slim = slim.with_columns(mask_own_ids(slim[name], [slim["user"]], "{user}") for name in URL_COLUMNS)
    return Sifted(slim, dropped.cast({"reason": pl.String}))
