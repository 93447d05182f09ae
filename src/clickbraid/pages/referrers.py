"""Where each view came from."""

import polars as pl

from clickbraid.pages.urls import split_urls
from clickbraid.tables.views import has


def referring_pages(views: pl.DataFrame) -> pl.Series:
    """The site's own page that each view came from, else null."""
    if not has(views, "referrer"):
        return pl.repeat(None, len(views), dtype=pl.String, eager=True).alias("referrer")
    path = split_urls(views["referrer"])["path"]
    return pl.select(
        referrer=pl.when(path.str.starts_with("/") | path.is_in(views["page"].implode())).then(path)
    ).to_series()
