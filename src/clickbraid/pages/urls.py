"""The parts of a URL, and the levels of a page."""

import polars as pl

URL = r"(?s)^(?:[A-Za-z][A-Za-z0-9+.-]*://(?:[^/?#]*@)?(?<host>[^/?#]*))?(?<path>[^?#]*)(?:\?(?<query>[^#]*))?"


def split_urls(urls: pl.Series) -> pl.DataFrame:
    """The `host`, `path` and `query` of each URL, path or event name."""
    parts = urls.cast(pl.String).str.extract_groups(URL).struct.unnest()
    return parts.with_columns(
        pl.col("host").str.to_lowercase().str.replace(r":\d*$", ""),
        pl.col("path").replace("", "/"),
        pl.col("query").replace("", None),
    )


def url_tokens(pages: pl.Series) -> pl.Series:
    """Li's tokens: one for each non-empty path segment, and one for the query. The page `/` is a token itself."""
    return pages.str.extract_all(r"(?s)\?.*|[^/?]+|^/+$")
