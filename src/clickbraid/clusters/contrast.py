"""Whether two sets of strands are two kinds of visit, or one kind cut in two."""

import numpy as np

from clickbraid.clusters.space import Cloud
from clickbraid.kernels.sparse import unit

# Centres with a cosine above SAME are one kind. Above CLOSE, the sets must be CLEAR_GAP standard deviations apart.
SAME, CLOSE, CLEAR_GAP = 0.9, 0.7, 4
SAME_CONTENT = 0.9
LEAST_UNSHARED = 2.05  # One page in place of another makes 2.
LEAST_SWAPS, PAGES_ORDERED = 0.6, 48
# Steps that must agree: this, plus the cosine of the centres, plus a margin over the root of the number of strands.
LEAST_AGREEING, MARGIN = 1.1, 2


def are_two_kinds(cloud: Cloud, side: np.ndarray) -> bool:
    """Whether sides 0 and 1 take the same pages in another order, or differ in more than one step.

    Any set can be cut by whether a strand has some page, skips some step, or is long. Such cuts are refused.
    """
    sums, sizes = cloud.sums(side)
    first, second = unit(sums)
    cosine = first @ second
    if cosine > SAME or (cosine > CLOSE and not _is_clear(cloud, side, first - second)):
        return False
    views, places, spread = page_places(cloud, side)
    if _swaps(views, places, spread, sizes) > LEAST_SWAPS:
        return True
    if _contents(cloud, views).prod(axis=0).sum() > SAME_CONTENT:
        return False
    needed = max(LEAST_AGREEING + cosine + MARGIN / np.sqrt(sizes.sum()), cloud.chance)
    return bool(agreeing_steps(cloud, views) > needed or _unshared_pages(views, sizes) > LEAST_UNSHARED)


def page_places(cloud: Cloud, side: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By side and page, the number of views and their mean progress; and by side, the variance about those means."""
    shape = side.max() + 1, len(cloud.page_points)
    sides, weights = side[cloud.owners], cloud.weights[cloud.owners]
    cells = sides * shape[1] + cloud.pages
    views = np.bincount(cells, weights, shape[0] * shape[1]) + 1e-9
    places = np.bincount(cells, weights * cloud.progress, len(views)) / views
    squares = np.bincount(sides, weights * (cloud.progress - places[cells]) ** 2)
    views = views.reshape(shape)
    return views, places.reshape(shape), squares / np.maximum((views - 1).clip(0).sum(axis=1), 1)


def _is_clear(cloud: Cloud, side: np.ndarray, axis: np.ndarray) -> bool:
    along = cloud.directions @ axis
    means = np.bincount(side, along * cloud.weights) / np.bincount(side, cloud.weights)
    variance = cloud.weights @ (along - means[side]) ** 2 / cloud.weights.sum()
    return bool(abs(means[0] - means[1]) > CLEAR_GAP * np.sqrt(variance))


def agreeing_steps(cloud: Cloud, views: np.ndarray) -> float:
    """About how many of a strand's steps lean to the same side: 1 if steps are independent, or only one differs."""
    first, second = _contents(cloud, views)
    leans = (cloud.page_points @ (first - second))[cloud.pages]
    weights = cloud.weights / np.bincount(cloud.owners)
    leans = leans - weights[cloud.owners] @ leans / cloud.weights.sum()
    together, apart = np.bincount(cloud.owners, leans) ** 2, np.bincount(cloud.owners, leans**2)
    return float(weights @ together / (weights @ apart + 1e-12))


def _contents(cloud: Cloud, views: np.ndarray) -> np.ndarray:
    """The direction of each side's pages, whatever their order and however long its strands."""
    return unit(views.astype(np.float32) @ cloud.page_points)


def _unshared_pages(views: np.ndarray, sizes: np.ndarray) -> float:
    """About how many pages nearly all of one side sees, and nearly none of the other."""
    first, second = (views / sizes[:, None]).clip(max=1)
    return float(((first - second) ** 2).sum() - (first / sizes[0] + second / sizes[1]).sum())


def _swaps(views: np.ndarray, places: np.ndarray, spread: np.ndarray, sizes: np.ndarray) -> float:
    """How many pairs of a strand's steps keep to one order on one side, and to the opposite on the other."""
    shared = (views / sizes[:, None]).min(axis=0).clip(max=1)
    pages = np.argsort(-shared, kind="stable")[:PAGES_ORDERED]
    gaps = places[:, pages, None] - places[:, None, pages]
    margins = np.sqrt(spread[:, None, None] * (1 + 1 / views[:, pages, None] + 1 / views[:, None, pages]))
    return float(shared[pages] @ ((gaps[0] > margins[0]) & (gaps[1] < -margins[1])) @ shared[pages])
