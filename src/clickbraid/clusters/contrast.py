"""Whether two sets of strands are two kinds of visit, or one kind cut in two."""

import numpy as np

from clickbraid.clusters.space import Cloud
from clickbraid.kernels.sparse import unit

# Where the centres have a cosine above CLOSE, the sets must be CLEAR_GAP standard deviations apart.
CLOSE, CLEAR_GAP = 0.7, 4
FAR_APART, VERY_SHORT = 0.8, 3.5
# Only the order of the commonest roles counts, and of items only if most strands of both sets see their family.
LEAST_SWAPS, ROLES_ORDERED, USUAL = 0.6, 48, 0.5
LEAST_REPLACEMENT, LEAST_EXTRA_STEPS = 1.5, 1.4  # A cut by one page makes about 1 of either.
MOST_BESIDES = 0.5  # Steps by which sets may differ besides a replacement.
NEARLY_ALL = 0.8
# Cosines above which two sets read the same things. Less will do where one is several times as long.
SAME, SAME_BUT_FOR_LENGTH, FAR_LONGER = 0.9, 0.75, 2.5
# Steps that must agree: this, plus the cosine of the centres, plus a margin over the root of the number of strands.
LEAST_AGREEING, MARGIN = 1.1, 2


def are_two_kinds(cloud: Cloud, side: np.ndarray) -> bool:
    """Whether sides 0 and 1 take their steps in another order, take one in place of another, or differ in several.

    Any set can be cut by whether a strand has some page, skips some step, or is long. Such cuts are refused.
    """
    sums, sizes = cloud.sums(side)
    first, second = unit(sums)
    cosine = first @ second
    if cosine > CLOSE and not _is_clear(cloud, side, first - second):
        return False
    views = page_views(cloud, side)
    per_strand = views / sizes[:, None]
    families = _reach(per_strand, cloud.families)
    margin = 1 / np.sqrt(sizes.min())  # A few strands can be found that share almost anything.
    # Stray items add up to a common role that is early in some strands and late in others. That is no change of route.
    usual = (families.min(axis=0)[cloud.families] > USUAL) | (np.bincount(cloud.roles)[cloud.roles] == 1)
    if _is_replacement(families, margin) or _swaps(cloud, side, _reach(per_strand * usual, cloud.roles)) > LEAST_SWAPS:
        return True
    if cosine > SAME or read_the_same(cloud, side):
        return False
    needed = max(LEAST_AGREEING + cosine + MARGIN / np.sqrt(sizes.sum()), cloud.chance)
    extra_steps = max(_extra_steps(_reach(per_strand, cloud.roles), sizes), _extra_steps(families, sizes))
    return bool(extra_steps > LEAST_EXTRA_STEPS + margin or agreeing_steps(cloud, views) > needed)


def read_the_same(cloud: Cloud, side: np.ndarray) -> bool:
    """Whether sides 0 and 1 see the same pages, order and length apart."""
    views = page_views(cloud, side)
    shorter, longer = np.sort(views.sum(axis=1) / np.bincount(side, cloud.weights))
    same = SAME_BUT_FOR_LENGTH if longer > FAR_LONGER * shorter else SAME
    return bool(_contents(cloud, views).prod(axis=0).sum() > same)


def are_far_apart(cloud: Cloud, side: np.ndarray) -> bool:
    """Whether a wide, clear gap lies between sides 0 and 1. Among very short strands, any page makes one."""
    first, second = unit(cloud.sums(side)[0])
    length = np.average(np.bincount(cloud.owners), weights=cloud.weights)
    return bool(first @ second < FAR_APART and length > VERY_SHORT) and _is_clear(cloud, side, first - second)


def is_aimless(cloud: Cloud, members: np.ndarray) -> bool:
    """Whether these points wander over the others' pages, with few steps that most of them take."""
    others, own = page_views(cloud, members.astype(np.int64))
    usual = np.bincount(cloud.families, own)[cloud.families] > NEARLY_ALL * cloud.weights[members].sum()
    return bool(own @ (usual | (own > others)) < NEARLY_ALL * own.sum())


def page_views(cloud: Cloud, side: np.ndarray) -> np.ndarray:
    """The number of views by side and page."""
    cells = side[cloud.owners] * len(cloud.page_points) + cloud.pages
    return np.bincount(cells, cloud.weights[cloud.owners], 2 * len(cloud.page_points)).reshape(2, -1)


def role_places(cloud: Cloud, side: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By side and role, the number of views and their mean progress; and by side, the variance about those means."""
    shape = side.max() + 1, cloud.roles.max() + 1
    sides, weights = side[cloud.owners], cloud.weights[cloud.owners]
    cells = sides * shape[1] + cloud.roles[cloud.pages]
    views = np.bincount(cells, weights, shape[0] * shape[1]) + 1e-9
    places = np.bincount(cells, weights * cloud.progress, len(views)) / views
    squares = np.bincount(sides, weights * (cloud.progress - places[cells]) ** 2)
    views = views.reshape(shape)
    return views, places.reshape(shape), squares / np.maximum((views - 1).clip(0).sum(axis=1), 1)


def agreeing_steps(cloud: Cloud, views: np.ndarray) -> float:
    """About how many of a strand's steps lean to the same side: 1 if steps are independent, or only one differs."""
    first, second = _contents(cloud, views)
    leans = (cloud.page_points @ (first - second))[cloud.pages]
    weights = cloud.weights / np.bincount(cloud.owners)
    leans = leans - weights[cloud.owners] @ leans / cloud.weights.sum()
    together, apart = np.bincount(cloud.owners, leans) ** 2, np.bincount(cloud.owners, leans**2)
    return float(weights @ together / (weights @ apart + 1e-12))


def _is_clear(cloud: Cloud, side: np.ndarray, axis: np.ndarray) -> bool:
    along = cloud.directions @ axis
    means = np.bincount(side, along * cloud.weights) / np.bincount(side, cloud.weights)
    variance = cloud.weights @ (along - means[side]) ** 2 / cloud.weights.sum()
    return bool(abs(means[0] - means[1]) > CLEAR_GAP * np.sqrt(variance))


def _reach(per_strand: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """About what share of each side sees each role or family, from a strand's mean views of each page."""
    return np.array([np.bincount(codes, views) for views in per_strand]).clip(max=1)


def _contents(cloud: Cloud, views: np.ndarray) -> np.ndarray:
    """The direction of each side's pages, whatever their order and however long its strands."""
    return unit(views.astype(np.float32) @ cloud.page_points)


def _is_replacement(families: np.ndarray, margin: float) -> bool:
    """Whether each side sees a family that the other doesn't, and they are otherwise alike."""
    gaps = np.sort(families[0] - families[1])
    return bool(gaps[-1] - gaps[0] > LEAST_REPLACEMENT + margin and (gaps[1:-1] ** 2).sum() < MOST_BESIDES)


def _extra_steps(reach: np.ndarray, sizes: np.ndarray) -> float:
    """About how many steps nearly all of one side sees, and nearly none of the other, on the side that has more."""
    gaps, by_chance = reach - reach[::-1], (reach / sizes[:, None]).sum(axis=0)
    return float(((gaps**2 - by_chance) * (gaps > 0)).sum(axis=1).max())


def _swaps(cloud: Cloud, side: np.ndarray, reach: np.ndarray) -> float:
    """How many pairs of a strand's steps keep to one order on one side, and to the opposite on the other."""
    views, places, spread = role_places(cloud, side)
    shared = reach.min(axis=0)
    roles = np.argsort(-shared, kind="stable")[:ROLES_ORDERED]
    gaps = places[:, roles, None] - places[:, None, roles]
    margins = np.sqrt(spread[:, None, None] * (1 + 1 / views[:, roles, None] + 1 / views[:, None, roles]))
    return float(shared[roles] @ ((gaps[0] > margins[0]) & (gaps[1] < -margins[1])) @ shared[roles])
