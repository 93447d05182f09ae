import random
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from clickbraid.errors import ClickbraidWarning, InputError, OptionError
from clickbraid.paths import PathModel, complete_paths, learn_links, learn_paths
from clickbraid.records import pack, unpack

METHODS = pytest.mark.parametrize("method", ["auto", "li2009"])


def views(*sessions):
    """Each session is written as `page<referrer page ...`."""
    rows = [
        (session, page, referrer or None)
        for session, clicks in enumerate(sessions)
        for page, _, referrer in (click.partition("<") for click in clicks.split())
    ]
    return pl.DataFrame(rows, schema={"session": pl.Int64, "page": pl.String, "referrer": pl.String}, orient="row")


def links(text):
    return pl.DataFrame([link.split(">") for link in text.split()], schema=["source", "target"], orient="row")


def path(completed, session=0):
    return " ".join(completed.filter(session=session)["page"])


@METHODS
@pytest.mark.parametrize(
    ("logged", "site"),
    [("A B<A F<B O<F G<B", None), ("A B F O G", links("A>B B>F F>O B>G A>G"))],
    ids=["referrers", "links"],
)
def test_lis_worked_example(logged, site, method):
    completed = complete_paths(views(logged), site, method=method)
    assert path(completed) == "A B F O F B G"
    assert completed["inferred"].to_list() == [False] * 4 + [True, True, False]


def test_li_lets_a_link_from_the_last_page_outrank_the_referrer():
    logged, site = views("A B<A C<A"), links("A>B B>C A>C")
    assert path(complete_paths(logged, site, method="li2009")) == "A B C"
    assert path(complete_paths(logged, site)) == "A B A C"


@pytest.mark.parametrize(
    "sessions",
    [
        ["/a /b</a /b</a /c</b"],
        ["/a /b</a /c</b /b</a /d</b"],
        ["/ /a</ /b</ /c</"],
        ["/ /a</ /b</ /c</", "/ /a</ /d</a"],
        ["/ /a</ /b</a /basket</", *["/a /b</a /basket</"] * 3],
        ["/app /beds</app/7 /paths</app/9"],
        ["/a /tool.zip</a /b</a"],
        ["/a /b</a /c", "/a /c</a"],
        ["/a /b</a /c<www.google.com", "/a /c</a"],
    ],
    ids=[
        "reload",
        "logged Back",
        "origin only",
        "one browser's origin only",
        "sibling host",
        "single-page app",
        "download",
        "typed",
        "outside",
    ],
)
def test_no_back_click_is_invented(sessions):
    logged = views(*sessions)
    assert not complete_paths(logged)["inferred"].any()
    assert not complete_paths(logged, learn_links(logged))["inferred"].any()


def test_going_back_to_the_home_page():
    completed = complete_paths(views("/ /a</ /b</a /c</", "/ /a</ /c</", "/ /c</"))
    assert [path(completed, 0), path(completed, 1)] == ["/ /a /b /a / /c", "/ /a / /c"]


def test_a_form_that_redirects_is_not_backed_out_of():
    logged = views("/item /add</item /basket</item", "/item /add</item /help</add /basket</item")
    completed = complete_paths(logged.with_columns(method=pl.when(page="/add").then(pl.lit("POST"))))
    assert [path(completed, 0), path(completed, 1)] == ["/item /add /basket", "/item /add /help /add /item /basket"]


@pytest.mark.parametrize("logged", ["A B B", "A B C B", "A Unmapped D"])
def test_links_alone_explain_no_repeat_and_no_page_off_the_map(logged):
    assert path(complete_paths(views(logged), links("A>B B>C A>D"))) == logged


def test_likelihood_prefers_a_much_used_link_further_back():
    site = links("A>B B>C A>X B>X " + " ".join(f"B>{n}" for n in range(5)))
    logged = views("A B C X", *["A X"] * 200, *["A B C", "A B 0 1", "A B 2 3 4"] * 100, *["B C"] * 200)
    logged = pl.concat([logged, views(*["A B C D"] * 100).with_columns(pl.col("session") + 1000)])
    site = pl.concat([site, links("A>D")])
    assert path(complete_paths(logged, site, method="li2009")) == "A B C B X"
    assert path(complete_paths(logged, site)) == "A B C B A X"


def test_a_map_with_many_gaps_is_not_used():
    draw = random.Random(0)
    site = {page: draw.sample(range(40), 8) for page in range(40)}
    walks = [[draw.randrange(40)] for _ in range(300)]
    for walk in walks * 6:
        walk.append(draw.choice(site[walk[-1]]))
    logged = views(*(" ".join(map(str, walk)) for walk in walks))
    whole = links(" ".join(f"{page}>{target}" for page in site for target in site[page]))
    assert not complete_paths(logged, whole)["inferred"].any()
    assert complete_paths(logged, whole.gather_every(2), method="li2009")["inferred"].sum() > 100
    with pytest.warns(ClickbraidWarning, match="lacks many links"):
        assert not complete_paths(logged, whole.gather_every(2))["inferred"].any()


def test_a_map_of_other_pages_is_reported():
    with pytest.warns(ClickbraidWarning, match="No page of the site map"):
        complete_paths(views("/a /b"), links("a>b"))


def test_links_may_be_full_urls():
    site = links("https://s.example/a>https://s.example/b https://s.example/a>https://s.example/c")
    assert path(complete_paths(views("/a /b /c"), site)) == "/a /b /a /c"


def test_rows_keep_their_order_and_columns_and_strands_are_completed_apart():
    times = [datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=second) for second in (4, 0, 1, 2, 3)]
    logged = views("/c</a /a /x /b</a /y</x").with_columns(
        time=pl.Series(times), strand=pl.Series([0, 0, 1, 0, 1]), group="page", price=1.5
    )
    completed = complete_paths(logged)
    assert completed.filter(~pl.col("inferred")).drop("inferred").equals(logged)
    assert completed.row(0) == (0, "/a", None, None, 0, "/a", None, True)
    assert complete_paths(completed).equals(completed)


@METHODS
def test_a_huge_session_at_most_doubles(method):
    pages = [f"/{number}" for number in range(100_000)]
    logged = pl.DataFrame(
        {"session": "one", "page": pages, "referrer": [pages[0 if n % 40 == 1 else n - 1] for n in range(100_000)]}
    )
    assert 190_000 < len(complete_paths(logged, method=method)) <= 200_000


@METHODS
def test_a_stored_model_completes_other_views(method):
    model = unpack(pack(learn_paths(views("A B"), links("A>B A>C"), method)), PathModel)
    assert path(model.complete(views("New A B C"))) == "New A B A C"
    assert model.complete(views()).columns == ["session", "page", "referrer", "inferred"]


@METHODS
def test_tiny_inputs(method):
    assert complete_paths(views(), links("A>B"), method=method).is_empty()
    assert complete_paths({"session": [1], "page": [7]}, method=method).rows() == [(1, 7, False)]


def test_links_are_learned_from_referrers():
    assert learn_links(views("/a<t.co /b</a /b</b", "/b</a")).rows() == [("/a", "/b", 2)]


def test_wrong_arguments():
    with pytest.raises(OptionError, match="li2009"):
        complete_paths(views("A"), method="nearest")
    with pytest.raises(InputError, match="target"):
        complete_paths(views("A"), pl.DataFrame({"source": ["A"]}))


def test_a_link_that_visitors_plainly_followed_is_added_to_the_map():
    site = links("A>B A>X")
    assert path(complete_paths(views("A B X"), site)) == "A B A X"
    assert path(complete_paths(views("A B X", "B X", "B X"), site)) == "A B X"


def test_going_back_does_not_repeat_a_named_event():
    pages = ["/item", "add_to_cart", "/cart", "/other"]
    views = pl.DataFrame({"session": 1, "page": pages, "referrer": [None, "/item", "add_to_cart", "/item"]})
    assert complete_paths(views).filter("inferred")["page"].to_list() == ["/item"]
