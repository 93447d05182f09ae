from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import clickbraid as cb
from tests.alignment.builders import random_views


def test_it_is_k_means_on_the_rows_of_the_matrix_duplicates_included():
    views = random_views(120, pages=6, longest=3)
    rows = cb.similarity(views)
    expected = KMeans(4, init="random", n_init=5, random_state=2).fit_predict(rows)
    assert (
        adjusted_rand_score(expected, cb.Clusterer(4, method="kmeans", random_state=2).fit_predict(views)["cluster"])
        == 1
    )
