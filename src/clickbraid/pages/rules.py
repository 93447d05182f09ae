"""What was learned of a site's URLs."""

import polars as pl

from clickbraid.pages.options import PageOptions
from clickbraid.pages.urls import split_urls
from clickbraid.records import Record


class PageRules(Record, frozen=True):
    """A site's own hosts and content parameters."""

    hosts: tuple[str, ...] = ()

    @property
    def content_parameters(self) -> list[str]:
        """The names of the query parameters that identify content."""
        return []

    def pages(self, path: pl.Series, query: pl.Series) -> pl.Series:
        """The page of each request."""
        return path.alias("page")

    def referrers(self, referrer: pl.Series) -> pl.Series:
        """The page where the referrer is the site's own, else its host."""
        own = pl.col("host").is_null() | pl.col("host").is_in(self.hosts)
        return split_urls(referrer).select(referrer=pl.when(own).then("path").otherwise("host")).to_series()

    def sources(self, referrer: pl.Series, query: pl.Series) -> pl.Series:
        """How each view was reached."""
        own = pl.col("host").is_null() | pl.col("host").is_in(self.hosts)
        source = pl.when(pl.col("path").is_null()).then(pl.lit("direct")).when(own).then(pl.lit("internal"))
        return split_urls(referrer).select(source=source.otherwise(pl.lit("other site"))).to_series()


def learn_pages(rows: pl.DataFrame, options: PageOptions | None = None) -> PageRules:
    """Learn a site's own hosts and content parameters."""
    top = split_urls(rows["referrer"])["host"].drop_nulls().mode().sort().head(1)
    return PageRules((options and options.hosts) or tuple(top))
