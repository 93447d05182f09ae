"""The rules that need all of a visitor's lines, and what they learn of a site."""

import polars as pl

from clickbraid.clean.behaviour import Habits, learn_habits, profile_visitors, why_robot
from clickbraid.clean.calls import Calls, learn_calls
from clickbraid.clean.steps import link_form_results, why_no_step
from clickbraid.records import Record
from clickbraid.tables.sifted import Sifted, sift


class Norms(Record, frozen=True):
    """What a site's pages and its people normally do."""

    calls: Calls = Calls()
    habits: Habits = Habits()


def learn_norms(traced: pl.DataFrame, evidence: pl.DataFrame, disabled: tuple[str, ...]) -> Norms:
    """Learn from a sample's possible views, as `trace` gives them, and its lines of evidence."""
    visitors = profile_visitors(traced.with_columns(why_no_step(traced, Calls(), disabled)), evidence)
    habits = learn_habits(visitors)
    people = visitors.filter(why_robot(habits, disabled).is_null())["visitor_key"]
    return Norms(learn_calls(traced.filter(pl.col("visitor_key").is_in(people.implode()))), habits)


def judge_visits(traced: pl.DataFrame, evidence: pl.DataFrame, norms: Norms, disabled: tuple[str, ...]) -> Sifted:
    """Keep people's steps. All of a robot's possible views get the robot's reason."""
    judged = traced.with_columns(why_no_step(traced, norms.calls, disabled))
    robots = profile_visitors(judged, evidence).select("visitor_key", robot=why_robot(norms.habits, disabled))
    judged = judged.join(robots.drop_nulls(), on="visitor_key", how="left", maintain_order="left")
    steps, dropped = sift(judged.with_columns(reason=pl.coalesce("robot", "reason")))
    return Sifted(link_form_results(steps), dropped)
