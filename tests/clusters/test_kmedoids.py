import numpy as np
import pytest

from clickbraid.kernels.medoids import swap_medoids


def naive_swaps(similarities, weights, medoids):
    def total(chosen):
        return similarities[chosen].max(axis=0) @ weights

    while True:
        before = medoids
        for candidate in range(len(weights)):
            best = max(([*medoids[:at], candidate, *medoids[at + 1 :]] for at in range(len(medoids))), key=total)
            medoids = best if total(best) > total(medoids) + 1e-9 else medoids
        if medoids == before:
            return medoids


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("n_clusters", [1, 2, 5])
def test_it_agrees_with_recounting_every_swap(seed, n_clusters):
    random = np.random.default_rng(seed)
    points, weights = random.random((40, 2)), random.integers(1, 9, 40)
    similarities = np.exp(-np.linalg.norm(points[:, None] - points, axis=2)).astype(np.float32)
    medoids = np.arange(n_clusters)
    swap_medoids(similarities, weights, medoids)
    assert medoids.tolist() == naive_swaps(similarities, weights, list(range(n_clusters)))
