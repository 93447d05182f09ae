"""The figures that a browser shows, counted again from the two tables in plain Python."""

import re
from collections import Counter, defaultdict
from itertools import groupby, pairwise

import pytest

from clickbraid.report import render_report
from clickbraid.report.palette import Palette
from clickbraid.report.words import ENDS, percent
from tests.questions import naive

GOAL = "/checkout/thanks"
TEXTS = """(rows, cells) => rows.map(row =>
    [...row.querySelectorAll(cells)].map(cell => cell.textContent.trim().replace(/\\s+/g, " ")))"""


@pytest.fixture(scope="module")
def visits(shop_result):
    """Each session's row, with `all` its views, the `logged` ones, and the moves that they `show`."""
    views = defaultdict(list)
    for view in shop_result.views.to_dicts():
        views[view["session"]].append(view)
    found = shop_result.sessions.to_dicts()
    for visit in found:
        own = views[visit["session"]]
        logged = [view for view in own if not view["inferred"]]
        pages = [view["page"] for view in logged]
        shown, last = naive.trace(own)
        visit.update(all=own, logged=logged, pages=pages, shown=shown, last=last, entry=pages[0])
    return found


@pytest.fixture(scope="module")
def read(browser, shop_result):
    """The text of some cells in each of some rows of the report."""
    page = browser.new_page(offline=True)
    page.set_content(render_report(shop_result.summary))
    return lambda rows, cells="td": page.eval_on_selector_all(rows, TEXTS, cells)


def number(text):
    return int(re.search(r"\d[\d,]*", text)[0].replace(",", ""))


def share(visits, test):
    return percent(sum(map(test, visits)) / len(visits))


def converts(visit):
    return GOAL in visit["pages"]


def has_one_page(visit):
    return len(set(visit["pages"])) == 1


def test_headline_figures_days_and_cards(read, visits, shop_result):
    [figures] = read("main", "#sessions, #visitors, #views, #one-page, #converted, #separated, #inferred")
    tabs = sum(len({view["strand"] for view in visit["logged"]}) > 1 for visit in visits)
    backs = sum(len(visit["all"]) - len(visit["logged"]) for visit in visits)
    assert min(tabs, backs) > 50
    totals = len(visits), len({visit["visitor"] for visit in visits}), sum(len(visit["pages"]) for visit in visits)
    rates = share(visits, has_one_page), share(visits, converts)
    assert figures == [*(f"{total:,}" for total in totals), *rates, f"{tabs:,}", f"{backs:,}"]

    days = Counter("{0.day} {0:%b %Y}".format(visit["logged"][0]["time"]) for visit in visits)
    assert +Counter({day: number(count) for day, count in read("#timeline .listing div", "dt, dd")}) == days

    for cluster in shop_result.summary.clusters:
        own = [visit for visit in visits if visit["cluster"] == cluster.id]
        [[of_all, count, *_, rate]] = read(f"#card-{cluster.id}", ".share, .count, dd")
        assert (of_all, number(count), rate) == (percent(len(own) / len(visits)), len(own), share(own, converts))
        for step, [reached] in zip(cluster.steps, read(f"#kind-{cluster.id} .funnel .reached", "small"), strict=False):
            if (
                not step.prefix
                and [other.group for other in (*cluster.steps, *cluster.side_steps)].count(step.group) == 1
            ):
                assert number(reached) == sum(any(v["group"] == step.group for v in visit["logged"]) for visit in own)


def test_goal_rates(read, visits):
    for dimension in ("source", "entry", "campaign", "device", "referrer", "browser"):
        rows = read(f"#by-{dimension} tbody tr")
        named = {row[0] for row in rows}
        assert len(named) > 1
        segments = defaultdict(list)
        for visit in visits:
            value = visit[dimension] or "(none)"
            segments[value if value in named else "All others"].append(visit)
        assert {row[0]: row[1:5] for row in rows} == {
            value: [f"{len(own):,}", share(own, has_one_page), str(sum(map(converts, own))), share(own, converts)]
            for value, own in segments.items()
        }


def test_the_funnel(read, visits):
    rows = read("#funnel-0 li", ".step b, .reached b, .lost")
    steps = [row[0] for row in rows]
    assert steps == ["/product/{id}", "/basket", "/checkout/delivery", "/checkout/payment", GOAL]
    reached, went = Counter(), defaultdict(Counter)
    for visit in visits:
        taken = []
        for place, view in enumerate(visit["logged"]):
            if steps[len(taken) : len(taken) + 1] in ([view["page"]], [view["group"]]):
                taken.append(place)
        reached.update(steps[: len(taken)])
        if taken:
            _, *later = (page for page, _ in groupby(visit["pages"][taken[-1] :]))
            went[steps[len(taken) - 1]][f"went to {later[0]}" if later else "left"] += 1
    assert [number(row[1]) for row in rows] == [reached[step] for step in steps]
    for step, _, lost in rows[:-1]:
        ways = {way: number(count) for count, way in re.findall(r"[:,] ([\d,]+) (left|elsewhere|went to [^,]+)", lost)}
        assert number(lost) == sum(ways.values()) == went[step].total()
        assert all(went[step][way] == count for way, count in ways.items() if way != "elsewhere")


def test_pages_and_their_moves(read, visits):
    moves = Counter()
    for visit in visits:
        origins = [view["origin"] for view in visit["shown"]]
        for view in visit["shown"]:
            moves[view["origin"]["page"] if view["origin"] else ENDS["(entry)"], view["page"]] += 1
            if view is visit["last"] or not any(view is origin for origin in origins):
                moves[view["page"], ENDS["(left)" if view is visit["last"] else "(went on elsewhere)"]] += 1
    views = Counter(page for visit in visits for page in visit["pages"])
    entries, exits = (Counter(visit["pages"][end] for visit in visits) for end in (0, -1))
    rows, lists = read(".page > summary", ":scope > span"), read(".neighbours tbody", "td:not(:last-child)")
    assert len(rows) > 50
    for (page, *figures), before, after in zip(rows, lists[::2], lists[1::2], strict=True):
        assert list(map(number, figures)) == [views[page], entries[page], exits[page]]
        for cells, own in ((before, 1), (after, 0)):
            listed, true = dict(zip(cells[::2], map(number, cells[1::2]), strict=True)), Counter()
            for ends, count in moves.items():
                if ends[own] == page:
                    true[ends[1 - own] if ends[1 - own] in listed else "All others"] += count
            assert listed == true


def test_flows(read, visits, shop_result):
    palette, routes = Palette(shop_result.summary), []
    for visit in visits:
        lines = []
        for view in visit["shown"]:
            lines.append([view])
            while lines[-1][0]["origin"]:
                lines[-1].insert(0, lines[-1][0]["origin"])
        line = max((line for line in lines if line[0] is visit["shown"][0]), key=lambda line: line[-1]["seen"])
        ending = (
            "Went on elsewhere" if line[-1] is not visit["last"] else "Reached a goal" if converts(visit) else "Left"
        )
        routes.append([*(palette[group].label for group, _ in groupby(view["group"] for view in line)), ending])
    columns = [dict(zip(c[::2], map(number, c[1::2]), strict=True)) for c in read("#flow-all .column", "span, small")]
    assert columns.pop(5).items() <= columns[4].items()  # The second chart begins where the first ends.
    assert len(columns) == 9
    routes = [
        [stop if stop in named else "Other" for stop, named in zip(route, columns, strict=False)] for route in routes
    ]
    assert columns == [Counter(route[stop] for route in routes if route[stop:]) for stop in range(9)]

    listed, stop = Counter(), -1
    for text in (text for [*texts] in read("#flow-all .moves", "h5, p") for text in texts):
        stop += text.startswith("From stop")
        source, _, ways = text.partition(" → ")
        listed.update({(stop, source, target): int(n) for target, n in re.findall(r"(\w[\w ]*): (\d+) \(", ways)})
    assert listed == Counter((stop, *move) for route in routes for stop, move in enumerate(pairwise(route)))
