"""How the sessions of two periods differ: in volume, in where they come from, in their kinds, and in how they end."""

from collections import Counter
from collections.abc import Iterator

import polars as pl
from msgspec.structs import replace

from clickbraid.clusters import UNCLASSIFIED
from clickbraid.summary.change.periods import Period, compare_volume, hours_of, match_hours
from clickbraid.summary.change.rates import FAMILY_LEVEL, REPORT_LEVEL, capped
from clickbraid.summary.change.shifts import RATES, Trait, compare_trait, with_causes
from clickbraid.summary.change.sides import ARRIVAL, Side, commonest_values, load, totals, unfamiliar_sessions
from clickbraid.summary.clusters import with_newer_columns
from clickbraid.summary.records import ANY_GOAL, Comparison, Summary
from clickbraid.urls import Public

HEADLINE = "headline"  # The family of tests that volume is in.


def compare_periods(before: Period, after: Period, summary: Summary, public: Public) -> Comparison:
    """Compare two periods whose sessions one model has put in clusters.

    `summary` lends its goals, clusters and time zone. Only a few narrow columns of the sessions are loaded.
    """
    tables = [with_newer_columns(period.on_its_days(summary.timezone)) for period in (before, after)]
    values = commonest_values(tables, public)
    goals = [rate.goal for rate in summary.traffic.goals]
    frames = [
        load(table, rare, values, goals) for table, rare in zip(tables, unfamiliar_sessions(tables[0]), strict=True)
    ]
    visitors = [frame["visitor"].to_numpy() for frame in frames]
    hours = [
        hours_of(frame["start"], period.days, summary.timezone) if "start" in frame.columns else None
        for frame, period in zip(frames, (before, after), strict=True)
    ]
    timed = [own for own in hours if own]
    match = match_hours(timed) if len(timed) == len(hours) else None
    weights = (
        [weight[own.of_session] for weight, own in zip(match.weights, timed, strict=True)] if match else [None, None]
    )
    sides = [Side(frame, capped(who, own)) for frame, who, own in zip(frames, visitors, weights, strict=True)]

    traits = list(_traits(summary, values, goals))
    families = Counter([*map(_family, traits), HEADLINE])
    # Without times, the periods are taken to have had as many visits.
    growth = sides[1].sample.total / sides[0].sample.total if match and sides[0].sample.total else 1.0
    new = [str(cluster.id) for cluster in summary.clusters if cluster.new]
    tested = [compare_trait(trait, sides, FAMILY_LEVEL / families[_family(trait)], growth) for trait in traits]
    shifts = [
        replace(shift, selection={**after.selection, **shift.selection}) for shift in with_causes(tested, sides, new)
    ]
    earlier, later = map(totals, tables, frames, hours)
    return Comparison(
        earlier.sessions,
        earlier.visitors,
        earlier.start,
        earlier.end,
        comparisons=families.total(),
        level=REPORT_LEVEL,
        unclassified=next(one.change for one in shifts if one.selection.get("cluster") == str(UNCLASSIFIED)),
        before=earlier,
        after=later,
        volume=compare_volume(timed, match, visitors, FAMILY_LEVEL / families[HEADLINE]) if match else None,
        shifts=shifts,
        selection=dict(after.selection),
    )


def _traits(summary: Summary, values: dict[str, list[str]], goals: list[str]) -> Iterator[Trait]:
    converted, unconverted = pl.col("converted"), {"converted": "false"} if goals else {}

    def of_goals(cluster: int | None, own: dict[str, str], among: pl.Expr | None) -> Iterator[Trait]:
        for number, goal in enumerate(goals):
            yield Trait("goal", goal, pl.col(f"goal {number}"), {**own, "goal": goal}, cluster, among)
        if goals[1:]:
            yield Trait("goal", ANY_GOAL, converted, {**own, "converted": "true"}, cluster, among)

    for name in (name for name in ARRIVAL if name in values):
        yield from (Trait(name, value, pl.col(name) == value, {name: value}) for value in values[name])
    yield from of_goals(None, {}, None)
    for number, name in [*((one.id, one.name) for one in summary.clusters), (UNCLASSIFIED, "Unclassified")]:
        yield Trait("cluster", name, pl.col("cluster") == number, {"cluster": str(number)})
    for page in values["exit"]:
        yield Trait("exit", page, (pl.col("exit") == page) & ~converted, {"exit": page, **unconverted})
    yield Trait("one_page", "", pl.col("one_page"), {"one_page": "true"})
    for cluster in summary.clusters:
        own, is_member = {"cluster": str(cluster.id)}, pl.col("cluster") == cluster.id
        yield from of_goals(cluster.id, own, is_member)
        # Of those who see each step, those who get no further, whichever page they then leave from.
        for at, step in enumerate(cluster.steps):
            stopped, saw = (pl.col("last_step") == at) & ~converted, is_member & (pl.col("steps") & (1 << at) > 0)
            yield Trait("leaving", step.label, stopped, {**own, "last_step": str(at), **unconverted}, cluster.id, saw)


def _family(trait: Trait) -> str:
    if trait.cluster is not None:
        return "within clusters"
    return HEADLINE if trait.measure in RATES else "clusters" if trait.measure == "cluster" else "values"
