"""Kinds of visit, found by splitting a cloud of strands for as long as the halves are two kinds."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from clickbraid.clusters.contrast import CLOSE, are_far_apart, are_two_kinds, read_the_same, role_places
from clickbraid.clusters.space import Cloud
from clickbraid.kernels.sparse import unit

# What a cluster's size adds to its score, for each factor of e. Without it a rare kind eats into a common one.
PRIOR = 0.03
ROUNDS = 6
RELATED = 0.5  # Clusters whose centres have a lower cosine are never one kind.
AXES_TRIED, COMMONEST = 4, 24
LEAST_SHARE, LEAST_STRANDS = 0.005, 4


class Centres(NamedTuple):
    """A point belongs to the centre for which its dot product, plus the bias, is highest."""

    directions: np.ndarray
    biases: np.ndarray

    def nearest(self, points: np.ndarray) -> np.ndarray:
        return np.asarray((points @ self.directions.T + self.biases).argmax(axis=1))


class Split(NamedTuple):
    """A way to cut a cluster in two."""

    two_kinds: bool
    gain: float
    centres: Centres


def split_into_kinds(cloud: Cloud, most: int, *, least: int = 1, labels: np.ndarray | None = None) -> np.ndarray:
    """Label each point. Until there are `least` clusters, splits are made even if they cut one kind in two."""
    labels = np.zeros(len(cloud.points), np.int64) if labels is None else labels.copy()
    smallest = max(LEAST_SHARE * cloud.weights.sum(), LEAST_STRANDS)
    splits: dict[int, Split | None] = {}  # Other clusters change little when one is split, so their cuts are kept.
    while (count := labels.max() + 1) < most:
        for label in sorted(set(range(count)) - set(splits)):
            splits[label] = _best_split(cloud.only(labels == label), smallest)
        offers = {label: split for label, split in splits.items() if split and (split.two_kinds or count < least)}
        if not offers:
            break
        label = max(offers, key=lambda label: offers[label].gain)
        del splits[label]
        members = np.flatnonzero(labels == label)
        side = offers[label].centres.nearest(cloud.points[members])
        if side.min() < side.max():
            labels[members[side == 1]] = count
            labels = settle(cloud, labels)[1]
    return labels


def merge_same_kinds(cloud: Cloud, labels: np.ndarray) -> np.ndarray:
    """Undo splits that later ones have made needless."""
    while True:
        centres = unit(cloud.sums(labels)[0])
        cosines = centres @ centres.T
        close = [pair for pair in combinations(range(len(centres)), 2) if cosines[pair] > RELATED]
        for pair in sorted(close, key=lambda pair: -cosines[pair]):
            both = np.isin(labels, pair)
            union, side = cloud.only(both), (labels[both] == pair[1]).astype(np.int64)
            if (cosines[pair] > CLOSE or read_the_same(union, side)) and not are_two_kinds(union, side):
                labels = merge(cloud, labels, *pair)
                break
        else:
            return labels


def merge_down_to(cloud: Cloud, labels: np.ndarray, most: int) -> np.ndarray:
    """Merge the clusters whose union loses least cohesion, until there are few enough."""
    while labels.max() >= most:
        sums = cloud.sums(labels)[0]
        pairs = combinations(range(len(sums)), 2)
        labels = merge(cloud, labels, *min(pairs, key=lambda pair: _gain(sums[list(pair)])))
    return labels


def merge(cloud: Cloud, labels: np.ndarray, first: int, second: int) -> np.ndarray:
    """Make two clusters one, and number them all afresh."""
    return settle(cloud, np.unique(np.where(labels == second, first, labels), return_inverse=True)[1])[1]


def settle(cloud: Cloud, labels: np.ndarray) -> tuple[Centres, np.ndarray]:
    """A few rounds of spherical k-means, stopping short of emptying a cluster."""
    sums, sizes = cloud.sums(labels)
    centres = Centres(unit(sums), np.zeros_like(sizes))
    for _ in range(ROUNDS):
        moved = Centres(unit(sums), PRIOR * np.log(sizes / sizes.sum()))
        nearest = moved.nearest(cloud.points)
        if not np.bincount(nearest, minlength=len(sizes)).all():
            break
        centres, previous, labels = moved, labels, nearest
        if np.array_equal(labels, previous):
            break
        sums, sizes = cloud.sums(labels)
    return centres, labels


def _best_split(cloud: Cloud, smallest: float, *, look_ahead: bool = True) -> Split | None:
    """The cut that gains most, preferring those that make two kinds."""
    tried = []
    for centres, side in cuts(cloud):
        sums, sizes = cloud.sums(side)
        tried.append((Split(False, _gain(sums), centres), side, sizes.min()))
    tried.sort(key=lambda cut: -cut[0].gain)
    for split, side, size in tried:
        if size >= smallest and are_two_kinds(cloud, side):
            return split._replace(two_kinds=True)
    if not tried:
        return None
    split, side, size = tried[0]
    # Where each half is a mix of kinds, their differences blur. Kinds within a half show that the cut was real.
    if look_ahead and size >= smallest and are_far_apart(cloud, side):
        halves = (_best_split(cloud.only(side == half), smallest, look_ahead=False) for half in (0, 1))
        return split._replace(two_kinds=any(half and half.two_kinds for half in halves))
    return split


def cuts(cloud: Cloud) -> Iterator[tuple[Centres, np.ndarray]]:
    """Several ways to cut a cloud in two: the centres, and each point's side."""
    for along in _axes(cloud) if len(cloud.points) > 1 else []:
        centres, _ = settle(cloud, _threshold(along, cloud.weights))
        side = centres.nearest(cloud.points)
        if side.min() < side.max():
            yield centres, side


def _axes(cloud: Cloud) -> np.ndarray:
    """Values to cut points by: principal components and, to find rare kinds, how odd or out of order they are.

    Where strands differ most in which items they see, the components of families and of order show their routes.
    """
    roles = cloud.roles[cloud.pages]
    lateness = cloud.progress - role_places(cloud, np.zeros(len(cloud.points), np.int64))[1][0, roles]
    oddness = cloud.directions @ (cloud.weights @ cloud.directions)
    disorder = np.bincount(cloud.owners, lateness**2) / np.bincount(cloud.owners)
    seen, late = _by_commonest(cloud, cloud.families[cloud.pages], 1), _by_commonest(cloud, roles, lateness)
    tables = (cloud.directions, AXES_TRIED), (seen, 1), (late, 1), (oddness[:, None], 1), (disorder[:, None], 1)
    return np.vstack([_components(table, cloud.weights, count) for table, count in tables])


def _by_commonest(cloud: Cloud, codes: np.ndarray, values: np.ndarray | float) -> np.ndarray:
    """A table of steps' values, with a row for each point and a column for each of the commonest codes."""
    ranks = np.argsort(np.argsort(-np.bincount(codes, cloud.weights[cloud.owners]), kind="stable"))
    table = np.zeros((len(cloud.points), COMMONEST + 1), np.float32)
    table[cloud.owners, ranks.clip(max=COMMONEST)[codes]] = values
    return table[:, :COMMONEST]


def _components(table: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Where each row lies along the table's leading principal components."""
    spread = table - weights @ table / weights.sum()
    return np.asarray(np.linalg.eigh((spread.T * weights) @ spread)[1][:, -count:].T @ spread.T)


def _threshold(along: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sides 0 and 1 of the threshold that explains most of the variance of values whose mean is 0."""
    order = np.argsort(along, kind="stable")
    below, total = np.cumsum(weights[order])[:-1], np.cumsum((weights * along)[order])[:-1]
    side = np.ones(len(along), np.int64)
    side[order[: 1 + (total**2 / (below * (weights.sum() - below))).argmax()]] = 0
    return side


def _gain(sums: np.ndarray) -> float:
    """How much nearer their centres the strands of two clusters are than they would be in one."""
    return float(np.linalg.norm(sums, axis=1).sum() - np.linalg.norm(sums.sum(axis=0)))
