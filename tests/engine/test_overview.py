import polars as pl

import clickbraid as cb
from clickbraid.engine.overview import MOST_NEIGHBOURS, MOST_PAGES, MOST_SEGMENTS
from clickbraid.summary.records import OTHER


def analyze(columns, pages, count=600):
    rows = [
        {"session": f"s{visit}", "page": page, **{name: value(visit) for name, value in columns.items()}}
        for visit in range(count)
        for page in pages(visit)
    ]
    return cb.analyze(pl.DataFrame(rows), goals=["/done"], clusters=1)


def test_only_what_many_visitors_share_is_named():
    columns = {
        "utm_campaign": lambda visit: "for-anna" if visit == 0 else "spring",
        "arm": lambda visit: "AB"[visit % 2],
        "customer": lambda visit: f"Customer {visit % 40}",
        "office": lambda visit: f"10.0.0.{visit % 2}",
    }
    result = analyze(columns, lambda visit: ["/team/anna"] * (visit == 0) + ["/", "/form", "/done"][: 1 + visit % 3])
    summary = result.summary
    assert {"arm", "customer"} <= set(result.dimensions)
    values = {record.dimension: [segment.value for segment in record.segments] for record in summary.breakdowns}
    assert values == {"entry": ["/", OTHER], "campaign": ["spring", OTHER], "arm": ["A", "B"]}
    assert "anna" not in str([summary.page_moves, summary.goal_funnels])
    for record in summary.breakdowns:
        assert sum(segment.converted for segment in record.segments) == summary.traffic.any_goal.sessions


def test_the_answers_are_bounded_and_many_landing_pages_are_grouped():
    summary = analyze({}, lambda visit: [f"/item/{visit % 250}" if visit % 7 else "/", "/done"], 2000).summary
    assert len(summary.page_moves) == MOST_PAGES
    assert len(summary.page_moves[0].before) == MOST_NEIGHBOURS + 1
    [landings] = summary.breakdowns
    assert (landings.dimension, landings.segments[0].value) == ("entry_group", "/item/{id}")
    assert len(landings.segments) <= MOST_SEGMENTS


def test_a_selection_has_its_own_answers(shop_result):
    some = shop_result.where(device="mobile")
    summary = some.summary
    assert "device" not in [record.dimension for record in summary.breakdowns]
    assert summary.goal_funnels[0].converted == summary.traffic.any_goal.sessions
    page = summary.page_moves[0]
    assert page.views == len(some.views.filter(page=page.page, inferred=False))
    assert [(row.name, row.count) for row in page.after[:3]] == some.after(page.page).select("page", "moves").rows()[:3]
