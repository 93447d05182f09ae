import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from clickbraid.kernels.li_visits import NO_REFERRER, NOT_LOGGED, OUTSIDE, split_sessions, split_users
from tests.sessions.builders import FIREFOX, IPHONE, SEARCH, hit, run

PAGE_COUNT, TIMEOUT = 4, 5
PAGE = st.integers(0, PAGE_COUNT - 1)
CLICKS = st.lists(
    st.tuples(st.integers(0, 9), PAGE, PAGE | st.sampled_from([NO_REFERRER, OUTSIDE, NOT_LOGGED]), st.integers(0, 6)),
    min_size=1,
    max_size=40,
)


def as_li(hits, **options):
    return run(hits, rules="li2009", **options)


def test_cleaning_has_a_reason_for_each_suffix_and_status():
    cases = [
        *((hit(0, f"/a.{suffix.upper()}?v=1"), f"suffix {suffix}") for suffix in ("gif", "jpg", "jpeg", "css", "js")),
        *((hit(0, "/", status=status), f"status {status}") for status in (301, 404, 500)),
        (hit(0, "/", method="POST"), "not GET"),
        (hit(0, "/", agent="WebSpider"), "robot: named in agent"),
        *((line, None) for line in (hit(0, "/a.png"), hit(0, "/", status=302), hit(0, "/", agent="Googlebot"))),
    ]
    assert as_li([line for line, _ in cases]).reasons == [reason for _, reason in cases]


def test_an_address_that_fetches_robots_txt_is_a_robot():
    hits = [
        hit(0, "/"),
        hit(9, "/gone", status=404),
        hit(99, "/robots.txt", agent="Crawler"),
        hit(0, "/", ip="192.0.2.2"),
    ]
    fetched = "robot: fetched robots.txt"
    assert as_li(hits, chunk=1).reasons == [fetched, fetched, "robot: named in agent", None]
    assert as_li(hits, disable=(fetched,)).reasons[:2] == [None, "status 404"]


def test_users_are_counted_after_each_rule():
    hits = [hit(0, "/a"), hit(1, "/b", "/a", agent=FIREFOX + " Toolbar"), hit(2, "/y", "/x"), hit(3, "/c", "/b")]
    hits += [hit(4, "/z", "/y"), hit(5, "/d", SEARCH), hit(6, "/a", agent=IPHONE), hit(7, "/a", ip="192.0.2.2")]
    found = as_li(hits)
    assert list(found.counts.values()) == [2, 3, 4]
    assert found.paths("visitor") == [["/a", "/b", "/c"], ["/y", "/z", "/d"], ["/a"], ["/a"]]


def test_with_no_referrers_the_site_map_tells_users_apart():
    hits = [hit(0, "/a"), hit(1, "/x"), hit(2, "/b"), hit(3, "/y")]
    assert as_li(hits).paths() == [["/a", "/x", "/b", "/y"]]
    links = pl.DataFrame({"source": ["/a", "/x", "/unseen"], "target": ["/b", "/y", None]})
    assert as_li(hits, links=links).paths() == [["/a", "/b"], ["/x", "/y"]]


def test_a_null_referrer_or_a_long_gap_starts_a_session():
    hits = [hit(0, "/a"), hit(10, "/b", "/a"), hit(20, "/c"), hit(1620, "/d", "/c")]
    assert as_li(hits).paths() == [["/a", "/b"], ["/c", "/d"]]
    assert as_li(hits, timeout="25.5m").paths() == [["/a", "/b"], ["/c"], ["/d"]]


def test_a_request_joins_the_session_fewest_back_steps_away():
    hits = [hit(0, "/a"), hit(1, "/a"), hit(2, "/b", "/a"), hit(3, "/c", "/a"), hit(4, "/d", "/a")]
    assert as_li(hits).paths() == [["/a", "/c", "/d"], ["/a", "/b"]]


def columns(clicks):
    starts, pages, referrers, gaps = np.array(clicks).T
    starts = starts == 0
    starts[0] = True
    return starts, pages.astype(np.int32), referrers.astype(np.int32), gaps.cumsum()


def plain_users(starts, pages, referrers, links):
    users = []
    for row, (page, referrer) in enumerate(zip(pages, referrers, strict=True)):
        earlier = range(np.flatnonzero(starts[: row + 1])[-1], row)
        saw = [at for at in earlier if pages[at] == referrer]
        reach = [at for at in earlier if pages[at] == page or (pages[at], page) in links]
        origins = (saw or reach) if referrer >= 0 or (referrer == NOT_LOGGED and links) else earlier
        users.append(users[origins[-1]] if origins else row)
    return users


def plain_sessions(users, times, pages, referrers):
    sessions, stacks = [], {}
    for row, referrer in enumerate(referrers):
        live = [
            name
            for name, stack in stacks.items()
            if users[name] == users[row] and times[row] - times[stack[-1]] <= TIMEOUT
        ]
        choices = [
            (steps, -stacks[name][-1], name)
            for name in live
            for steps, at in enumerate(reversed(stacks[name]))
            if pages[at] == referrer
        ]
        steps, _, name = min(choices or [(0, -stacks[name][-1], name) for name in live] or [(0, 0, row)])
        if referrer == NO_REFERRER:
            name = row
        stack = stacks.get(name, [])
        stacks[name] = [*stack[: len(stack) - steps], row]
        sessions.append(name)
    return sessions


@given(CLICKS, st.sets(st.tuples(PAGE, PAGE), max_size=5))
def test_users_agree_with_their_plain_twin(clicks, links):
    starts, pages, referrers, _ = columns(clicks)
    offsets = np.searchsorted([source for source, _ in sorted(links)], np.arange(PAGE_COUNT + 1))
    targets = np.array([target for _, target in sorted(links)], np.int32)
    found = split_users(starts, pages, referrers, offsets, targets, bool(links))
    assert found.tolist() == plain_users(starts, pages, referrers, links)


@given(CLICKS)
def test_sessions_agree_with_their_plain_twin(clicks):
    starts, pages, referrers, times = columns(clicks)
    users, times = starts.cumsum(), times // 2
    found = split_sessions(users, times, pages, referrers, PAGE_COUNT, TIMEOUT)
    assert found.tolist() == plain_sessions(users, times, pages, referrers)
