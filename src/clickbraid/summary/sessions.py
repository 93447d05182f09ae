"""A row for each session: what sessions.parquet holds."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from clickbraid.kernels.steps import MAX_STEPS, steps_taken
from clickbraid.summary.goals import at_goal
from clickbraid.summary.members import is_logged, member_views, session_offsets
from clickbraid.summary.profiles import Profiles

ROUTE_STOPS = 5
CARRIED = ("session", "visitor", "user_id", "session_id", "label", "source", "device")


def session_table(
    views: pl.DataFrame, assigned: pl.DataFrame, profiles: Profiles, goals: Sequence[str] = ()
) -> pl.DataFrame:
    """Describe each session. docs/outputs.md lists the columns.

    Parameters
    ----------
    views
        Whole sessions, sorted by session and click order.
    assigned
        What `Clusterer.assign` gives for them.
    profiles
        The typical paths, with which sessions are aligned.
    goals
        Globs on pages or groups.
    """
    logged = views.filter(is_logged(views))
    offsets = session_offsets(logged)
    first, last = logged[offsets[:-1]], logged.select(pl.col("^(page|time)$"))[offsets[1:] - 1]
    members = member_views(views, assigned)
    member_offsets = session_offsets(members)
    steps, step_sets = profiles.steps_of(members), _bits_as_lists()
    table = first.select(column for column in CARRIED if column in views.columns).with_columns(
        *members.select("cluster", "fit")[member_offsets[:-1]],
        views=np.diff(offsets),
        inferred=np.diff(session_offsets(views)) - np.diff(offsets),
        strands=_highest(logged["strand"], offsets) + 1,
        entry=first["page"],
        exit=last["page"],
        route=_routes(logged, offsets),
        steps=step_sets[_steps_seen(steps, member_offsets)],
        last_step=step_sets.list.last()[steps_taken(steps, member_offsets)],
        strayed=steps[member_offsets[1:] - 1] < 0,
        goals=_goals_reached(logged, offsets, goals),
    )
    if "time" not in views.columns:
        return table
    return table.with_columns(
        start=first["time"], duration=(last["time"] - first["time"]).dt.total_microseconds() / 1e6
    )


def _highest(values: pl.Series, offsets: np.ndarray) -> np.ndarray:
    return np.maximum.reduceat(values.to_numpy(), offsets[:-1])


def _steps_seen(steps: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """For each session, a bit for each step that it saw, in whatever order."""
    return np.bitwise_or.reduceat((steps >= 0) << steps.clip(0), offsets[:-1])


def _bits_as_lists() -> pl.Series:
    """Each set of steps, at the index that has their bits."""
    lists = [[step for step in range(MAX_STEPS) if bits >> step & 1] for bits in range(1 << MAX_STEPS)]
    return pl.Series(lists, dtype=pl.List(pl.Int8))


def _routes(logged: pl.DataFrame, offsets: np.ndarray) -> pl.Series:
    """Each session's first few groups, strand after strand, with a run of views in one group as one stop."""
    session = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    group = logged["group"].gather(np.argsort(session << 32 | logged["strand"].to_numpy(), kind="stable"))
    arrives = (group != group.shift()).fill_null(True).to_numpy(writable=True)
    arrives[offsets[:-1]] = True
    stop = arrives.cumsum()
    early = stop - stop[offsets[:-1]][session] < ROUTE_STOPS
    stops = pl.DataFrame({"session": session, "group": group}).filter(arrives & early).set_sorted("session")
    return stops.group_by("session", maintain_order=True).agg("group")["group"]


def _goals_reached(logged: pl.DataFrame, offsets: np.ndarray, goals: Sequence[str]) -> pl.Expr:
    if not goals:
        return pl.lit([], pl.List(pl.String))
    reached = {goal: pl.Series(_highest(logged.select(at_goal(goal)).to_series(), offsets)) for goal in goals}
    return pl.concat_list(pl.when(hits).then(pl.lit(goal)) for goal, hits in reached.items()).list.drop_nulls()
