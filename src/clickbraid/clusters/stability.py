"""How many kinds there are: those that resamples of the strands find again."""

from typing import NamedTuple

import numpy as np

from clickbraid.clusters.space import Cloud
from clickbraid.clusters.splitting import merge, merge_down_to, merge_same_kinds, settle, split_into_kinds
from clickbraid.kernels.sparse import unit

RESAMPLES, RESAMPLE_SIZE = 4, 2000
LEAST_OWN_COMPANY = 0.5
SPARE_SPLITS = 3


class Wanted(NamedTuple):
    """At `most` so many kinds, each of at least `smallest` strands; or `exactly` so many, whatever their size."""

    most: int
    exactly: bool
    smallest: float = 0


def find_stable_kinds(cloud: Cloud, wanted: Wanted, seed: int) -> tuple[np.ndarray, list[float]]:
    """Each point's cluster and each cluster's stability. One that is too small or doesn't recur joins its nearest."""
    labels = _partition(cloud, wanted)
    if not labels.any():
        return labels, [1.0]
    rng = np.random.default_rng(seed)
    others = [_of_resample(cloud, wanted, rng) for _ in range(RESAMPLES)]
    while not wanted.exactly and labels.any():
        sums, sizes = cloud.sums(labels)
        own = np.mean([_own_company(_overlaps(cloud, labels, other)) for other in others], axis=0)
        own[sizes < wanted.smallest] = 0
        if own.min() >= LEAST_OWN_COMPANY:
            break
        weakest = int(own.argmin())
        cosines = unit(sums) @ sums[weakest]
        cosines[weakest] = -np.inf
        labels = merge(cloud, labels, int(cosines.argmax()), weakest)
    return labels, np.mean([_best_jaccard(_overlaps(cloud, labels, other)) for other in others], axis=0).tolist()


def _partition(cloud: Cloud, wanted: Wanted) -> np.ndarray:
    """Splitting is greedy, so it goes a little too far and then merges."""
    most, exactly, _ = wanted
    labels = merge_down_to(cloud, merge_same_kinds(cloud, split_into_kinds(cloud, most + SPARE_SPLITS)), most)
    return split_into_kinds(cloud, most, least=most, labels=labels) if exactly else labels


def _of_resample(cloud: Cloud, wanted: Wanted, rng: np.random.Generator) -> np.ndarray:
    """Every point's cluster, when the clusters are found in a bootstrap sample."""
    weights = cloud.weights.astype(np.float64)
    drawn = rng.multinomial(min(weights.sum(), RESAMPLE_SIZE), weights / weights.sum())
    resample = cloud._replace(weights=drawn.astype(np.float32)).only(drawn > 0)
    return settle(resample, _partition(resample, wanted))[0].nearest(cloud.points)


def _overlaps(cloud: Cloud, labels: np.ndarray, other: np.ndarray) -> np.ndarray:
    rows, columns = labels.max() + 1, other.max() + 1
    return np.bincount(labels * columns + other, cloud.weights, rows * columns).reshape(rows, columns)


def _own_company(overlaps: np.ndarray) -> np.ndarray:
    """For each cluster, the share of its strands' companions in a resample's clusters that are its own."""
    return np.asarray((overlaps**2 / overlaps.sum(axis=0).clip(1)).sum(axis=1) / overlaps.sum(axis=1))


def _best_jaccard(overlaps: np.ndarray) -> np.ndarray:
    return np.asarray((overlaps / (overlaps.sum(axis=1, keepdims=True) + overlaps.sum(axis=0) - overlaps)).max(axis=1))
