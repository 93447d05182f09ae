"""Request logs from named vendors and unlisted ones, in every form that they come in."""

import gzip
import json

import polars as pl
import pytest

import clickbraid as cb
from clickbraid.read import blocks, inputs, open_input
from tests.read.lines import AGENT, read, write
from tests.read.vendors import HOST, LINES, NOT_LOGGED, RECORDS, REQUESTS, SHAPED, Request, caddy, cloudfront, combined


def as_lines(rows):
    return "".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows)


def assert_right(source, name="", **options):
    rows, rejected = read(source, **options)
    blank = dict.fromkeys(NOT_LOGGED.get(name, ()))
    assert rows.select(Request._fields).rows() == [request._replace(**blank) for request in REQUESTS]
    assert rejected.is_empty()
    return rows


@pytest.mark.parametrize("name", RECORDS)
@pytest.mark.parametrize("form", ["lines", "array", "records", "frame", "parquet", "csv", "tsv"])
def test_records(tmp_path, name, form):
    records, source = list(map(RECORDS[name], REQUESTS)), tmp_path / "log"
    if form == "lines":
        write(source, as_lines(records))
    elif form == "array":
        write(source, json.dumps(records, indent=2))
    elif form == "records":
        write(source, gzip.compress(as_lines([{"records": records[:5]}, {"records": records[5:]}]).encode()))
    elif form == "frame":
        source = pl.DataFrame(records)
    elif form == "parquet":
        pl.DataFrame(records).write_parquet(source)
    else:
        flat = pl.json_normalize(records).with_columns(pl.selectors.list().list.first())
        flat.write_csv(source, separator="," if form == "csv" else "\t")
    assert set(assert_right(source, name, timezone="Asia/Tokyo")["host"]) == {HOST}


@pytest.mark.parametrize("name", [*LINES, *SHAPED])
def test_lines(tmp_path, name):
    rows = assert_right(write(tmp_path / "log", as_lines(map((LINES | SHAPED)[name], REQUESTS))), name)
    assert {*rows.get_column("host", default=[])} <= {HOST}
    assert not any(rows.get_column("user", default=[]))


def test_formats_may_be_mixed_and_cut_into_blocks_anywhere(tmp_path, monkeypatch):
    writers = [cloudfront, RECORDS["Fastly"], combined, RECORDS["nginx, with a rewritten $uri"], LINES["Bunny"]]
    file = write(tmp_path / "log", as_lines(writers[n % 5](request) for n, request in enumerate(REQUESTS)))
    whole = assert_right(file)
    monkeypatch.setattr(blocks, "MAX_LINE", 600)
    monkeypatch.setattr(inputs, "BLOCK_LINES", 1)
    cut = read(file)[0]
    assert all(cut[name].equals(whole[name]) for name in whole.columns if whole[name].count())


def test_a_key_that_only_a_late_line_has(tmp_path):
    entries = [{"ts": REQUESTS[0].iso, **caddy(REQUESTS[0])} for _ in range(900)]
    entries[-1]["request"]["headers"] |= {"Sec-Purpose": ["prefetch"], "Sec-Fetch-Dest": ["empty"], "Cookie": ["a=1"]}
    entries[-1]["request"]["headers"] |= {"Content-Type": ["text/plain"]}
    entries[-1]["resp_headers"] = {"Content-Type": ["text/html"]}
    rows = read(write(tmp_path / "log", as_lines(entries)))[0]
    assert rows.select("purpose", "fetch_dest", "cookie", "content_type").row(-1) == (
        "prefetch",
        "empty",
        "a=1",
        "text/html",
    )


@pytest.mark.parametrize(
    "extra",
    [
        {"user_id": "a"},
        {"session_id": "a", "method": "GET"},
        {"session_id": "a", "status": "paid"},
        {"user_id": "a", "event": "api_error", "status": 500},
        {"distinct_id": "a", "properties": {"status": 200, "method": "GET"}},
    ],
)
def test_a_trackers_export_is_no_request_log(tmp_path, extra):
    events = [{"timestamp": r.iso, "url": r.url, "ip": r.ip, "user_agent": AGENT, **extra} for r in REQUESTS]
    assert open_input(write(tmp_path / "events", as_lines(events))).type == "events"
    assert open_input(pl.DataFrame(events)).type == "events"


def test_naming_a_column_makes_a_table_events(tmp_path):
    file = write(tmp_path / "log", as_lines(map(RECORDS["Fastly"], REQUESTS)))
    assert read(file, user_column="client_ip")[0]["page"].to_list() == [request.target for request in REQUESTS]


@pytest.mark.parametrize("between", ["404 ", "0.1 500 "])
def test_two_columns_that_could_be_the_status_are_no_match(tmp_path, between):
    with pytest.raises(cb.InputError, match="--log-format"):
        read(write(tmp_path / "log", as_lines(combined(request, between=between) for request in REQUESTS)))
