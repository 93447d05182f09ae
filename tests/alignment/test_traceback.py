from itertools import pairwise

import polars as pl
import pytest

import clickbraid as cb
from tests.alignment import naive
from tests.alignment.builders import random_views, views_of


def test_an_alignment_keeps_both_sessions_and_has_the_best_score():
    views = random_views(12, timed=True)
    sessions = naive.li_steps(views)
    for first, (one, other) in enumerate(pairwise(sessions)):
        alignment = cb.align(views, first, first + 1)
        assert alignment.steps.select("page", "seconds").drop_nulls("page").rows() == one
        assert alignment.steps.select("other_page", "other_seconds").drop_nulls("other_page").rows() == other
        assert alignment.score / (20 * min(len(one), len(other))) == pytest.approx(
            naive.li_similarity(one, other), abs=1e-5
        )


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [("AA", "A", [("A", None), ("A", "A")]), ("AB", "BA", [(None, "B"), ("A", "A"), ("B", None)])],
)
def test_ties_go_diagonal_then_up_then_left(one, other, expected):
    assert cb.align(views_of(one, other), 0, 1).steps.select("page", "other_page").rows() == expected


def test_it_prints_side_by_side_and_safely():
    views = views_of([("/", 0), ("/docs/install", 5), ("/\x1b[2J", 65)], [("/", 0), ("/docs/faq", 50)])
    assert str(cb.align(views, 0, 1)).splitlines() == [
        "/ (5 s)               =  / (50 s)    -7",
        "/docs/install (60 s)  ~  /docs/faq  +10",
        r"'/\x1b[2J'               -          -10",
        "score -7, similarity -0.175",
    ]


def test_the_default_measure_gives_what_its_matrix_has():
    views = random_views(20)
    assert cb.align(views, 3, 4, measure="default").similarity == cb.similarity(views, measure="default")[3, 4]


def test_a_strand_can_be_picked_and_a_missing_one_is_named():
    views = views_of("AXBY", "AB").with_columns(strand=pl.Series([0, 1, 0, 1, 0, 0]))
    assert cb.align(views, (0, 0), 1).similarity == 1
    with pytest.raises(cb.InputError, match="session 1 and strand 1"):
        cb.align(views, 0, (1, 1))
