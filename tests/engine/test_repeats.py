import gzip
import json
import random

import polars as pl
import pytest

from clickbraid.engine import workspace
from clickbraid.engine.listing import list_dropped
from clickbraid.engine.settings import SESSIONS_ONLY, settings_of
from clickbraid.read import blocks, inputs, open_input
from tests.read.lines import AGENT, combined, write

pytestmark = pytest.mark.filterwarnings("ignore::clickbraid.ClickbraidWarning")


def traffic(seed, count=300, addresses=40, pages=30, rate=0.3):
    """Requests as (path, second, address). Some images are loaded twice."""
    rng, requests, clock = random.Random(seed), [], 0.0
    while len(requests) < count:
        clock += rng.expovariate(rate)
        address = f"192.0.2.{rng.randrange(addresses)}"
        requests.append((f"/page/{rng.randrange(pages)}", int(clock), address))
        requests += [("/logo.png", int(clock), address)] * rng.choice([0, 1, 1, 2])
    return requests[:count]


def text(requests):
    return "".join(combined(*request) + "\n" for request in requests)


def repeats(source):
    """The lines that are dropped as repeats, by file."""
    with workspace.Workspace() as space:
        lines = list_dropped(open_input(source), settings_of(SESSIONS_ONLY), space).collect()
    repeated = lines.filter(reason="repeated line").with_columns(pl.col("file").str.split("/").list.last())
    return dict(repeated.group_by("file").agg(pl.col("line").sort()).iter_rows())


def lines(first, last):
    return list(range(first, last + 1))


@pytest.mark.parametrize("overlap", [3, 20, 150])
def test_rotated_files_that_overlap(tmp_path, overlap):
    requests = traffic(1)
    write(tmp_path / "log.1.gz", gzip.compress(text(requests[:200]).encode()))
    write(tmp_path / "log", text(requests[200 - overlap :]))
    assert repeats(tmp_path) == {"log": lines(1, overlap)}


def test_of_two_formats_the_fuller_is_kept(tmp_path):
    requests = traffic(2)
    write(tmp_path / "a-common", text(requests).replace(f' "-" "{AGENT}"', ""))
    entries = (
        {"time_iso8601": f"2026-03-10T09:{second // 60:02}:{second % 60:02}.25+00:00", "remote_addr": address}
        | {"request": f"GET {path} HTTP/1.1", "status": 200, "http_user_agent": AGENT}
        for path, second, address in requests
    )
    write(tmp_path / "b.json", "\n".join(map(json.dumps, entries)))
    assert repeats(tmp_path) == {"a-common": lines(1, 300)}


@pytest.mark.parametrize(("start", "copies"), [(0, 1), (0, 2), (280, 1)])
def test_a_log_appended_to_itself(tmp_path, start, copies):
    requests = traffic(3)
    log = write(tmp_path / "log", text(requests + requests[start:] * copies))
    assert repeats(log) == {"log": lines(301, 300 + (300 - start) * copies)}


@pytest.mark.parametrize(("first", "last", "times"), [(0, 300, 2), (0, 300, 3), (100, 200, 2)])
def test_copies_beside_their_originals(tmp_path, first, last, times):
    requests = [request for request in traffic(4, 600) if "page" in request[0]]
    copies = [request for request in requests[first:last] for _ in range(times)]
    log = write(tmp_path / "log", text(requests[:first] + copies + requests[last:]))
    assert len(repeats(log)["log"]) == len(requests[first:last]) * (times - 1)


def test_one_log_may_have_the_start_of_a_request_and_the_other_its_end(tmp_path):
    requests = traffic(8)
    write(tmp_path / "a", text(requests))
    write(
        tmp_path / "b",
        text((path, second + (n % 3 == 1 and n < 290), ip) for n, (path, second, ip) in enumerate(requests)),
    )
    assert repeats(tmp_path) == {"b": lines(1, 300)}


def test_alike_requests_with_one_id(tmp_path):
    entry = {"time": "2026-03-10T09:00:00Z", "ip": "192.0.2.1", "method": "GET", "uri": "/", "status": 200}
    log = write(tmp_path / "log", "".join(json.dumps(entry | {"request_id": id}) + "\n" for id in "aba"))
    assert repeats(log) == {"log": [3]}


@pytest.mark.parametrize("busy", [{}, {"addresses": 1, "pages": 8, "rate": 100, "count": 3000}])
def test_lines_that_merely_look_alike_stay(tmp_path, busy):
    first, second = traffic(5, **busy), traffic(6, **busy)
    checks = [(f"/health/{n}", clock, "192.0.2.200") for clock in range(0, first[-1][1], 2) for n in range(3)]
    logs = [text(sorted(own + checks + first[7:8], key=lambda request: request[1])) for own in (first, second)]
    assert repeats([write(tmp_path / name, log) for name, log in zip("ab", logs, strict=True)]) == {}


def test_a_robot_that_knocks_twice_a_second(tmp_path):
    assert repeats(write(tmp_path / "log", text(("/login", n // 2, "192.0.2.9") for n in range(200)))) == {}


def test_rows_with_no_time_or_id_stay(tmp_path):
    rows = "".join(f"{user},/{page}\n" for user in range(30) for page in "aab")
    assert repeats(write(tmp_path / "t.csv", "user,page\n" + rows * 2)) == {}


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("clock", "more", "repeated"),
    [
        ("09:00:07", {}, {"t": [3]}),
        ("09:00", {}, {}),
        ("09:00:07", {"note": ["a", "b", "c"]}, {}),
        ("09:00", {"event_id": ["a", "b", "a"]}, {"t": [3]}),
        ("09:00:07", {"event_id": ["a", "b", "c"]}, {}),
    ],
)
def test_events_delivered_twice(tmp_path, form, clock, more, repeated):
    table = pl.DataFrame({"user": 7, "time": f"2026-03-10 {clock}", "page": ["/a", "/b", "/a"], **more})
    getattr(table, f"write_{form}")(tmp_path / "t")
    assert repeats(tmp_path) == {name: [line + (form == "csv") for line in at] for name, at in repeated.items()}


def test_the_same_lines_are_repeats_however_the_work_is_cut(tmp_path, monkeypatch):
    requests = traffic(7, 3000)
    write(tmp_path / "a", text(requests[:1500] + requests[700:2000]))
    write(tmp_path / "b", text(requests[1800:]))
    whole = repeats(tmp_path)
    assert whole == {"a": lines(1501, 2300), "b": lines(1, 200)}
    monkeypatch.setattr(blocks, "MAX_LINE", 1 << 13)
    monkeypatch.setattr(inputs, "BLOCK_LINES", 300)
    monkeypatch.setattr(workspace, "MOST_ROWS", 500)
    monkeypatch.setattr(workspace, "UNSPILLED_SHARE", 0)
    assert repeats(tmp_path) == whole
