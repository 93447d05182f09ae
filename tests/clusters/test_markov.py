import numpy as np
import polars as pl
import pytest

import clickbraid as cb
from clickbraid.alignment.sequences import sequences_of
from clickbraid.clusters.markov import States
from clickbraid.tables.views import strand_runs
from tests.alignment.builders import views_of


def test_a_page_is_its_own_state_or_its_sections_or_the_rest():
    states = States(pl.Series(["/a/top"]), pl.Series(["a"]))
    views = views_of(["/a/top", "/a/rare", "/a/new", "/a/new", "/b"])
    moves = states.transitions(sequences_of(views, strand_runs(views))).toarray().reshape(4, 4)
    assert moves.tolist() == [[0, 0, 0, 1], [1, 0, 0, 0], [0, 1, 2, 0], [0, 0, 1, 0]]


def test_it_tells_apart_kinds_that_differ_only_in_order():
    clusterer = cb.Clusterer(2, method="markov").fit(views_of(*["ABCABC"] * 30, *["ACBACB"] * 10))
    assert clusterer.labels_["cluster"].to_list() == [0] * 30 + [1] * 10
    model = clusterer.model_.layers[0].model
    assert sorted(np.exp(model.shares)) == pytest.approx([0.25, 0.75], abs=0.02)
    assert np.exp(model.moves).reshape(len(model.states), len(model.states), 2).sum(axis=1) == pytest.approx(1)
