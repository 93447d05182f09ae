from datetime import UTC, datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import clickbraid as cb
from clickbraid.engine import large_visitors


@pytest.fixture
def events():
    """A kiosk with a visit of five views every six hours, among others who come once."""
    row = pl.int_range(4000, eager=True)
    visit = pl.lit(row) // 5
    return pl.select(
        user_id=pl.when(visit % 2 == 0).then(pl.lit("kiosk")).otherwise(pl.format("user-{}", visit)),
        session_id=pl.format("visit-{}", visit),
        time=datetime(2026, 1, 1, 1, tzinfo=UTC) + pl.duration(hours=visit * 3, seconds=row % 5 * 30),
        page=pl.format("/page-{}", row * 7 % 11),
    )


@pytest.mark.parametrize("columns", [["user_id", "time", "page"], ["user_id", "session_id", "time", "page"]])
def test_a_visitor_who_is_followed_in_parts_stays_one_visitor_with_the_same_visits(events, columns, monkeypatch):
    whole, parted = cb.read_events(events.select(columns)), []
    cut = large_visitors._cut
    monkeypatch.setattr(large_visitors, "MOST_ROWS", 500)
    monkeypatch.setattr(large_visitors, "_cut", lambda *given, **named: parted.append(1) or cut(*given, **named))
    assert_frame_equal(cb.read_events(events.select(columns)), whole)
    assert parted
    assert (whole["visitor"] == "kiosk").sum() == 2000


def test_so_it_does_in_a_history(events, tmp_path, monkeypatch):
    monkeypatch.setattr(large_visitors, "MOST_ROWS", 500)
    cb.update(events.drop("session_id").head(3000), tmp_path)
    sessions = cb.update(events.drop("session_id").tail(1000), tmp_path).sessions
    assert (len(sessions), sessions["visitor"].n_unique()) == (800, 401)
