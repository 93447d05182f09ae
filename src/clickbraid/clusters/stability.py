"""How many kinds there are: those that resamples of the strands find again."""

import numpy as np

from clickbraid.clusters.space import Cloud
from clickbraid.clusters.splitting import merge, merge_down_to, merge_same_kinds, settle, split_into_kinds

RESAMPLES, RESAMPLE_SIZE = 4, 2000
LEAST_OWN_COMPANY = 0.5
SPARE_SPLITS = 3


def find_stable_kinds(cloud: Cloud, most: int, *, exactly: bool, seed: int) -> tuple[np.ndarray, list[float]]:
    """Each point's cluster and each cluster's stability. Clusters that resamples don't tell apart are merged."""
    labels = _partition(cloud, most, exactly)
    if not labels.any():
        return labels, [1.0]
    rng = np.random.default_rng(seed)
    others = [_of_resample(cloud, most, exactly, rng) for _ in range(RESAMPLES)]
    while not exactly and labels.any():
        company = np.mean([_company(_overlaps(cloud, labels, other)) for other in others], axis=0)
        weakest = int(company.diagonal().argmin())
        if company[weakest, weakest] >= LEAST_OWN_COMPANY:
            break
        company[weakest, weakest] = 0
        labels = merge(cloud, labels, int(company[weakest].argmax()), weakest)
    return labels, np.mean([_best_jaccard(_overlaps(cloud, labels, other)) for other in others], axis=0).tolist()


def _partition(cloud: Cloud, most: int, exactly: bool) -> np.ndarray:
    """Splitting is greedy, so it goes a little too far and then merges."""
    labels = merge_down_to(cloud, merge_same_kinds(cloud, split_into_kinds(cloud, most + SPARE_SPLITS)), most)
    return split_into_kinds(cloud, most, least=most, labels=labels) if exactly else labels


def _of_resample(cloud: Cloud, most: int, exactly: bool, rng: np.random.Generator) -> np.ndarray:
    """Every point's cluster, when the clusters are found in a bootstrap sample."""
    weights = cloud.weights.astype(np.float64)
    drawn = rng.multinomial(min(weights.sum(), RESAMPLE_SIZE), weights / weights.sum())
    resample = cloud._replace(weights=drawn.astype(np.float32)).only(drawn > 0)
    return settle(resample, _partition(resample, most, exactly))[0].nearest(cloud.points)


def _overlaps(cloud: Cloud, labels: np.ndarray, other: np.ndarray) -> np.ndarray:
    rows, columns = labels.max() + 1, other.max() + 1
    return np.bincount(labels * columns + other, cloud.weights, rows * columns).reshape(rows, columns)


def _company(overlaps: np.ndarray) -> np.ndarray:
    """For each cluster, the share of its strands' companions in the resample that come from each cluster."""
    return np.asarray((overlaps / overlaps.sum(axis=1, keepdims=True)) @ (overlaps / overlaps.sum(axis=0).clip(1)).T)


def _best_jaccard(overlaps: np.ndarray) -> np.ndarray:
    return np.asarray((overlaps / (overlaps.sum(axis=1, keepdims=True) + overlaps.sum(axis=0) - overlaps)).max(axis=1))
