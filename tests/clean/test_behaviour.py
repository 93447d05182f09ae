import numpy as np
import pytest

from tests.sessions.builders import FIREFOX, PAGES, SEARCH, address, crowd, hit, reasons_of, run

UNEVEN = np.random.default_rng(0).integers(3, 60, 200).cumsum()
ROBOTS = {
    "robot: probing": [hit(0, "/", SEARCH), hit(5, "/wp-login.php", status=404)],
    "robot: mostly errors": [hit(0, "/", SEARCH), *(hit(at, f"/old{at}", status=404) for at in UNEVEN[:6])],
    "robot: too fast": [hit(at / 3, f"/item/{at}") for at in range(60)],
    "robot: too regular": [hit(at * 7200, "/") for at in range(30)],
    "robot: forged referrers": [hit(at / 5, f"/item/{at}", SEARCH) for at in UNEVEN[:40]],
    "robot: blind posts": [hit(0, "/contact"), hit(9, "/contact", method="POST")],
    "robot: not a browser": [hit(0, "/", SEARCH, agent=None)],
    "robot: no assets": [hit(at, f"/item/{at}") for at in UNEVEN[:3]],
}


def without_assets(person):
    return False


@pytest.mark.parametrize(("reason", "hits"), ROBOTS.items())
def test_a_robot_is_told_by_its_behaviour(reason, hits):
    found = run([*hits, *crowd()])
    assert found.reasons[0] == reason
    assert len(found.views) == 160
    assert run([*hits, *crowd()], disable=(reason,)).reasons[0] != reason


def test_agents_that_the_user_vouches_for_are_people():
    hits = [line | {"user_agent": FIREFOX + " Kiosk"} for line in ROBOTS["robot: too fast"]]
    assert reasons_of(hits, crowd(), keep_agents=("kiosk",)) == {None}


def test_loading_assets_does_not_excuse_a_crawl():
    crawl = [hit(0, "/site.css"), *ROBOTS["robot: too fast"]]
    assert reasons_of(crawl, crowd()) == {"asset", "robot: too fast"}


def test_a_long_visit_with_no_asset_is_a_robot_whatever_its_referrers():
    hits = [hit(at, f"/item/{step + 1}", f"/item/{step}" if step else SEARCH) for step, at in enumerate(UNEVEN[:30])]
    assert reasons_of(hits, crowd()) == {"robot: no assets"}
    assert reasons_of(hits, crowd(loads_assets=without_assets)) == {None}


@pytest.mark.parametrize(
    "hits",
    [
        [hit(0, "/", SEARCH)],
        [hit(0, "/"), hit(25, "/seeds", "/")],
        [hit(0, "/", status=304)],
        [hit(0, "/manual.pdf", "https://forum.example/")],
    ],
)
def test_people_with_a_reason_to_load_no_assets_are_kept(hits):
    assert reasons_of(hits, crowd()) == {None}


def test_a_browser_that_looks_at_robots_txt_and_an_editor_are_people():
    visit = [hit(0, "/", SEARCH), hit(0, "/site.css", "/"), hit(1, "/robots.txt")]
    editing = [hit(at, "/wp-admin/edit.php", "/wp-admin/") for at in UNEVEN[:20]]
    assert reasons_of(visit + editing, crowd()) == {None, "asset", "site file", "back office"}


@pytest.mark.parametrize("one_in", [3, 5, 1000])
def test_a_cdn_that_serves_most_assets_costs_no_people(one_in):
    """Of those who come directly, as many miss the CDN's cache as of the rest."""
    direct = [hit(0, "/", ip=address(100 + person)) for person in range(30)]
    misses = [hit(0, "/site.css", "/", ip=address(100 + person)) for person in range(0, 30, one_in)]
    assert reasons_of(direct, misses + crowd(loads_assets=lambda person: person % one_in == 0)) == {None}


@pytest.mark.parametrize(
    "change",
    [
        {"referrer": None},
        {"user_agent": None},
        {"user_agent": "Amazon CloudFront"},
        {"ip": "10.0.0.1"},
        {"ip": "10.0.0.1", "user_agent": None, "referrer": None},
    ],
)
@pytest.mark.parametrize("assets", [True, False])
def test_a_poor_log_keeps_its_people(change, assets):
    hits = [line | change for line in crowd(loads_assets=lambda person: assets)]
    assert len(run(hits).views) == 160


@pytest.mark.parametrize("assets", [True, False])
def test_a_busy_proxy_is_no_robot_though_robots_use_it(assets):
    random = np.random.default_rng(0)
    agents = [FIREFOX.replace("140", str(version)) for version in range(6)]
    hits = [hit(at / 20, random.choice(PAGES), SEARCH, agent=random.choice(agents)) for at in range(3000)]
    others = [hit(at, url, agent=agent) for agent in agents for at, url in enumerate(["/robots.txt", "/.env"] * 5)]
    others += [hit(0, "/site.css", "/", agent=agent) for agent in agents if assets]
    assert reasons_of(hits, others) == {None}


def test_a_small_even_log_keeps_its_people():
    hits = [hit(30 * step, page, ip=address(person)) for person in range(12) for step, page in enumerate(PAGES)]
    assert reasons_of([*hits, hit(0, "/site.css", ip=address(0))]) == {None, "asset"}


@pytest.mark.parametrize("assets", [True, False])
@pytest.mark.parametrize("referrer", ["none", "last page", "home", "search"])
@pytest.mark.parametrize(("people", "pages", "pause"), [(1, 60, 10), (8, 5, 60)])
def test_people_who_click_at_an_even_pace_are_kept(people, pages, pause, referrer, assets):
    hits, urls = [], ["/", *(f"/page{step % pages}" for step in range(59))]
    for person in range(people):
        for step, url in enumerate(urls):
            came_from = {"none": None, "last page": urls[step - 1], "home": "/", "search": SEARCH}[referrer]
            lines = [(url, came_from if step else None), *[("/site.css", url)] * assets]
            hits += [hit(pause * step, *line, ip=address(person)) for line in lines]
    assert len(run(hits).views) == 60 * people


@pytest.mark.parametrize(
    "hits",
    [
        [hit(5 * step, f"/item/{step}", f"/item/{step - 1}") for step in range(60)],
        [hit(30 * step, f"/item/{step}", f"/item/{step - 1}") for step in range(150)],
        [hit(30 * step, f"/item/{step}") for step in range(30)],
        [hit(300 * step, "/") for step in range(30)],
    ],
    ids=["brisk", "tireless", "unlike the others", "monitor"],
)
def test_an_even_pace_with_another_sign_is_a_robots(hits):
    assert reasons_of(hits, crowd(3, loads_assets=without_assets)) == {"robot: too regular"}


def test_a_short_race_is_a_robots_unless_nobody_is_slower():
    race = [hit(step / 5, f"/item/{step}", SEARCH) for step in range(15)]
    assert reasons_of(race, crowd(3)) == {"robot: too fast"}
    assert reasons_of(race) == {None}
