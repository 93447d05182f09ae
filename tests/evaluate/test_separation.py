import io

import polars as pl
import pytest
from rich.console import Console

from clickbraid import InputError, OptionError, Separator, evaluate_separation
from clickbraid.evaluate.synthetic import synthetic_site
from clickbraid.simulate import simulate_views


@pytest.fixture(scope="module")
def synthetic():
    views, links = synthetic_site(1000)
    return evaluate_separation(views, links=links, mixtures=200)


def test_the_default_beats_the_greedy_rule_on_the_synthetic_site(synthetic):
    auto, greedy = synthetic.scores.to_dicts()
    assert 0.3 < greedy["exact"] < auto["exact"] / 1.5
    assert auto["false_splits"] < 0.05 < 0.3 < greedy["false_splits"]
    assert auto["exact"] <= auto["perfect_match"] < auto["wlcs"] < auto["lcs"]


def test_each_histogram_adds_up(synthetic):
    totals = synthetic.histograms.group_by("method", "measure").agg(pl.sum("share"))["share"]
    assert totals.to_list() == pytest.approx([1] * 8)


def test_the_result_prints_with_names_as_plain_text():
    result = evaluate_separation(synthetic_site(50)[0], methods={"[b]mine": Separator(method="greedy")}, mixtures=5)
    console = Console(file=io.StringIO(), width=80)
    console.print(result)
    assert console.file.getvalue().count("[b]mine") == 5


@pytest.mark.parametrize("mixing", [None, "uniform", "bursty"])
def test_three_timed_sessions_are_mixed_with_their_referrers(mixing):
    views = simulate_views(300).filter(~pl.col("cached"), pl.col("strand") == 0)
    result = evaluate_separation(views, methods=["referrers"], mixing=mixing, strands=3, mixtures=40)
    assert (mixing or "clock") in result.description
    assert result.scores["exact"].item() > 0.6
    assert result.scores["false_splits"].item() == 0


@pytest.mark.parametrize(
    "options", [{"mixing": "clock"}, {"mixing": "x"}, {"strands": 1}, {"mixtures": 0}, {"methods": []}]
)
def test_wrong_options_are_refused(options):
    with pytest.raises(OptionError):
        evaluate_separation(synthetic_site(50)[0], **options)


@pytest.mark.parametrize("sessions", [0, 3])
def test_too_few_sessions_are_refused(sessions):
    with pytest.raises(InputError, match="Too few sessions"):
        evaluate_separation(synthetic_site(sessions)[0])
