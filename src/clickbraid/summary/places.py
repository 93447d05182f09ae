"""What a step can stand for: a group, or a folder or page within it that a cluster singles out."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl

from clickbraid.pages import url_tokens
from clickbraid.summary.labels import has_words
from clickbraid.tables.distinct import per_distinct

DEEPEST_FOLDER = 4
NARROW_REACH = 0.25  # A folder or page can be a place only if this share of the cluster sees it,
NARROW_LIFT = 2.0  # and it draws this many times more of the wider place's views than it does in other clusters,
NARROW_MAJORITY = 0.7  # or this share of them.


class Place(NamedTuple):
    """The pages of `group` whose address begins with `prefix`, and the share of a cluster that saw one."""

    cluster: int
    group: str
    prefix: str
    reach: float


def count_places(members: pl.DataFrame) -> pl.DataFrame:
    """The `views` and `reach` of each `cluster` in each `group`, and under each `prefix` within it."""
    pages = members["page"].unique()
    tokens = url_tokens(pages)
    table = pages.to_frame()
    folders = [
        table.with_columns(prefix=_address(tokens.list.head(depth)), whole=False).filter(tokens.list.len() > depth)
        for depth in range(1, DEEPEST_FOLDER + 1)
    ]
    ends = table.with_columns(prefix=pl.lit(""), whole=False), table.with_columns(prefix=_address(tokens), whole=True)
    prefixes = pl.concat([*ends, *folders])
    return (
        members.lazy()
        .join(prefixes.lazy(), on="page")
        .group_by("cluster", "group", "prefix")
        .agg(views=pl.len(), sessions=pl.col("session").n_unique(), whole=pl.col("whole").all())
        .join(members.lazy().group_by("cluster").agg(size=pl.col("session").n_unique()), on="cluster")
        .with_columns(reach=pl.col("sessions") / pl.col("size"), everyone=pl.col("views").sum().over("group", "prefix"))
        .collect()
    )


def choose_places(counts: pl.DataFrame, least_reach: float) -> list[Place]:
    """Each cluster's groups, and the narrower places that say more of it than their group does."""
    common = counts.filter(pl.col("reach") >= pl.when(prefix="").then(least_reach).otherwise(NARROW_REACH))
    chosen: dict[tuple[int, str], list[_Count]] = defaultdict(list)
    for row in common.sort("cluster", "group", "prefix").select(_Count._fields).iter_rows():
        count = _Count(*row)
        wider = [other for other in chosen[count.cluster, count.group] if count.prefix.startswith(other.prefix)]
        if not wider or _stands_out(count, wider[-1]):
            chosen[count.cluster, count.group].append(count)
    return [Place(*count[: len(Place._fields)]) for counts in chosen.values() for count in counts]


def locate(members: pl.DataFrame, places: pl.DataFrame) -> np.ndarray:
    """For each view, the `number` of the narrowest of its cluster's places that holds it, or -1."""
    keys = ["cluster", "group", "page"]
    matches = members.select(keys).unique().join(places, on=["cluster", "group"])
    narrow = matches.filter(pl.col("prefix") != "")
    addresses = per_distinct(narrow["page"], lambda pages: _address(url_tokens(pages)))
    narrow = narrow.filter(addresses.str.starts_with(narrow["prefix"])).sort("prefix", descending=True)
    found = pl.concat([narrow, matches.filter(prefix="")]).unique(keys, keep="first")
    numbers = members.select(keys).join(found.select(*keys, "number"), on=keys, how="left", maintain_order="left")
    return numbers["number"].fill_null(-1).cast(pl.Int32).to_numpy(writable=True)


class _Count(NamedTuple):
    cluster: int
    group: str
    prefix: str
    reach: float
    views: int
    everyone: int
    whole: bool


def _stands_out(count: _Count, wider: _Count) -> bool:
    if count.everyone == wider.everyone or not (count.whole or has_words(count.prefix.split("/")[-2])):
        return False
    here = count.views / wider.views
    if here >= NARROW_MAJORITY or not has_words(wider.prefix or wider.group):
        return True
    others = wider.everyone - wider.views
    return others > 0 and here >= NARROW_LIFT * (count.everyone - count.views) / others


def _address(tokens: pl.Series) -> pl.Series:
    """Tokens as text, of which a folder's is a prefix of each of its pages'."""
    return tokens.list.join("/") + "/"
