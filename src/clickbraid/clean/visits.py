"""The rules that need all of a visitor's lines, and what they learn of a site."""

import polars as pl

from clickbraid.clean.behaviour import Habits, learn_habits, profile_visitors, why_robot
from clickbraid.clean.steps import Calls, learn_calls, trace, why_no_step
from clickbraid.records import Record


class Norms(Record, frozen=True):
    """What a site's pages and its people normally do."""

    calls: Calls = Calls()
    habits: Habits = Habits()


def learn_norms(requests: pl.DataFrame, evidence: pl.DataFrame, disabled: tuple[str, ...]) -> Norms:
    """Learn from a sample's possible views, which are in order and have their pages named, and its evidence."""
    traced = trace(requests)
    calls = learn_calls(traced)
    judged = traced.with_columns(why_no_step(traced, calls, disabled))
    return Norms(calls, learn_habits(profile_visitors(judged, evidence)))


def judge_visits(
    requests: pl.DataFrame, evidence: pl.DataFrame, norms: Norms, disabled: tuple[str, ...]
) -> pl.DataFrame:
    """Add the `reason` of each possible view that is none. A robot's lines all get the robot's reason."""
    traced = trace(requests)
    judged = traced.with_columns(why_no_step(traced, norms.calls, disabled))
    robots = profile_visitors(judged, evidence).select("visitor_key", robot=why_robot(norms.habits, disabled))
    judged = judged.join(robots, on="visitor_key", how="left", maintain_order="left")
    return judged.with_columns(reason=pl.coalesce("robot", "reason"))
