"""Completing paths with what was learned."""

import numpy as np
import polars as pl

from clickbraid.kernels.backtracking import BACKS, BELOW, ENTRY, UNCLEAR, Clicks, Scores, backtrack
from clickbraid.paths.links import LinkGraph
from clickbraid.paths.trail import HomeLinks, Trail, follow
from clickbraid.records import Record

BEAM_WIDTH = 4
# What an inferred view shares with the earlier view of its page. Its other columns belong to a request, and are null.
ID_COLUMNS = ("visitor", "session", "strand", "tab", "user_id", "session_id")
SHARED_COLUMNS = (*ID_COLUMNS, "strand_confidence", "page", "group", "device", "label")


class PathModel(Record, frozen=True):
    """How to restore Back clicks. `learn_paths` makes it.

    Attributes
    ----------
    graph
        The links that may stand in for referrers.
    link_scores, back_scores, upward
        The log-probabilities of `kernels.backtracking.Scores`.
    home_links
        None under Li's rule, which believes every referrer and knows no reloads, downloads or forms.
    reloads
        Whether a page that comes again with no referrer is a reload, and not Back followed by the same link.
    links_first
        Whether a link from the previous page outranks the referrer.
    """

    graph: LinkGraph
    link_scores: np.ndarray
    back_scores: np.ndarray
    upward: float = 0.0
    home_links: HomeLinks | None = None
    reloads: bool = True
    links_first: bool = False

    def complete(self, views: pl.DataFrame) -> pl.DataFrame:
        """Add the views that Back clicks left out, marked `inferred`, each just before the view that it leads to."""
        views = observed(views)
        trail = follow(views, self.graph.pages)
        clicks = self.clicks(trail)
        found = self.search(trail, clicks)
        leads_to, copies = _backed_through(clicks, found)
        if not len(copies):
            return views
        is_page = ~trail.named_events()[copies]
        leads_to, copies = leads_to[is_page], copies[is_page]
        inferred = views.select(name for name in views.columns if name in SHARED_COLUMNS)[trail.runs.rows[copies]]
        # Logged rows take the odd places, and inferred ones the even place before the row that they lead to.
        places = np.concatenate([2 * np.arange(len(views)) + 1, 2 * trail.runs.rows[leads_to]])
        both = pl.concat([views, inferred.with_columns(inferred=True)], how="diagonal")
        return both[np.argsort(places, kind="stable")]

    def clicks(self, trail: Trail) -> Clicks:
        """Say for each view whether its referrer decides, or the site map, or neither."""
        previous, never = np.roll(trail.pages, 1), np.zeros(len(trail.pages), bool)
        if self.home_links is None:
            referrers = np.where((trail.referrers < 0) & ~trail.from_outside, UNCLEAR, trail.referrers)
            if self.links_first:
                referrers = np.where(self.graph.find(previous, trail.pages) >= 0, previous, referrers)
            return Clicks(trail.runs.offsets, trail.pages, referrers, never, never)
        believed = self.home_links.believable(trail)
        # Where the browser sends referrers, a view without one was typed. A page off the map may link anywhere.
        unclear = ~trail.anywhere(believed) & ~trail.from_outside
        unclear &= (previous < len(self.graph.pages)) | (np.arange(len(previous)) == trail.starts)
        referrers = np.where(believed, trail.referrers, np.where(unclear, UNCLEAR, ENTRY)).astype(np.int32)
        return Clicks(trail.runs.offsets, trail.pages, referrers, trail.fleeting, ~unclear | self.reloads)

    def search(self, trail: Trail, clicks: Clicks) -> np.ndarray:
        """Run `backtrack` on the clicks of a trail."""
        link_offsets = np.searchsorted(self.graph.sources, np.arange(len(trail.names) + 1))
        scores = Scores(link_offsets, self.graph.targets, self.link_scores, self.back_scores, self.upward)
        width = BEAM_WIDTH if self.link_scores.any() else 1  # With nothing to weigh, the nearest page wins.
        return backtrack(clicks, scores, int(trail.runs.lengths.max(initial=0)), width)


def observed(views: pl.DataFrame) -> pl.DataFrame:
    """Views without any that an earlier completion inferred, and with `inferred` false."""
    if "inferred" in views.columns:
        views = views.filter(pl.col("inferred").ne_missing(True))
    return views.with_columns(inferred=pl.repeat(False, pl.len()))


def _backed_through(clicks: Clicks, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each Back click, the view that it leads to and the earlier view that it shows again, nearest first."""
    below, backs = found[:, BELOW], found[:, BACKS]
    views = np.flatnonzero(backs)
    shown = np.where(clicks.fleeting[views - 1], below[views - 1], views - 1)
    leads_to, copies = [views[:0]], [views[:0]]
    while len(views):
        shown = below[shown]
        leads_to.append(views)
        copies.append(shown)
        further = backs[views] >= len(copies)
        views, shown = views[further], shown[further]
    return np.concatenate(leads_to), np.concatenate(copies)
