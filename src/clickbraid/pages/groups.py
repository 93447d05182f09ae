"""Templates of pages, such as /product/{id}."""

import polars as pl

from clickbraid.pages.options import PageOptions
from clickbraid.records import Record


class Groups(Record, frozen=True):
    """A site's templates."""

    def of(self, pages: pl.Series) -> pl.Series:
        """The group of each page."""
        return pages.str.replace_all(r"(.)/\d+\b", "${1}/{id}").alias("group")


def learn_groups(pages: pl.Series, options: PageOptions | None = None) -> Groups:
    """Learn templates from the page of each view."""
    return Groups()
