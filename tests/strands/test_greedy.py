from collections import Counter
from itertools import pairwise

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clickbraid import Separator
from clickbraid.kernels.greedy import transition
from clickbraid.records import pack
from tests.strands import naive
from tests.strands.builders import frame, strands_of


def greedy(views, links=None, **options):
    return Separator(method="greedy", **options).fit(views, links)


def chance(separator, source, target):
    rule = separator.model_.rule
    return transition(rule.chain(), rule.names.index_of(source), rule.names.index_of(target))


@pytest.fixture
def site_map():
    """30 pages, of which /0 has five links, its link to itself included."""
    return pl.DataFrame(
        {"source": [f"/{n}" for n in [0] * 4 + [*range(5, 30)]], "target": ["/1", "/2", "/3", "/4"] + [None] * 25}
    )


def test_the_site_map_prior_of_equation_7(site_map):
    separator = greedy(frame("1"), site_map)
    assert chance(separator, "/0", "/1") == chance(separator, "/0", "/0") == pytest.approx(0.194444, abs=1e-6)
    assert chance(separator, "/0", "/9") == pytest.approx(0.001111, abs=1e-6)
    assert sum(chance(separator, "/0", f"/{page}") for page in range(30)) == pytest.approx(1)


def test_the_prior_is_uniform_without_a_site_map():
    assert chance(greedy(frame("A", "B", "C", "D")), "/A", "/B") == 0.25


def test_the_m_estimate_of_equation_8_counts_departures(site_map):
    views = frame(*["0 1"] * 3, *["0 2"] * 7, "5 0")
    assert chance(greedy(views, site_map, m=2), "/0", "/1") == pytest.approx(0.282407, abs=1e-6)
    assert chance(greedy(views, site_map, m=0), "/0", "/1") == 0.3


def test_ties_go_to_the_second_strand():
    separator = greedy(frame("A C", "B C"), m=0)
    assert strands_of(separator.transform(frame("A B C"), strands=2)) == ["011"]


def test_given_entry_pages_the_first_of_them_opens_the_second_strand():
    training, mixed = frame("A B C", "X Y Z"), frame("A X B Y Z")
    assert strands_of(greedy(training, entry_pages=["/Y"]).transform(mixed, strands=2)) == ["00011"]
    assert strands_of(greedy(training, entry_pages="/Y").transform(mixed, strands=2)) == ["00011"]
    assert strands_of(greedy(training, entry_pages=[]).transform(mixed)) == ["00000"]


def test_the_rest_is_separated_again_until_nothing_opens_or_the_count_is_reached():
    separator, mixed = greedy(frame("A B", "K L", "X Y"), m=0.1), frame("A K X L Y B")
    assert max(separator.transform(mixed)["strand"]) == 2
    assert max(separator.transform(mixed, strands=2)["strand"]) == 1


def test_training_leaves_out_sessions_that_are_too_short_or_long():
    rule = greedy(frame("A", "B C", "D E F"), min_length=2, max_length=2).model_.rule
    assert rule.names.to_list() == ["/B", "/C"]


def test_states_can_be_groups():
    def grouped(views):
        return views.with_columns(group=pl.col("page").str.head(2))

    links = pl.DataFrame({"source": ["/A1", "/unknown"], "target": ["/B1", "/A1"]})
    separator = greedy(grouped(frame("A1 B1", "X1 Y1")), links, states="group", m=0.1)
    assert strands_of(separator.transform(grouped(frame("A2 X2 B2 Y2")))) == ["0101"]
    assert separator.model_.rule.steps["linked"].sum() == 1


def test_the_chain_of_100_000_pages_is_sparse():
    views = pl.select(page=pl.int_range(100_000).cast(pl.String), session=pl.int_range(100_000) // 5)
    separator = greedy(views, m=0.1)
    assert len(pack(separator.model_)) < 3_000_000
    assert separator.transform(views)["strand"].max() == 0


def sessions(pages):
    return st.lists(st.lists(st.sampled_from(pages), min_size=1, max_size=9), min_size=1, max_size=8)


@given(sessions("ABCD"), sessions("ABCDE"), st.sampled_from([0.5, 3]), st.sampled_from([1, 2, 3, None]))
def test_one_pass_agrees_with_separating_again_and_again(training, mixed, m, most):
    steps = Counter(step for session in training for step in pairwise(session))
    departures = Counter(page for session in training for page in session[:-1])
    prior = 1 / len({page for session in training for page in session})

    def step(source, target):
        return (steps[source, target] + m * prior) / (departures[source] + m)

    def entry(page):
        return sum(session[0] == page for session in training) / len(training)

    found = greedy(frame(*map(" ".join, training)), m=m).transform(frame(*map(" ".join, mixed)), strands=most)
    assert found["strand"].to_list() == [s for session in mixed for s in naive.greedy(session, step, entry, most or 99)]
