import gzip

import polars as pl
import pytest

import clickbraid as cb
from tests.read.lines import AGENT, write

pytestmark = pytest.mark.filterwarnings("ignore::clickbraid.ClickbraidWarning")
SITE = "https://shop.example"
FORMAT = (
    '$remote_addr [$time_iso8601] $host "$request" $status "$http_referer" "$http_user_agent" $request_time '
    '"$http_accept_language" $geoip_country_code'
)


def visit(person, minute, *requests):
    """A line for each (target, referrer, status), and one for the image that each page loads."""
    for step, (target, referrer, status) in enumerate(requests):
        for path, came_from, code in ((target, referrer, status), ("/logo.png", SITE + target, 200)):
            time = f"2026-03-10T{9 + minute // 60:02}:{minute % 60:02}:{12 * step:02}Z"
            rest = f'"{came_from}" "{AGENT}" 0.250 "de-CH,en" CH'
            yield f'192.0.2.{person} [{time}] www.shop.example "GET {path}" {code} {rest}'


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    onward = [("/basket", SITE + "/", 200), ("/old", SITE + "/basket", 404)]
    lines = [
        *visit(1, 0, ("/?utm_campaign=spring+sale&utm_medium=cpc", "https://www.google.com/", 200), *onward),
        *visit(2, 1, ("/", "https://mail.google.com/", 200), onward[0]),
        *visit(3, 2, ("/?utm_medium=email&utm_campaign=ann%40example.org", "-", 200), onward[0]),
        *visit(4, 3, ("/moved", "https://blog.example.org/post", 404)),
        *(
            f'192.0.2.5 [2026-03-10T09:04:{n:02}Z] shop.example "GET /old{n}" 404 "-" "{AGENT}" 0.1 "-" -'
            for n in range(9)
        ),
        *visit(1, 200, ("/", "https://www.example.org/", 200), ("/basket", SITE + "/", 500)),
    ]
    log = write(tmp_path_factory.mktemp("log") / "log", gzip.compress("\n".join([*lines, ""]).encode()))
    return cb.analyze(log, log_format=FORMAT, funnels={"Buying": ["/", "/basket"]})


def test_a_logs_dimensions(result):
    assert result.sessions.select("source", "referrer", "campaign", "medium", "returning").rows() == [
        ("campaign", "google.com", "spring sale", "cpc", False),
        ("email", "mail.google.com", None, None, False),
        ("email", None, "{email}", "email", False),
        ("other site", "example.org", None, None, True),
    ]
    shared = result.sessions.select("browser", "host", "language", "country", "entry_group").unique()
    assert shared.rows() == [("Firefox", "shop.example", "de", "CH", "/")]
    assert result.views["response_seconds"].unique().to_list() == [0.25]


def test_peoples_failures_are_kept_but_are_no_views(result, tmp_path):
    assert cb.load(result.save(tmp_path).parent).failures.drop("time").rows() == [
        (0, 404, "/old", "/basket"),
        (None, 404, "/moved", "blog.example.org"),
        (3, 500, "/basket", "/"),
    ]
    assert result.summary.views == 7
    assert result.where(returning=True).failures["status"].to_list() == [500]


def test_a_named_funnel_is_in_the_summary_of_every_selection(result):
    first, second = result.summary.funnels[0].steps
    assert (first.reached, first.lost, first.went[0].name, second.reached, second.seconds) == (4, 1, "(left)", 3, 12)
    assert [step.reached for step in result.where(source="email").summary.funnels[0].steps] == [2, 2]


TABLE = pl.DataFrame(
    {
        "session": [number // 2 for number in range(40)],
        "page": ["/?utm_campaign=x", "/thanks", "/", "/thanks"] * 10,
        "arm": [None, "A", "B", "B"] * 10,
        "group": ["staff", "staff", "public", "public"] * 10,
        "age": [30, 30, 41, 41] * 10,
        "revenue": [None, 2.5, None, 4.0] * 10,
        "note": [f"{number}th" for number in range(40)],
    }
)


@pytest.mark.parametrize("form", ["csv", "parquet", "ndjson"])
def test_a_tables_own_columns(tmp_path, form):
    getattr(TABLE, f"write_{form}")(tmp_path / "table")
    result = cb.analyze(tmp_path / "table")
    columns = ["arm", "own_group", "age", "revenue", "source", "campaign"]
    assert (
        result.sessions.select(columns).rows()
        == [("A", "staff", 30, 2.5, "campaign", "x"), ("B", "public", 41, 4, "unknown", None)] * 10
    )
    assert result.breakdown("arm", sum="revenue").select("arm", "total_revenue").rows() == [("A", 25), ("B", 40)]
    assert "note" not in result.dimensions
    assert cb.analyze(tmp_path / "table", keep_columns="note").sessions["note"][1] == "2th"
    with pytest.raises(cb.InputError, match="no column 'notes' to keep"):
        cb.analyze(tmp_path / "table", keep_columns="notes")


def test_a_callers_columns_are_carried_through(shop_log):
    views = cb.read_events(TABLE)
    assert views.select("arm", "revenue", "note").equals(TABLE.select("arm", "revenue", "note"))
    assert cb.summarize(views).sessions.select("arm", "age", "revenue").rows() == [("A", 30, 2.5), ("B", 41, 4)] * 10
    requests = cb.read_log(shop_log).requests.head(3000).with_columns(gap=pl.col("time"))
    views = cb.sessionize(requests)
    assert views["gap"].equals(views["time"], check_names=False)


def test_with_no_referrers_the_source_is_unknown():
    assert cb.analyze(TABLE.with_columns(page=pl.lit("/"))).breakdown("source")["source"].to_list() == ["unknown"]


def test_amounts_and_dimensions_are_told_by_their_values():
    table = TABLE.select(
        "session", "page", umsatz=pl.Series([0, 24, 0, 0] * 10), price_arm=pl.Series([1, 1, None, 2] * 10)
    )
    private = [None] * 38 + ["192.0.2.7", "call me back"]
    result = cb.analyze(table.with_columns(device=pl.lit("Mobile"), source=pl.lit("ads"), memo=pl.Series(private)))
    assert result.sessions.select("umsatz", "price_arm", "device", "source").rows()[:2] == [
        (24, 1, "mobile", "ads"),
        (0, 2, "mobile", "ads"),
    ]
    assert "memo" not in result.views.columns


def analyzed(tmp_path, lines):
    return cb.analyze(write(tmp_path / "log", "\n".join([*lines, ""])), log_format=FORMAT)


def test_a_campaign_outlives_a_redirect_that_drops_its_tags(tmp_path):
    redirect, _, *rest = visit(1, 0, ("/offer?utm_campaign=may", "-", 301), ("/offer/", "-", 200))
    result = analyzed(tmp_path, [redirect.replace(":00Z", ":11Z"), *rest])
    assert result.sessions.select("entry", "source", "campaign").rows() == [("/offer/", "campaign", "may")]


def test_a_link_between_two_hosts_comes_from_the_page_before_it(tmp_path):
    lines = []
    for person in range(1, 20):
        steps = list(
            visit(person, person, ("/", "-", 200), ("/pricing", SITE + "/", 200), ("/signup", SITE + "/", 200))
        )
        app = [steps[4], steps[5].replace(SITE, "https://app.shop.example")]
        lines += [*steps[:4], *(line.replace("www.shop", "app.shop") for line in app)]
    before = analyzed(tmp_path, lines).before("/signup")
    assert before.select("page", "moves").rows() == [("//shop.example/pricing", 19)]


def test_codes_in_failed_pages_are_masked(tmp_path):
    result = analyzed(tmp_path, visit(1, 0, ("/", "-", 200), ("/einladung/x7Kq9Zb2", SITE + "/", 410)))
    assert result.failures["page"].to_list() == ["/einladung/{token}"]


def test_a_visit_with_a_campaign_in_a_column_did_not_come_directly():
    events = {
        "user_id": ["ann", "bob", "cy"],
        "page": ["/"] * 3,
        "utm_campaign": ["spring", "(direct)", None],
        "referrer": [None, None, "https://www.google.com/"],
        "time": ["2026-01-01 10:00:00"] * 3,
    }
    assert cb.read_events(pl.DataFrame(events))["source"].to_list() == ["campaign", "direct", "search"]
