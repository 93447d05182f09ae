from itertools import combinations

import numpy as np
import pytest

import clickbraid as cb
from clickbraid.clusters.rock import neighbour_exponent, rock
from tests.alignment.builders import views_of


def naive_rock(similarities, n_clusters, threshold):
    neighbours = [set(np.flatnonzero(row > threshold)) for row in similarities]
    power = 1 + 2 * (1 - threshold) / (1 + threshold)

    def goodness(pair):
        one, other = pair
        links = sum(len(neighbours[point] & neighbours[theirs]) for point in one for theirs in other)
        return links / ((len(one) + len(other)) ** power - (len(one) ** power + len(other) ** power))

    clusters = [[point] for point in range(len(similarities))]
    while len(clusters) > n_clusters and goodness(best := max(combinations(clusters, 2), key=goodness)):
        clusters.remove(best[1])
        best[0].extend(best[1])
    labels = np.full(len(similarities), -1)
    for number, members in enumerate(sorted(clusters, key=len, reverse=True)[:n_clusters]):
        labels[members] = number
    return labels


def test_the_exponent_at_lis_threshold():
    assert neighbour_exponent(0.65) == pytest.approx(0.212, abs=5e-4)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("n_clusters", "threshold"), [(1, 0.65), (4, 0.65), (3, 0.87)])
def test_it_agrees_with_trying_every_pair(seed, n_clusters, threshold):
    points = np.random.default_rng(seed).random((30, 2))
    similarities = 1 - np.linalg.norm(points[:, None] - points, axis=2)
    assert np.array_equal(rock(similarities, n_clusters, threshold), naive_rock(similarities, n_clusters, threshold))


def test_strands_left_without_links_join_the_most_similar_cluster():
    views = views_of(*["ABCD"] * 3, *["WXYZ"] * 2, "WXYQ")
    assert cb.Clusterer(2, method="rock").fit_predict(views)["cluster"].to_list() == [0, 0, 0, 1, 1, 1]


def test_neighbours_count_for_less_in_a_larger_cluster():
    clusterer = cb.Clusterer(2, method="rock").fit(views_of(*["ABCDE"] * 2, *["ABCDEF"] * 30, *["XABCY"] * 2))
    model = clusterer.model_.layers[0].model
    assert model.members.tolist() == [[2, 30, 0], [0, 0, 2]]
    assert model.choose(np.array([[0.9, 0.0, 0.7], [0.0, 0.7, 0.9]]).T).tolist() == [1, 0]
