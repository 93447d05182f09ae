from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clickbraid.evaluate.recovery import MEASURES, lcs, levenshtein, perfect_match, recovered, wlcs


@pytest.mark.parametrize(("found", "weighted"), [(b"ABCDHIK", 0.571), (b"AHBKCID", 0.286)])
def test_wlcs_favours_the_unbroken_run_that_lcs_does_not(found, weighted):
    assert wlcs([*b"ABCDEFG"], [*found]) == pytest.approx(weighted, abs=1e-3)
    assert lcs([*b"ABCDEFG"], [*found]) == pytest.approx(4 / 7)


def test_levenshtein_is_scaled_by_the_longer_length():
    assert levenshtein([1, 2, 3, 4], [1, 5]) == 0.25


@pytest.mark.parametrize("measure", MEASURES.values())
def test_measures_run_from_0_to_1(measure):
    assert (measure([1, 2], [1, 2]), measure([1, 2], [3])) == (1, 0)


def test_strands_are_paired_at_their_best_and_a_session_left_over_scores_0():
    assert recovered([[1], [2], [3]], [[3], [1]], perfect_match).tolist() == [1, 0, 1]


pages = st.lists(st.integers(0, 2), min_size=1, max_size=9)


@given(pages, pages)
def test_wlcs_agrees_with_the_recurrence(first, second):
    @cache
    def weight_and_run(m, n):
        if not m or not n:
            return 0, 0
        if first[m - 1] != second[n - 1]:
            return max(weight_and_run(m - 1, n)[0], weight_and_run(m, n - 1)[0]), 0
        weight, run = weight_and_run(m - 1, n - 1)
        return weight + (run + 1) ** 2 - run**2, run + 1

    recall, precision = (weight_and_run(len(first), len(second))[0] ** 0.5 / len(each) for each in (first, second))
    assert wlcs(first, second) == pytest.approx(recall and 2 * recall * precision / (recall + precision))
