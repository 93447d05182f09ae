from datetime import UTC, datetime, timedelta

import polars as pl
from polars.testing import assert_frame_equal

from clickbraid.summary import find_goals, session_table
from tests.summary.builders import assignments, profiles_of, run, shop_run, views_of

NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)


def test_a_session_has_the_cluster_of_its_longest_strand_and_is_counted_whole():
    profiles = profiles_of(views_of({"/a /b /c": 10}, {"/x /y": 10}))
    views = pl.DataFrame(
        {
            "page": ["/x", "/a", "/x", "/x", "/y", "/a", "/c", "/z"],
            "strand": [0, 1, 0, 0, 0, 1, 1, 1],
            "inferred": [False, False, True, True, False, False, False, False],
            "time": [NOON, NOON, None, None, NOON, NOON, NOON, NOON + timedelta(seconds=90)],
        }
    ).with_columns(session=7, visitor=3, user_id=pl.lit("ann"), group="page", cluster=1 - pl.col("strand"))
    row = session_table(views, assignments(views), profiles, find_goals(["/y", "/b"], views)).row(0, named=True)
    assert row == {
        "session": 7,
        "returning": False,
        "entry_group": "/x",
        "visitor": 3,
        "user_id": "ann",
        "cluster": 0,
        "fit": 1.0,
        "start": NOON,
        "duration": 90.0,
        "views": 6,
        "inferred": 2,
        "strands": 2,
        "entry": "/x",
        "exit": "/z",
        "route": ["/x", "/y"],
        "ends_elsewhere": True,
        "steps": [0, 2],
        "last_step": 2,
        "strayed": True,
        "subcluster": 0,
        "one_page": False,
        "side_steps": [],
        "in_order": 1,
        "exit_step": None,
        "goals": ["/y"],
    }


def test_a_step_taken_out_of_order_is_reached_but_is_not_the_last():
    sessions = run(views_of({"/a /b /c": 20, "/c /a /b": 1})).sessions
    assert sessions.select("steps", "last_step").rows()[-2:] == [([0, 1, 2], 2), ([0, 1, 2], 1)]


def test_partitions_give_the_rows_of_the_whole():
    whole = shop_run()
    parts = [whole.views.filter(pl.col("visitor") % 3 == part) for part in range(3)]
    tables = [session_table(part, assignments(part), whole.profiles, whole.goals) for part in parts]
    assert_frame_equal(pl.concat(tables).sort("session"), whole.sessions)


def test_no_views_give_no_rows_of_the_same_types():
    whole = shop_run()
    none = whole.views.clear()
    assert_frame_equal(session_table(none, assignments(none), whole.profiles, whole.goals), whole.sessions.clear())
