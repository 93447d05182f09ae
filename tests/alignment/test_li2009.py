import polars as pl
import pytest

import clickbraid as cb
from clickbraid.alignment import Li2009, page_score, page_similarity, url_similarity, viewing_time
from tests.alignment.builders import views_of


@pytest.mark.parametrize(
    ("page", "other", "expected"),
    [
        ("/Lab/sjxs/shsjsx/bysx.htm", "/Lab/sjxs/sxgztl.htm", 0.7),
        ("/a/b/c/d", "/a/b/c/e", 0.9),
        ("/a/b", "/x/b", 0),
        ("/", "/a", 0),
        ("/", "/", 1),
        ("/a/", "/a", 1),
        ("/a", "/a/b", 2 / 3),
        ("/item?id=1", "/item?id=2", 2 / 3),
        ("sign up", "log in", 0),
        ("", "", 1),
        ("", "/a", 0),
    ],
)
def test_url_similarity(page, other, expected):
    assert url_similarity(page, other) == url_similarity(other, page) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("logged", "size", "round_trip", "expected"),
    [(10, 9 * 1460, 0.1, 9.5), (10, 8 * 1460 + 1, 0.1, 9.5), (10, 10**6, 0, 10), (1, 10**6, 0.1, 0)],
)
def test_viewing_time(logged, size, round_trip, expected):
    assert viewing_time(logged, size, round_trip) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("step", "other", "score"),
    [
        (("/a", 5), ("/a", 50), -7),
        (("/a/", 5), ("/a", 50), -7),
        (("/a/b/c/d", 5), ("/a/b/c/e", 50), 17),
        (("/a", 0), ("/a", 0), 20),
        (("/a", 0), ("/a", 3), -10),
        (("/a", None), ("/a", 50), 20),
    ],
)
def test_a_pair_of_pages_scores_the_same_alone_and_in_the_kernel(step, other, score):
    assert page_score(page_similarity(step[0], other[0], step[1], other[1])) == pytest.approx(score)
    views = views_of(*([(page, 0), ("/end", seconds)] for page, seconds in (step, other)))
    assert cb.similarity(views)[0, 1] == pytest.approx((score + 20) / 40)


@pytest.mark.parametrize(
    ("one", "other", "score", "similarity"),
    [
        ("A", "AB", 10, 0.5),
        ("A", "ABC", 0, 0),
        ("AB", "ABC", 30, 0.75),
        ("ABC", "BCD", 20, 1 / 3),
        ("ABC", "XYZ", -30, -0.5),
        ("A", "ABCDEFGHIJ", -70, -3.5),
    ],
)
def test_unrelated_pages_with_no_times(one, other, score, similarity):
    views = views_of(one, other)
    alignment = cb.align(views, 0, 1)
    assert (alignment.score, alignment.similarity) == pytest.approx((score, similarity))
    assert cb.similarity(views)[0, 1] == pytest.approx(similarity)


def test_the_round_trip_is_taken_off_by_the_size_of_the_page():
    views = views_of([("/a", 0), ("/b", 10)], [("/a", 0), ("/b", 10)])
    views = views.with_columns(bytes=pl.Series([9 * 1460, 0, None, 0]))
    assert cb.align(views, 0, 1, measure=Li2009(round_trip=0.1)).steps.row(0)[1::2] == pytest.approx((9.5, 9.95))
    assert cb.similarity(views)[0, 1] == 1


def test_a_negative_round_trip_is_refused():
    with pytest.raises(cb.OptionError, match="round_trip"):
        Li2009(round_trip=-1)
