"""Path completion."""

from typing import Any

import polars as pl

from clickbraid.pages import referring_pages
from clickbraid.records import Record
from clickbraid.tables.views import as_views


class PathModel(Record, frozen=True):
    """How to complete paths."""

    def complete(self, views: pl.DataFrame) -> pl.DataFrame:
        """Add the views that Back clicks left out."""
        return views.with_columns(inferred=False)


def learn_links(views: pl.DataFrame) -> pl.DataFrame:
    """The links that referrers show: `source`, `target`, `count`."""
    pairs = pl.DataFrame({"source": referring_pages(views), "target": views["page"]}).drop_nulls()
    return pairs.group_by("source", "target").len("count").sort("source", "target")


def learn_paths(views: pl.DataFrame, links: Any = None, method: str = "auto") -> PathModel:
    """Learn how to complete paths."""
    return PathModel()


def complete_paths(views: Any, links: Any = None, *, method: str = "auto") -> pl.DataFrame:
    """Add the views that Back clicks left out."""
    views = as_views(views)
    return learn_paths(views, links, method).complete(views)
