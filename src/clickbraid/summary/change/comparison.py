"""How the sessions of two periods differ: in volume, in where they come from, in their kinds, and in how they end."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from clickbraid.clusters import UNCLASSIFIED
from clickbraid.summary.change.periods import Hours, Period, compare_volume, hours_of, match_hours
from clickbraid.summary.change.rates import (
    FAMILY_LEVEL,
    REPORT_LEVEL,
    Sample,
    Tally,
    capped,
    compare_rates,
    evidence,
    odds_ratio,
    within_strata,
)
from clickbraid.summary.clusters import with_newer_columns
from clickbraid.summary.counting import count_rows
from clickbraid.summary.records import ANY_GOAL, Summary
from clickbraid.summary.records.change import Change, Comparison, Shift, Totals
from clickbraid.summary.records.findings import Conditions
from clickbraid.summary.totals import LONGEST_TEXT
from clickbraid.summary.traffic import CONVERTS
from clickbraid.urls import Public
from clickbraid.urls.privacy import mask_addresses
from clickbraid.urls.public import RARE
from clickbraid.urls.referrers import UNKNOWN

# Of two values that the same visits have, the earlier here is told.
ARRIVAL = ("campaign", "referrer", "source", "device", "entry", "entry_group")
PAGES = ("entry", "entry_group", "exit")
RATES = ("goal", "one_page", "leaving")  # The other measures divide the visits, so that one's gain is another's loss.
AS_LOGGED = {"source": ("source", "referrer"), "device": ("device",)}  # What rests on the referrer, and on the agent.
HEADLINE = "headline"  # The family of tests that volume is in.
MOST_VALUES = 10
# A notable shift changes the odds by this ratio, and moves this share of all visits. For a goal's rate, as for volume,
# less growth is enough, and the share is of the goals.
LEAST_ODDS_RATIO, LEAST_GROWTH, LEAST_POINTS = 1.25, 1.15, 0.02
LEAST_COUNT, LEAST_COUNT_RATIO = 10, 1.1  # It has this many sessions in a period, and their number moved by this ratio.
LEAST_HIDDEN_POINTS = 0.05  # It must be larger if only weighting shows it.
FLAT_PAGE = r"^/?[^/?]*/?$|^/\?"
FAMILIAR = 5  # So many other visitors make a page familiar.


class Trait(NamedTuple):
    """What a `Shift` is about: whether a session `has` it, `among` a cluster's sessions or all."""

    measure: str
    name: str
    has: pl.Expr
    selection: Conditions
    cluster: int | None = None
    among: pl.Expr | None = None


class Side(NamedTuple):
    """A few narrow columns of some `sessions`, and their weights."""

    sessions: pl.DataFrame
    sample: Sample

    def marks(self, condition: pl.Expr | None) -> np.ndarray:
        if condition is None:
            return np.ones(len(self.sessions), np.bool_)
        return self.sessions.select(condition.fill_null(False)).to_series().to_numpy()

    def only(self, condition: pl.Expr | None) -> "Side":
        if condition is None:
            return self
        marked = self.marks(condition)
        return Side(self.sessions.filter(marked), self.sample.only(marked))


class Tested(NamedTuple):
    trait: Trait
    shift: Shift
    evidence: float


def compare_periods(before: Period, after: Period, summary: Summary, public: Public) -> Comparison:
    """Compare two periods whose sessions one model has put in clusters.

    `summary` lends its goals, clusters and time zone. Only a few narrow columns of the sessions are loaded.
    """
    tables = [with_newer_columns(period.on_its_days(summary.timezone)) for period in (before, after)]
    values = _commonest_values(tables, public)
    goals = [rate.goal for rate in summary.traffic.goals]
    frames = [_load(*pair, values, goals) for pair in zip(tables, _unfamiliar(tables[0]), strict=True)]
    visitors = [frame["visitor"].to_numpy() for frame in frames]
    hours = [
        hours_of(frame["start"], period.days, summary.timezone) if "start" in frame.columns else None
        for frame, period in zip(frames, (before, after), strict=True)
    ]
    timed = [own for own in hours if own]
    match = match_hours(timed) if timed[1:] else None
    weights = (
        [weight[own.of_session] for weight, own in zip(match.weights, timed, strict=True)] if match else [None] * 2
    )
    sides = [Side(frame, capped(who, own)) for frame, who, own in zip(frames, visitors, weights, strict=True)]

    traits = list(_traits(summary, values, goals))
    families = Counter([*map(_family, traits), HEADLINE])
    # Without times, the periods are taken to have had as many visits.
    growth = sides[1].sample.total / sides[0].sample.total if match and sides[0].sample.total else 1.0
    new = [str(cluster.id) for cluster in summary.clusters if cluster.new]
    tested = [_test(trait, sides, FAMILY_LEVEL / families[_family(trait)], growth) for trait in traits]
    shifts = [
        replace(shift, selection={**after.selection, **shift.selection}) for shift in _with_causes(tested, sides, new)
    ]
    earlier, later = map(_totals, tables, frames, hours)
    return Comparison(
        earlier.sessions,
        earlier.visitors,
        earlier.start,
        earlier.end,
        comparisons=len(shifts) + bool(match),
        level=REPORT_LEVEL,
        unclassified=next(one.change for one in shifts if one.selection.get("cluster") == str(UNCLASSIFIED)),
        before=earlier,
        after=later,
        volume=compare_volume(timed, match, visitors, FAMILY_LEVEL / families[HEADLINE]) if match else None,
        shifts=shifts,
        selection=dict(after.selection),
    )


def is_template(group: pl.Expr) -> pl.Expr:
    """Whether a group stands for pages of one sort, and is neither a single page nor just whatever is rare."""
    return group.str.contains(r"[{*]") & ~group.str.contains(RARE, literal=True)


def fit_to_show(values: pl.Series) -> pl.Series:
    """Whether each value is short enough for a summary, and holds no address."""
    return (values.str.len_chars() <= LONGEST_TEXT) & (values == mask_addresses(values))


def _commonest_values(tables: list[pl.LazyFrame], public: Public) -> dict[str, list[str]]:
    """The values to test in each dimension: those with the largest shares in the two periods together."""
    found: dict[str, list[str]] = {}
    unlike = [name for column, names in AS_LOGGED.items() if not _logged_alike(tables, column) for name in names]
    for name in (name for name in (*ARRIVAL, "exit") if name not in unlike):
        having = [
            table.select("visitor", pl.col(name).cast(pl.String)) for table in tables if name in table.collect_schema()
        ]
        # A period without one tagged visit has no campaigns. Any other column that it lacks was not logged.
        if len(having) < (1 if name == "campaign" else 2):
            continue
        value, count = pl.col(name), pl.col("count")
        counts = pl.concat(count_rows(table, name).with_columns(count / count.sum()) for table in having)
        counts = counts.drop_nulls().group_by(name).sum().sort(-count, name)
        if name in PAGES:
            counts = counts.filter(is_template(value) if name == "entry_group" else public.covers(value))
        top = counts[name].head(MOST_VALUES)
        if name not in PAGES:
            named = pl.concat(public.values(table.filter(value.is_in(top.implode())), name) for table in having)
            top = top.filter(top.is_in(named.implode()))
        found[name] = top.filter(fit_to_show(top)).to_list()
    return found


def _logged_alike(tables: list[pl.LazyFrame], column: str) -> bool:
    """Whether a column is unknown about as often in both periods. If not, it was the logging that changed."""
    if not all(column in table.collect_schema() for table in tables):
        return False
    is_unknown = pl.col(column).cast(pl.String).fill_null(UNKNOWN) == UNKNOWN
    before, after = (table.select(is_unknown.mean()).collect(engine="streaming").item() or 0 for table in tables)
    return abs(after - before) < LEAST_POINTS


def _load(sessions: pl.LazyFrame, unfamiliar: pl.Expr, values: dict[str, list[str]], goals: list[str]) -> pl.DataFrame:
    columns = sessions.collect_schema()
    dimensions = {
        name: (pl.col(name).cast(pl.String) if name in columns else pl.lit(None)).cast(pl.Enum(named), strict=False)
        for name, named in values.items()
    }
    return sessions.select(
        pl.col("visitor").rank("dense").fill_null(0),
        pl.col("^(start|views|cluster|one_page|last_step)$"),
        *(pl.col("goals").list.contains(goal).alias(f"goal {number}") for number, goal in enumerate(goals)),
        steps=pl.col("steps").list.eval(pl.lit(2, pl.Int32).pow(pl.element().cast(pl.UInt32))).list.sum(),
        converted=CONVERTS,
        unfamiliar=unfamiliar,
        **dimensions,
    ).collect()


def _totals(table: pl.LazyFrame, sessions: pl.DataFrame, hours: Hours | None) -> Totals:
    start = end = None
    if "start" in sessions.columns:
        last = pl.col("start") + pl.duration(seconds=pl.col("duration").fill_null(0))
        ends = table.select(pl.min("start"), end=last.max()).collect(engine="streaming").row(0)
        start, end = (time and time.isoformat(timespec="seconds") for time in ends)
    sums = sessions.select(pl.n_unique("visitor"), pl.col("views", "one_page", "converted").cast(pl.Int64).sum()).row(0)
    return Totals(len(sessions), *sums, start, end, hours.days if hours else None)  # type: ignore[call-arg]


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


def _test(trait: Trait, periods: list[Side], level: float, growth: float) -> Tested:
    """The rates are as counted. The test is of the weighted ones, and its interval is stretched to cover both."""
    sides = [side.only(trait.among) for side in periods]
    hits = [side.marks(trait.has) for side in sides]
    tallies = [side.sample.tally(hit) for side, hit in zip(sides, hits, strict=True)]
    plain = [Tally(len(hit), int(np.count_nonzero(hit))) for hit in hits]
    of_clusters = trait.measure == "cluster" or trait.cluster is not None
    weighted = compare_rates(*tallies, level, _bias(periods, sides, hits) if of_clusters else 0.0)  # type: ignore[call-arg,arg-type]
    before, after = (tally.rate for tally in plain)
    low, high = min(weighted.low, after - before), max(weighted.high, after - before)
    significant = weighted.significant and (low > 0 or high < 0)
    is_wide = high - low > LEAST_POINTS or trait.measure == "goal"
    too_few = not weighted.significant and is_wide and (low <= -before / 2 or high >= before)
    counts = int(plain[0].hits), int(plain[1].hits)
    change = Change(before, after, low, high, significant, counts=counts, too_few=too_few)

    notable = weighted.significant and max(counts) >= LEAST_COUNT
    notable = notable and _is_large(trait, weighted.before, weighted.after, periods[1], sides[1])
    if notable and trait.measure not in RATES:
        then, now = weighted.before, weighted.after * growth
        notable = now > LEAST_COUNT_RATIO * then if weighted.after > then else then > LEAST_COUNT_RATIO * now
    moved, discounted = weighted.after - weighted.before, None
    if notable and (after - before) / moved < 1 / 2:  # The plain counts hardly show it.
        notable = abs(moved) >= LEAST_HIDDEN_POINTS or trait.measure == "goal"
        discounted = (weighted.before, weighted.after) if notable else None
    shift = Shift(trait.measure, trait.name, change, trait.selection, trait.cluster, notable, None, discounted)
    return Tested(trait, shift, evidence(*tallies))


def _is_large(trait: Trait, before: float, after: float, period: Side, among: Side) -> bool:
    """Whether a change in a rate `among` some of the later `period`'s sessions matters to the whole."""
    is_goal, ratio = trait.measure == "goal", odds_ratio(*sorted((before, after)))
    whole = np.count_nonzero(period.marks(trait.has)) if is_goal else len(period.sessions)
    least_ratio = LEAST_GROWTH if is_goal else LEAST_ODDS_RATIO
    return bool(ratio >= least_ratio and abs(after - before) * len(among.sessions) >= LEAST_POINTS * whole)


def _with_causes(tested: list[Tested], periods: list[Side], new: list[str]) -> list[Shift]:
    """Mark each notable shift that is only a part of an earlier one.

    How visits arrive comes first, then goals, then `new` clusters, then the rest; and within each, the clearest.
    """

    def order(place: int) -> tuple[float, ...]:
        trait, firsts = tested[place].trait, (ARRIVAL, ["goal"])
        is_new = trait.measure == "cluster" and trait.selection["cluster"] in new
        later = [trait.cluster is not None, *(trait.measure not in measures for measures in firsts), not is_new]
        return *later, -round(tested[place].evidence, 6)

    shifts, causes = [one.shift for one in tested], list[int]()
    for place in sorted((place for place, shift in enumerate(shifts) if shift.notable), key=order):
        cause = next((cause for cause in causes if _explains(tested[cause], tested[place], periods)), None)
        shifts[place] = replace(shifts[place], follows=cause)
        if cause is None and shifts[place].cluster is None:
            causes.append(place)
    return shifts


def _explains(cause: Tested, effect: Tested, periods: list[Side]) -> bool:
    """Whether the effect is gone among the sessions that lack the cause. A goal's must be gone among the others too."""
    if cause.trait.measure == "goal" and effect.trait.measure in ("exit", "leaving"):
        return cause.shift.is_gain != effect.shift.is_gain  # Those who no longer convert must end somewhere.
    sides = [side.only(effect.trait.among) for side in periods]
    strata, hit = (np.concatenate([side.marks(one.trait.has) for side in sides]) for one in (cause, effect))
    later = np.repeat([False, True], [len(side.sessions) for side in sides])
    weights = np.concatenate([side.sample.weights for side in sides])
    before, after = within_strata(strata, later, hit, weights if effect.trait.measure == "goal" else weights * ~strata)
    return (after > before) != effect.shift.is_gain or not _is_large(effect.trait, before, after, periods[1], sides[1])


def _unfamiliar(before: pl.LazyFrame) -> tuple[pl.Expr, pl.Expr]:
    """For each period, whether a session begins or ends on a flat page that few other earlier visitors did."""
    ends = pl.concat(before.select("visitor", page=end) for end in ("entry", "exit"))
    flat = ends.filter(pl.col("page").str.contains(FLAT_PAGE)).unique()
    visitors = flat.group_by("page").len().collect(engine="streaming")

    def unfamiliar(least: int) -> pl.Expr:
        familiar = visitors.filter(pl.col("len") >= least)["page"].implode()
        pages = pl.col("entry", "exit")
        return pl.any_horizontal(pages.str.contains(FLAT_PAGE) & ~pages.is_in(familiar))

    return unfamiliar(FAMILIAR + 1), unfamiliar(FAMILIAR)


def _bias(periods: list[Side], sides: list[Side], hits: list[np.ndarray]) -> float:
    """How far the earlier rate would move if its unfamiliar sessions, learned by heart, were like the later ones."""
    learned, fresh = (side.marks(pl.col("unfamiliar")) for side in sides)
    counts = [int(period.sessions["unfamiliar"].sum()) for period in periods]
    if not (all(counts) and len(learned)):
        return 0.0
    weight = counts[0] / counts[1]
    trials = len(learned) - learned.sum() + weight * fresh.sum()
    moved = (hits[0] & ~learned).sum() + weight * (hits[1] & fresh).sum()
    return float(moved / trials - hits[0].mean()) if trials else 0.0
