import polars as pl
import pytest

from clickbraid.records import pack, unpack
from clickbraid.simulate.kinds import simulate_kinds
from clickbraid.summary import Profiles
from clickbraid.summary.records import OTHER, Mark
from tests.summary.builders import profiles_of, run, shop_run, shop_views, views_of

POSTS = {r"^/\d{4}/": "/{year}/{slug}"}


def names(*clusters, **options):
    return [profile.name for profile in profiles_of(views_of(*clusters, **options)).clusters]


def paths(*clusters, **options):
    return [[step.label for step in profile.steps] for profile in profiles_of(views_of(*clusters, **options)).clusters]


def test_the_shops_kinds_are_named_and_their_paths_found():
    clusters = profiles_of(shop_views(3000).filter(pl.col("page").n_unique().over("session") > 1)).clusters
    assert [cluster.name for cluster in clusters] == [
        "Shop → Product",
        "Blog",
        "Product → Basket → Checkout",
        "Home → Search → Product",
        "Login → Account → Orders",
        "Help",
    ]
    assert [step.label for step in clusters[0].steps] == ["Home", "Shop", "Product"]
    assert [step.label for step in clusters[2].steps][-5:] == ["Product", "Basket", "Delivery", "Payment", "Thanks"]


def test_a_path_is_recovered_from_skipped_repeated_and_stray_steps():
    groups = pl.col("page").str.replace(r"/\d+$", "")
    exact, noisy = (
        simulate_kinds(2000, **noise).with_columns(cluster="label", strand=0, group=groups)
        for noise in ({"skip": 0, "repeat": 0, "stray": 0}, {"skip": 0.2, "stray": 0.2})
    )
    for cluster, profile in enumerate(profiles_of(noisy).clusters):
        route = exact.filter(cluster=cluster)["group"].unique(maintain_order=True).to_list()
        assert [step.group for step in profile.steps] == [g for g in route if g in {s.group for s in profile.steps}]
        assert len(profile.steps) == min(len(route), 8)


def test_kinds_that_differ_only_in_order_have_different_names():
    assert names({"/blog /docs /pricing": 20}, {"/pricing /docs /blog": 20}, {"/jobs /team": 20})[:2] == [
        "Blog → Docs → Pricing",
        "Pricing → Docs → Blog",
    ]


def test_what_everybody_sees_stays_out_of_names():
    assert names({"start view_item add_to_cart": 9}, {"start open_chat close_chat": 9}) == [
        "View item → Add to cart",
        "Open chat → Close chat",
    ]


def test_the_narrow_end_of_a_funnel_is_on_its_path():
    funnel = {"/item": 60, "/item /cart": 25, "/item /cart /pay": 8, "/item /cart /pay /done": 7, "/item /jobs": 6}
    assert paths(funnel) == [["Item", "Cart", "Pay", "Done"]]


def test_a_funnel_within_one_group_has_a_step_for_each_page():
    funnel = {"/pay/address /pay/card /pay/receipt": 50, "/pay/address /pay/card": 40, "/pay/address": 10}
    assert paths(funnel, groups={"^/pay/": "/pay/{step}"}) == [["Address", "Card", "Receipt"]]


def test_alternatives_are_not_lined_up_as_steps():
    assert paths({"/red /red": 40, "/blue /sky": 30}) == [["Red"]]


def test_a_detour_does_not_end_a_funnel():
    quitters = {"/cart /help": 25, "/cart /post /help": 25, "/cart /post /pay /help": 5, "/cart": 10}
    (profile,) = profiles_of(views_of(quitters | {"/cart /post /pay": 5, "/cart /post /pay /done": 12})).clusters
    assert [step.label for step in profile.steps] == ["Cart", "Post", "Pay", "Done"]


def test_branches_and_pages_in_no_order_are_side_steps():
    branching = {"/ /search /item": 30, "/ /shop /item": 30, "/ /item": 40}
    unordered = {"/one /two /three": 10, "/three /two /one": 10}
    first, second = profiles_of(views_of(branching, unordered)).clusters
    assert [(step.label, step.after) for step in first.side_steps] == [("Search", 0), ("Shop", 0)]
    assert (len(first.steps), len(second.steps), [step.after for step in second.side_steps]) == (2, 1, [None, None])
    assert "→" not in second.name


def test_a_folder_that_holds_the_whole_site_stays_out_of_names():
    assert names({"/app/list /app/map": 9}, {"/app/view /app/login": 9}) == ["List → Map", "View → Login"]


def test_a_blog_is_named_by_its_topics():
    def readers(topic):
        return {f"/2016/{topic}-{first} /2016/the-{topic}-{then}": 1 for first in "abcd" for then in "efg"}

    bounces = {f"/2016/post-{number}": 1 for number in range(9)}
    assert names(readers("roses"), readers("compost"), bounces, groups=POSTS) == [
        "Roses posts",
        "Compost posts",
        "One-page visits",
    ]


def test_flat_ids_are_named_by_page_and_never_by_template():
    clusters = {"/1 /2": 20}, {"/3 /4": 20}, {f"/{n} /{n + 100}": 1 for n in range(10, 40)}
    assert names(*clusters, groups={"": "/{id}"}) == ["Page 1 → Page 2", "Page 3 → Page 4", "Visits of 2 pages"]


def test_pages_that_differ_by_query_are_named_by_its_values():
    article, gallery = "/index.php?view=article&id=49", "/index.php?view=gallery&id=2"
    clusters = {f"{article} {gallery}": 9}, {"/index.php?view=map /index.php?view=contact": 9}
    assert names(*clusters) == ["Article 49 → Gallery 2", "Map → Contact"]


def test_single_pages_with_nothing_in_common_have_one_step_for_all():
    summary = run(views_of({"/": 9}, {f"/page-{letter}": 2 for letter in "abcde"})).summary
    assert [cluster.name for cluster in summary.clusters] == ["One page: Home", "One-page visits"]
    assert [(step.group, step.reached, step.left) for step in summary.clusters[1].steps] == [(OTHER, 10, 10)]


def test_identical_clusters_still_get_names_of_their_own():
    assert len(set(names(*[{"/docs /pricing": 5}] * 4))) == 4


def test_marks_are_what_members_have_and_others_lack():
    marks = profiles_of(views_of({"/ /a": 8, "/ /b": 2}, {"/ /b": 9, "/ /a": 1}, {"/ /c": 10})).clusters[0].marks
    assert marks == [Mark("page", ["/a"], 0.8, 0.05), Mark("transition", ["/", "/a"], 0.8, 0.05)]


@pytest.mark.parametrize("order", [pl.col("session").neg(), pl.col("session") * 7919 % 1501])
def test_the_numbering_of_sessions_changes_nothing(order):
    views = shop_run().views.with_columns(session=order).sort("session", maintain_order=True)
    assert profiles_of(views) == shop_run().profiles


def test_profiles_can_be_stored():
    assert unpack(pack(shop_run().profiles), Profiles) == shop_run().profiles


@pytest.mark.parametrize("order", [1, -1])
def test_no_name_is_another_without_its_qualifier(order):
    long = {"/docs/a /docs/b /docs/c": 20, "/docs/d /docs/e /docs/f": 20, "/docs/g /docs/h /docs/i": 20}
    others = ["/about /news", "/jobs /shop", "/team /press", "/maps /legal", "/hours /prices", "/staff /rooms"]
    short = {f"{pages} /docs/{letter}": 10 for pages, letter in zip(others, "abdegh", strict=True)}
    profiles = profiles_of(views_of(*[long, short][::order], dict.fromkeys(others, 40)))
    names = [profile.name for profile in profiles.clusters]
    assert "Browsing Docs" in names
    assert "Docs" not in names


def test_pages_that_differ_by_an_id_in_their_query_are_named_together():
    readers = {f"/ /index.php?view=article&id={id_}": count for id_, count in ((49, 30), (50, 10), (51, 10))}
    assert profiles_of(views_of(readers, {"/ /contact": 50})).clusters[0].name == "Home → Article"
