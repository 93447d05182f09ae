from collections import Counter

import polars as pl
import pytest

from clickbraid.sessions import VisitOptions, check_health
from tests.sessions.builders import crowd, requests, run

LOG = requests(crowd(80))
NO_ASSETS = LOG.filter(~pl.col("path").str.contains(r"\."))
NOTHING = pl.lit(None, pl.String)
SHUFFLED = pl.col("time").shuffle(seed=0).over("ip")


@pytest.mark.parametrize("rules", ["default", "li2009"])
@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (LOG, []),
        (NO_ASSETS, []),
        (LOG.head(5), []),
        (LOG.with_columns(ip=pl.lit("10.0.0.1")), ["proxy"]),
        (LOG.with_columns(ip=pl.lit("10.0.0.1"), user_agent=NOTHING), ["proxy", "User-Agent"]),
        (LOG.with_columns(referrer=NOTHING), ["Referer"]),
        (LOG.with_columns(user_agent=NOTHING), ["User-Agent"]),
        (NO_ASSETS.with_columns(SHUFFLED), ["scrambled"]),
        (NO_ASSETS.sample(fraction=0.25, seed=0), ["sampled"]),
    ],
)
def test_warnings(log, expected, rules):
    warnings = run(log, rules=rules).warnings
    assert len(warnings) == len(expected)
    assert all(word in warning for word, warning in zip(expected, warnings, strict=True))


def test_assets_show_scrambled_times_where_there_are_no_referrers():
    jittered = pl.col("time") + pl.duration(seconds=pl.int_range(pl.len()).shuffle(seed=0))
    assert "scrambled" in run(LOG.with_columns(jittered, referrer=NOTHING)).warnings[-1]


def test_a_proxy_is_no_matter_with_cookies():
    assert run(LOG.with_columns(ip=pl.lit("10.0.0.1"), cookie="uid=" + pl.col("ip"))).warnings == []


def test_a_host_that_cannot_be_chosen():
    assert "--host" in run(LOG, hosts=("shop.example",)).warnings[0]


def test_many_unreadable_lines():
    log, events, options = pl.DataFrame(schema=["kind"]), pl.DataFrame(), VisitOptions()
    few, many = Counter({"no page": 10}), Counter({"no page": 10, "no readable time": 200})
    assert check_health(log, log, options, lines=1000, rejected=few) == []
    assert "--log-format" in check_health(log, log, options, lines=1000, rejected=many)[0]
    (warning,) = check_health(events, events, options, lines=1000, rejected=many)
    assert "no readable time" in warning
    assert "--date-format" in warning
    assert "--log-format" not in warning
