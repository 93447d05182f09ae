"""Requests that are no step of their own: redirects, parts of a download, prefetches, polling and a page's calls."""

import polars as pl

from clickbraid.clean.reasons import first_reason
from clickbraid.records import Record
from clickbraid.tables.distinct import encode, per_distinct

AT_ONCE = 2.0  # Seconds. Nobody reads a page and clicks as fast, time after time.
REDIRECT_FOLLOWED_WITHIN = 10.0
SAME_DOWNLOAD_WITHIN = 1800.0
STEADY_TOLERANCE = 0.05
SLOWEST_POLLING = 3600.0
POLLS_AT_LEAST = 3
BURST_AT_LEAST = 3
CALLERS_AT_LEAST = 5
AUTOMATIC_SHARE = 0.7
REFERRED_SHARE = 0.1

SAME_VISITOR = pl.col("gap").is_not_null()
REDIRECTED = (pl.col("status").is_between(300, 399) & (pl.col("status") != 304)).fill_null(False)
SUBMITTED = pl.col("method") == "POST"


class Calls(Record, frozen=True):
    """What a site's pages fetch by themselves, as far as the look of a URL doesn't tell."""

    shapes: tuple[str, ...] = ()
    api_has_pages: bool = False


def trace(requests: pl.DataFrame) -> pl.DataFrame:
    """Relate each request to the others of its visitor. They must be in order, with `page`, `referrer` and `source`.

    Adds `gap`, the seconds since the last one; `steady`, if that is as long as the gap before; `again`, if the URL is
    the same; `followed`, if it came from another page that the visitor asked for; and `referred`, if one came from it.
    """
    visitor, gap = pl.col("visitor_key"), pl.col("gap")
    codes = encode(pl.concat([requests["page"], requests["referrer"]])).codes
    pairs = requests.select(
        page=visitor + pl.Series(codes[: len(requests)]).cast(pl.UInt64),
        referrer=visitor + pl.Series(codes[len(requests) :]).cast(pl.UInt64),
    )
    links = pl.when(pl.col("page") != pl.col("referrer")).then("referrer")
    relations = pairs.select(
        followed=links.is_in(pl.col("page").implode()).fill_null(False), referred=pl.col("page").is_in(links.implode())
    )
    seconds = pl.col("time").diff().dt.total_microseconds() / 1e6
    same_url = (pl.col("path") == pl.col("path").shift()) & (pl.col("page") == pl.col("page").shift())
    steady = (gap >= AT_ONCE) & (gap.diff().abs() <= (gap * STEADY_TOLERANCE).clip(1))
    return (
        requests.hstack(relations)
        .with_columns(gap=pl.when(visitor == visitor.shift()).then(seconds))
        .with_columns(steady=steady.fill_null(False), again=(SAME_VISITOR & same_url).fill_null(False))
    )


def learn_calls(requests: pl.DataFrame) -> Calls:
    """Find the URL shapes that come hard on the heels of a page, or like clockwork, and lead nowhere."""
    at_once = (pl.col("gap") <= AT_ONCE) & pl.col("followed") & ~REDIRECTED.shift(fill_value=False)
    requests = requests.with_columns(automatic=at_once | (pl.col("steady") & pl.col("again"))).filter(~REDIRECTED)
    api = requests.filter(kind="maybe API")["referred"]
    api_has_pages = bool(api.sum() > REFERRED_SHARE * len(api))
    pages = requests.filter("referred", "followed")["automatic"]
    if pages.sum() > AUTOMATIC_SHARE / 2 * len(pages):  # Times too coarse or too dense to tell a click by.
        return Calls((), api_has_pages)
    uses = _shapes(requests).hstack(requests.select("visitor_key", pl.col("automatic").fill_null(False), "referred"))
    shapes = (
        uses.unpivot(["of_path", "of_query"], index=["visitor_key", "automatic", "referred"], value_name="shape")
        .drop_nulls("shape")
        .group_by("shape")
        .agg(pl.mean("automatic", "referred"), callers=pl.col("visitor_key").filter("automatic").n_unique())
        .filter(
            pl.col("callers") >= CALLERS_AT_LEAST,
            pl.col("automatic") >= AUTOMATIC_SHARE,
            pl.col("referred") <= REFERRED_SHARE,
        )
    )
    return Calls(tuple(shapes["shape"].sort()), api_has_pages)


def _shapes(requests: pl.DataFrame) -> pl.DataFrame:
    """A URL with no numbers and no query values, and its query alone."""
    path = per_distinct(requests["page"], lambda pages: pages.str.replace_all(r"\d+", "0").str.replace(r"\?.*", ""))
    names = per_distinct(
        requests["query"], lambda queries: "?" + queries.str.replace_all(r"=[^&]*|[^&=]*(?:&|$)", "").str.head(100)
    )
    return pl.DataFrame({"of_path": path + names.fill_null(""), "of_query": names})


def why_no_step(requests: pl.DataFrame, calls: Calls, disabled: tuple[str, ...]) -> pl.Expr:
    """The reason for each traced request that is no step."""
    kind, free = pl.col("kind"), pl.col("kind") != "chosen page"
    polled = pl.col("steady") & pl.col("again") & (pl.col("gap") <= SLOWEST_POLLING)
    echo = pl.col("again") & (pl.col("gap") <= AT_ONCE) & ~SUBMITTED & ~REDIRECTED.shift()
    called = echo & (pl.col("referrer") == pl.col("page")) & pl.col("query").ne_missing(pl.col("query").shift())
    called |= pl.lit(_bursts(requests))
    if calls.shapes:
        called |= _shapes(requests).select(pl.any_horizontal(pl.all().is_in(calls.shapes))).to_series()
    landed = pl.col("source").is_in(["search", "social"])
    rules = {
        "API call": (kind == "maybe API") & ~landed & (not calls.api_has_pages),
        "prefetch": (kind == "prefetch") & ~pl.col("referred"),
        "redirect": REDIRECTED & ~_form_step(),
        "repeated download": pl.lit(_repeated_downloads(requests)),
        "polling": free & polled & (polled.sum().over("visitor_key") >= POLLS_AT_LEAST),
        "loaded by a page": free & called,
    }
    return first_reason(rules, disabled)


def _form_step() -> pl.Expr:
    """A form that was answered with a redirect is a step, unless it lands on the page that it is named after."""
    landing = pl.col("path").shift(-1).str.strip_chars_end("/")
    namesake = (pl.col("gap").shift(-1) <= REDIRECT_FOLLOWED_WITHIN) & (landing != "")
    namesake &= (pl.col("path") + "/").str.contains(landing + "/", literal=True)
    return SUBMITTED & pl.col("status").is_in([302, 303]) & ~namesake.fill_null(False)


def _bursts(requests: pl.DataFrame) -> pl.Series:
    """Whether each request is one of several that a page made as it loaded, and that lead nowhere: its prefetches."""
    is_head = pl.col("gap").fill_null(AT_ONCE) >= AT_ONCE
    heads = requests.select(head=pl.when(is_head).then(pl.int_range(pl.len())).forward_fill())["head"]
    soon = (pl.col("time") - pl.col("time").gather(heads)).dt.total_seconds() <= AT_ONCE
    spawned = ~is_head & soon & (pl.col("referrer") == pl.col("page").gather(heads)) & ~pl.col("referred")
    rows = requests.select(head=heads, spawned=spawned & pl.col("followed") & ~REDIRECTED)
    return rows.select(pl.col("spawned") & (pl.sum("spawned").over("head") >= BURST_AT_LEAST)).to_series()


def _repeated_downloads(requests: pl.DataFrame) -> pl.Series:
    """Whether each request goes on with a download that the visitor has lately begun."""
    is_download = pl.col("kind") == "download"
    downloads = requests.select("visitor_key", "page", "time", "kind", "status").with_row_index()
    downloads = downloads.filter(pl.col("page").is_in(pl.col("page").filter(is_download).implode()), ~REDIRECTED)
    pause = pl.col("time").diff().dt.total_seconds().over("visitor_key", "page")
    repeated = downloads.filter(is_download, pause <= SAME_DOWNLOAD_WITHIN)["index"]
    return pl.repeat(False, len(requests), eager=True).scatter(repeated, True)


def link_form_results(steps: pl.DataFrame) -> pl.DataFrame:
    """Make the page after a redirected form come from that step. Its logged referrer is the page before the form."""
    after_form = (SUBMITTED & REDIRECTED).shift() & (pl.col("visitor_key") == pl.col("visitor_key").shift())
    is_result = after_form & (pl.col("gap") <= REDIRECT_FOLLOWED_WITHIN) & (pl.col("source") == "internal")
    return steps.with_columns(referrer=pl.when(is_result).then(pl.col("page").shift()).otherwise("referrer"))
