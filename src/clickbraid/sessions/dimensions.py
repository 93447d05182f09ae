"""What the input tells of each visit, to select and split by: its source, campaign, browser, host and language."""

from collections.abc import Callable
from urllib.parse import unquote_plus

import polars as pl

from clickbraid.schema import DIMENSION_NAMES, OWN_COLUMNS, present
from clickbraid.tables.distinct import per_distinct
from clickbraid.tables.views import has
from clickbraid.urls import languages
from clickbraid.urls.privacy import mask_addresses
from clickbraid.urls.referrers import UNKNOWN, site_names, source_of_view
from clickbraid.urls.tokens import are_tokens

TAGS = {"campaign": "(?:utm|mtm|pk)_campaign", "medium": "(?:utm|mtm|pk)_medium"}
LONGEST_TAG = 100


def add_dimensions(views: pl.DataFrame, *, has_referrers: bool) -> pl.DataFrame:
    """Fill in the dimensions of views that are in order of session and have their `group`.

    A table's own column outranks what is read from the URL or the agent. Empty columns are left out.
    """
    firsts = views["session"].is_first_distinct()
    queries = views["query"].cast(pl.String).set(~firsts, None)
    found = {name: _tag(queries, tag) for name, tag in TAGS.items() if has(views, "query")}
    if views["group"].str.contains(languages.VARIABLE, literal=True).any():
        in_edition = views["page"].set(~views["group"].str.contains(languages.VARIABLE, literal=True), None)
        found["language"] = per_distinct(in_edition, languages.language_of)
    views = views.with_columns(
        (views[name].cast(pl.String).fill_null(values) if name in views.columns else values).alias(name)
        for name, values in found.items()
        if values.count()
    )
    views = views.with_columns(
        per_distinct(views[name].cast(pl.String), tidy).alias(name) for name, tidy in TIDY.items() if has(views, name)
    )
    if not has_referrers and not has(views, "known_source"):
        views = _with_sources_from_tags(views, queries, firsts)
    elif has(views, "campaign") and not has(views, "known_source"):
        # A table's column says what a tag in the URL would. Google Analytics writes "(direct)" for no campaign.
        tagged = firsts & (pl.col("source") == "direct") & ~pl.col("campaign").str.starts_with("(")
        views = views.with_columns(source=pl.when(tagged).then(pl.lit("campaign")).otherwise("source"))
    optional = present(("host", "response_seconds", *DIMENSION_NAMES[1:], OWN_COLUMNS), views)
    views = views.drop(name for name in optional if not has(views, name))
    browsers = present(["browser", "browser_name"], views)
    return views.with_columns(browser=pl.coalesce(pl.col(browsers).cast(pl.String))) if browsers else views


def _tag(queries: pl.Series, name: str) -> pl.Series:
    def decoded(values: pl.Series) -> pl.Series:
        return pl.Series([value and unquote_plus(value) for value in values], dtype=pl.String)

    return per_distinct(queries.str.extract(f"(?i)(?:^|&){name}=([^&#]+)"), decoded)


def _without_secrets(values: pl.Series) -> pl.Series:
    """Mailing programs can put each reader's address or a token into a tag."""
    masked = mask_addresses(values.str.strip_chars())
    return masked.set(are_tokens(masked.fill_null("")), "{token}").str.head(LONGEST_TAG)


def _first_language(values: pl.Series) -> pl.Series:
    """`de` from `de-CH,de;q=0.9`. A language that is spelled out stays so."""
    code = values.str.extract(r"^\s*([A-Za-z]{2,3})(?:[-_,;]|$)").str.to_lowercase()
    return code.fill_null(values.str.extract(r"^[\p{L} ()]{1,40}$", 0))


TIDY: dict[str, Callable[[pl.Series], pl.Series]] = {
    "campaign": _without_secrets,
    "medium": _without_secrets,
    "host": site_names,
    "device": lambda devices: devices.str.to_lowercase(),
    "language": _first_language,
}


def _with_sources_from_tags(views: pl.DataFrame, queries: pl.Series, firsts: pl.Series) -> pl.DataFrame:
    """With no referrers, only a tag says where a visit came from. Any other is not known to have come directly."""
    tagged = pl.select(source_of_view(pl.lit(None, pl.String), pl.lit(queries))).to_series().replace("direct", None)
    if "campaign" in views.columns:
        tagged = tagged.set(tagged.is_null() & firsts & views["campaign"].is_not_null(), "campaign")
    given = views["source"].replace("direct", None) if "source" in views.columns else None
    if given is None and not tagged.count():
        return views
    return views.with_columns(source=pl.coalesce(tagged, given, pl.lit(UNKNOWN)))
