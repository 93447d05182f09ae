"""Which requests for a back office are an intruder's, and not the owner's. Neither kind is a view."""

import polars as pl

from clickbraid.clean.reasons import first_reason

PROBING = "robot: probing"
NOT_FOR_BROWSERS = r"/xmlrpc\.php|/trackback/?$"
REFUSED = (402, 498)  # A 401 asks the owner for a password.
LEAST_KNOCKS = 20


def break_in(disabled: tuple[str, ...]) -> pl.Expr:
    """The reason for a line that is an intruder's by itself, or null.

    Browsers name the page that a form was on, and a log that has agents has referrers too.
    """
    back_office = (pl.col("reason") == "back office") & ~pl.col("trusted")
    posted = pl.col("method") == "POST"
    blind = (posted & pl.col("has_user_agent")) | pl.col("status").is_between(*REFUSED)
    posing = pl.when(back_office & posted & pl.col("is_browser")).then("path").str.contains(NOT_FOR_BROWSERS)
    return first_reason({PROBING: back_office & ((blind & ~pl.col("has_referrer")) | posing)}, disabled)


def name_intruders(disabled: tuple[str, ...]) -> pl.Expr:
    """Each screened row's verdict, changed for one who keeps knocking but never loads an asset or follows a link in."""
    key, knock = pl.col("visitor_key"), (pl.col("verdict") == "back office") & ~pl.col("trusted")
    knocks = key.filter(knock)
    persistent = knocks.unique(maintain_order=True).filter(knocks.unique_counts() >= LEAST_KNOCKS)
    suspect = knock & key.is_in(persistent.implode())
    let_in = key.filter((pl.col("category") == "asset") | (knock & (pl.col("category") == "back office")))
    return pl.coalesce(first_reason({PROBING: suspect & ~key.is_in(let_in.implode())}, disabled), "verdict")
