import pytest
from hypothesis import given
from hypothesis import strategies as st

from clickbraid.report import words


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0%"), (0.0004, "<0.1%"), (0.024, "2.4%"), (0.0996, "10%"), (0.426, "43%"), (0.998, ">99%"), (1, "100%")],
)
def test_percent(share, text):
    assert words.percent(share) == text


@pytest.mark.parametrize(("difference", "text"), [(0.1, "+10.0"), (-0.025, "−2.5"), (-0.0001, "0.0")])
def test_points(difference, text):
    assert words.points(difference) == text


@pytest.mark.parametrize(("seconds", "text"), [(0, "0 s"), (59.7, "1 min"), (95, "1 min 35 s"), (3900, "1 h 5 min")])
def test_duration(seconds, text):
    assert words.duration(seconds) == text


@pytest.mark.parametrize(
    ("start", "end", "text"),
    [
        (None, None, ""),
        ("2026-03-02T01:00:00Z", "2026-03-02T09:00:00Z", "2 Mar 2026"),
        ("2026-03-02T01:00:00Z", "2026-04-09T09:00:00Z", "2 Mar – 9 Apr 2026"),
        ("2025-12-30T01:00:00Z", "2026-01-02T09:00:00Z", "30 Dec 2025 – 2 Jan 2026"),
    ],
)
def test_dates(start, end, text):
    assert words.dates(start, end) == text


@pytest.mark.parametrize(
    ("page", "leaf"), [("/", "/"), ("/doc/faq/", "faq"), ("/a/index.php?p=x/y", "index.php?p=x/y"), ("sign_up",) * 2]
)
def test_leaf(page, leaf):
    assert words.leaf(page) == leaf


def test_clip_keeps_both_ends():
    assert words.clip("/blog/a-very-long-title.html", 12) == "/blog/….html"


@given(st.text(st.characters(max_codepoint=0x9F)))
def test_plain_text_is_printable(text):
    assert words.plain(text).isprintable()


def test_plain_leaves_other_scripts_alone():
    assert words.plain("/café/日本語/שלום") == "/café/日本語/שלום"


@given(st.lists(st.text("ab/", max_size=60), max_size=5), st.text("c", max_size=40), st.text("d", max_size=40))
def test_names_that_differ_still_do_when_shortened(middles, start, end):
    names = {start + middle + end for middle in middles}
    assert len(set(words.clip_apart(names, 20).values())) == len(names)


def test_shortened_names_keep_the_part_that_differs():
    names = [f"/guides/how-to-grow-{plant}-in-a-small-city-garden" for plant in ("beans", "roses")]
    assert list(words.clip_apart(names, 24).values()) == ["/guide…-grow-beans-…", "/guide…-grow-roses-…"]


def test_each_right_to_left_name_is_isolated():
    isolated = words.isolated("דף הבית → מוצר 12 → Basket, /חנות/סל 40%")
    assert isolated.replace("\u2068", "[").replace("\u2069", "]") == "[דף הבית] → [מוצר 12] → Basket, /[חנות]/[סל] 40%"
