"""Whether two sets of strands are two kinds of visit, or one kind cut in two."""

import numpy as np

from clickbraid.clusters.space import Cloud
from clickbraid.kernels.sparse import unit

# Centres with a cosine above the first are one kind. Above the second, the sets must be this many deviations apart.
SAME, CLOSE, CLEAR_GAP = 0.88, 0.7, 4.5
LEAST_REORDERING = 0.12
VARIANCE_OF_PROGRESS = 1 / 12
CHANCE = 2.0


def are_two_kinds(cloud: Cloud, side: np.ndarray) -> bool:
    """Whether sides 0 and 1 differ in the order of their pages, or in more of their steps than chance would have.

    Any set can be cut by whether a strand has some page, skips some step, or is long. Such cuts are refused.
    """
    sums, sizes = cloud.sums(side)
    centres = unit(sums)
    cosine = centres[0] @ centres[1]
    if cosine > SAME:
        return False
    clear = _is_clear(cloud, side, centres[0] - centres[1])
    views, places = _pages_by_side(cloud, side)
    if clear and _reordering(views, places) > LEAST_REORDERING:
        return True
    return (clear or cosine < CLOSE) and _agreeing_steps(cloud, views) > 1.1 + cosine + CHANCE / np.sqrt(sizes.sum())


def _is_clear(cloud: Cloud, side: np.ndarray, axis: np.ndarray) -> bool:
    along = cloud.directions @ axis
    means = np.bincount(side, along * cloud.weights) / np.bincount(side, cloud.weights)
    return bool(
        abs(means[0] - means[1]) > CLEAR_GAP * np.sqrt(np.average((along - means[side]) ** 2, weights=cloud.weights))
    )


def _pages_by_side(cloud: Cloud, side: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """On each side, how often each page is seen, and how far along its strand on average."""
    count = len(cloud.page_points)
    cells, weights = side[cloud.owners] * count + cloud.pages, cloud.weights[cloud.owners]
    views = np.bincount(cells, weights, 2 * count).reshape(2, count) + 1e-9
    return views, np.bincount(cells, weights * cloud.progress, 2 * count).reshape(2, count) / views


def _reordering(views: np.ndarray, places: np.ndarray) -> float:
    """How far the pages that both sides see move between them, beyond the error of so few views."""
    moves = np.sqrt(np.maximum((places[0] - places[1]) ** 2 - VARIANCE_OF_PROGRESS * (1 / views).sum(axis=0), 0))
    return float(unit(views).prod(axis=0) @ moves)


def _agreeing_steps(cloud: Cloud, views: np.ndarray) -> float:
    """About how many steps of a strand lean to the same side: 1 if steps are independent or only one differs."""
    contents = unit(views.astype(np.float32) @ cloud.page_points)
    leans = (cloud.page_points @ (contents[0] - contents[1]))[cloud.pages]
    weights = cloud.weights / np.bincount(cloud.owners)
    leans = leans - np.average(leans, weights=weights[cloud.owners])
    together, apart = np.bincount(cloud.owners, leans) ** 2, np.bincount(cloud.owners, leans**2)
    return float(weights @ together / (weights @ apart + 1e-12))
