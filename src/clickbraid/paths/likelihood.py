"""Learning how visitors follow a site's links and go Back, from the views that the nearest-page rule explains."""

import numpy as np
from msgspec.structs import replace

from clickbraid.kernels.backtracking import BACKS, BELOW, CONTEXT, CONTEXTS, HISTORY, LINK, UNCLEAR
from clickbraid.paths.links import LinkGraph, pair_codes
from clickbraid.paths.model import PathModel
from clickbraid.paths.trail import Trail

# The map is too incomplete when its gaps would account for more than this share of the Back clicks found.
MAX_FALSE_SHARE = 0.1
CHECKED_DEPTH = 10
# Before any evidence, each further Back click is this much less likely. Beliefs weigh as much as this many views.
BACK_ODDS, PRIOR_VIEWS = 0.05, 10
# Repeated pages are not reloads if there are this many, and later pages repeat this much more often than first ones.
MIN_REPEATS, REPEAT_LIFT = 10, 3
# Most links have few clicks, so their chances are taken at less than face value.
LINK_WEIGHT = 0.7
PSEUDO_COUNT = 0.1


def fit_scores(nearest: PathModel, trail: Trail) -> PathModel | None:
    """Turn a model that takes the nearest linking page into one that weighs them. None if links can't be relied on."""
    nearest = replace(nearest, reloads=_has_reloads(trail))
    clicks = nearest.clicks(trail)
    found = nearest.search(trail, clicks)
    judged = (clicks.referrers == UNCLEAR) & (np.arange(len(found)) > trail.starts)
    gaps = np.flatnonzero(judged & _is_gap(nearest.graph, trail.pages, found))
    sources, targets = trail.pages[gaps - 1], trail.pages[gaps]
    mended = nearest.graph.with_links(sources, targets)
    nearest = replace(nearest, graph=mended, link_scores=np.zeros(len(mended.targets)))
    found = nearest.search(trail, clicks)
    # Gaps seen just once tell how many more there are, as in Good-Turing estimation.
    unseen_gaps = (np.unique(pair_codes(sources, targets), return_counts=True)[1] == 1).sum()
    if _too_incomplete(mended, trail.pages, found, unseen_gaps):
        return None
    explained = found[found[:, LINK] >= 0]
    link_chances = _link_chances(mended, explained[:, LINK])
    return replace(
        nearest,
        link_scores=LINK_WEIGHT * np.log(link_chances),
        back_scores=np.log(_back_chances(explained)),
        upward=_upward_score(mended, link_chances, trail, found, judged),
    )


def _has_reloads(trail: Trail) -> bool:
    """A strand's first page can come twice only by a reload. If later pages do so far more often, those are not."""
    place = np.arange(len(trail.pages)) - trail.starts
    repeats = trail.pages == np.roll(trail.pages, 1)
    first, later = repeats[place == 1], repeats[place > 1]
    return bool(later.sum() < MIN_REPEATS or later.mean() < REPEAT_LIFT * (first.sum() + 1) / len(first))


def _is_gap(graph: LinkGraph, pages: np.ndarray, found: np.ndarray) -> np.ndarray:
    """A view that no page of its history explains, and that repeats none of them, shows a link that the map lacks."""
    on_top = (found[:, BELOW] == np.arange(len(found)) - 1) & (pages != np.roll(pages, 1))
    return np.asarray(on_top & (found[:, LINK] < 0) & (pages < len(graph.pages)))


def _too_incomplete(graph: LinkGraph, pages: np.ndarray, found: np.ndarray, unseen_gaps: int) -> bool:
    """A missing link passes for Back as often as a listed link's target is also linked from further down."""
    backs, linked = found[:, BACKS], found[:, LINK] >= 0
    direct = np.flatnonzero(linked & (backs == 0))
    earlier, twice_linked = found[direct, BELOW], np.zeros(len(direct), bool)
    for _ in range(CHECKED_DEPTH):
        earlier = np.where(earlier >= 0, found[earlier, BELOW], -1)
        rows = np.flatnonzero((earlier >= 0) & ~twice_linked)
        twice_linked[rows] = graph.find(pages[earlier[rows]], pages[direct[rows]]) >= 0
    false_backs = unseen_gaps * twice_linked.sum() / ((~twice_linked).sum() + 1)
    return bool(false_backs > 1 + MAX_FALSE_SHARE * (linked & (backs > 0)).sum())


def _link_chances(graph: LinkGraph, followed: np.ndarray) -> np.ndarray:
    """Each link's share of the clicks on its page, smoothed towards how well its target draws clicks anywhere."""
    sources, targets = graph.sources, graph.targets

    def total(values: np.ndarray, ends: np.ndarray) -> np.ndarray:
        return np.asarray(np.bincount(ends, values)[ends])

    clicks = np.bincount(followed, minlength=len(sources)).astype(float)
    degree = np.bincount(sources)[sources]
    appeal = (total(clicks, targets) + 1) / (total(total(clicks, sources) / degree, targets) + 1)
    # The click being judged is among those counted, and must not vouch for itself.
    others = np.maximum(clicks - 1, 0)
    return np.asarray((others + degree * appeal / total(appeal, sources)) / (total(others, sources) + degree))


def _back_chances(explained: np.ndarray) -> np.ndarray:
    counts = np.zeros((CONTEXTS, HISTORY))
    np.add.at(counts, (explained[:, CONTEXT], explained[:, BACKS]), 1)
    overall = counts.sum(axis=0) + PRIOR_VIEWS * BACK_ODDS ** np.arange(HISTORY)
    counts += PRIOR_VIEWS * overall / overall.sum()
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _upward_score(graph: LinkGraph, chances: np.ndarray, trail: Trail, found: np.ndarray, judged: np.ndarray) -> float:
    """How far visitors shun a link to the page that they have just left.

    It shows in returns to a strand's first page, which no Back click followed by a link can explain.
    """
    views = np.flatnonzero(judged & (np.roll(found[:, BELOW], 1) == trail.starts))
    entries = trail.pages[trail.starts[views]]
    links = graph.find(trail.pages[views - 1], entries)
    taken, expected = (trail.pages[views] == entries)[links >= 0].sum(), chances[links[links >= 0]].sum()
    return min(float(np.log((taken + PSEUDO_COUNT) / (expected + PSEUDO_COUNT))), 0.0)
