"""The views by which a session belongs to its cluster."""

import numpy as np
import polars as pl

from clickbraid.clusters import longest_strands


def is_logged(views: pl.DataFrame | pl.LazyFrame) -> pl.Expr:
    """Whether a view was logged, and not inferred."""
    return pl.col("inferred").ne_missing(True) if "inferred" in views.collect_schema() else pl.lit(True)


def member_views(views: pl.DataFrame, assigned: pl.DataFrame) -> pl.DataFrame:
    """The `session`, `page`, `group`, `cluster` and `fit` of the logged views of each session's longest strand."""
    keys = ["session", "strand"]
    longest = longest_strands(views).join(assigned, on=keys)
    members = (
        views.select(*keys, "page", "group", logged=is_logged(views))
        .filter("logged")
        .join(longest, on=keys, maintain_order="left")
    )
    return members.select("session", "page", "group", "cluster", "fit")


def session_offsets(views: pl.DataFrame) -> np.ndarray:
    """Where each session begins in views that are sorted by session, and where the last ends."""
    return np.concatenate([[0], views["session"].rle().struct.field("len").to_numpy().cumsum(dtype=np.int64)])
