"""A cluster's typical path: the consensus that its members align with best, built up a step at a time."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from clickbraid.kernels.steps import MAX_STEPS, steps_taken
from clickbraid.summary.members import session_offsets
from clickbraid.summary.places import find_places, locate, narrowed

COMMON_REACH = 0.15  # A step is worth showing if it lengthens the alignment of this share of members,
RARE_REACH = 0.04  # or of this share, at the narrow end of a funnel,
FUNNEL_RATE = 0.4  # where this share of those who took the last step go on to it.
MOST_CANDIDATES = 2 * MAX_STEPS
ONE_PAGE = 0.8  # A step is called by the name of a page that has this share of its views.


class Stop(NamedTuple):
    """A place on a path. `text` is the page or template to call it by, and `page` the page seen most there."""

    group: str
    prefix: str
    text: str
    page: str
    reach: float
    elsewhere: float


def typical_paths(members: pl.DataFrame) -> dict[int, list[Stop]]:
    """The places that each cluster's members pass through, in their usual order."""
    places = find_places(members, RARE_REACH).with_row_index("number").cast({"number": pl.Int32})
    members = members.with_columns(number=locate(members, places))
    pages = members.group_by("number", "page").len().sort("len", "page", descending=[True, False])
    tops = pages.group_by("number").agg(pl.col("page").first(), share=pl.col("len").first() / pl.col("len").sum())
    seen_by = members.group_by("number").agg(sessions=pl.col("session").n_unique())
    places = places.join(tops, on="number").join(seen_by, on="number")
    places = places.sort("sessions", "number", descending=[True, False])
    paths = {}
    for (cluster,), views in members.partition_by("cluster", as_dict=True).items():
        candidates, offsets = places.filter(cluster=cluster).head(MOST_CANDIDATES), session_offsets(views)
        ranks = views["number"].replace_strict(candidates["number"], range(len(candidates)), default=-1)
        path = candidates[consensus(ranks.cast(pl.Int32).to_numpy(), offsets)]
        paths[cluster] = [_stop(place, len(offsets) - 1) for place in path.iter_rows(named=True)]
    return paths


def consensus(places: np.ndarray, offsets: np.ndarray) -> list[int]:
    """Insert one place after another where it lengthens most alignments, if it lengthens enough.

    `places` numbers each view's place from 0, the one that most members see, and is -1 where it has none.
    """
    members, path, matched = len(offsets) - 1, list[int](), 0
    taken = np.zeros(members, np.uint8)
    for place in range(places.max() + 1):
        trials = [[*path[:at], place, *path[at:]] for at in range(len(path), -1, -1)]
        alignments = [_align(trial, places, offsets) for trial in trials]
        scores = [int(np.bitwise_count(alignment).sum()) for alignment in alignments]
        best = int(np.argmax(scores))
        gain = (scores[best] - matched) / members
        narrows = best == 0 and gain >= RARE_REACH and _goes_on(taken, alignments[best], len(path))
        if not path or gain >= COMMON_REACH or narrows:
            path, matched, taken = trials[best], scores[best], alignments[best]
        if len(path) == MAX_STEPS:
            break
    return path


def _align(path: list[int], places: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    steps = np.full(MOST_CANDIDATES + 1, -1, np.int32)
    steps[path] = np.arange(len(path))
    return steps_taken(steps[places], offsets)


def _goes_on(before: np.ndarray, after: np.ndarray, step: int) -> bool:
    at_the_end = before >> max(step - 1, 0) > 0
    return bool((after[at_the_end] >> step).sum() >= FUNNEL_RATE * at_the_end.sum())


def _stop(place: dict[str, Any], members: int) -> Stop:
    group, prefix, page = place["group"], place["prefix"], place["page"]
    text = page if place["share"] >= ONE_PAGE else narrowed(group, prefix)
    return Stop(group, prefix, text, page, place["sessions"] / members, place["elsewhere"])
