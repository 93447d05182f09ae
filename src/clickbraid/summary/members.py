"""The views by which a session belongs to its cluster."""

import numpy as np
import polars as pl

from clickbraid.clusters import longest_strands


def seen(views: pl.DataFrame) -> pl.DataFrame:
    """The views that were logged, and not inferred."""
    return views.filter(~pl.col("inferred")) if "inferred" in views.columns else views


def member_views(views: pl.DataFrame, assigned: pl.DataFrame) -> pl.DataFrame:
    """The `session`, `page`, `group`, `cluster` and `fit` of the logged views of each session's longest strand."""
    keys = ["session", "strand"]
    longest = longest_strands(views).join(assigned, on=keys)
    members = seen(views).select(*keys, "page", "group").join(longest, on=keys, maintain_order="left")
    return members.select("session", "page", "group", "cluster", "fit")


def session_offsets(views: pl.DataFrame) -> np.ndarray:
    """Where each session begins in views that are sorted by session, and where the last ends."""
    return np.concatenate([[0], views["session"].rle().struct.field("len").to_numpy().cumsum(dtype=np.int64)])
