"""Sources, campaigns, landing pages and devices that convert far better or worse than the rest."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from clickbraid.findings.goals import Goal
from clickbraid.findings.sentences import capitalised, percent, visits_with
from clickbraid.questions.patterns import ENTRY, quoted
from clickbraid.questions.selection import Selection
from clickbraid.questions.troubles import landed, meetings
from clickbraid.summary.change.comparison import fit_to_show
from clickbraid.summary.change.rates import FAMILY_LEVEL, Sample, capped, compare_rates, evidence, within_strata
from clickbraid.summary.records.findings import Conditions, Finding
from clickbraid.urls import Public
from clickbraid.urls.referrers import UNKNOWN

# Of two values that the same visits have, the earlier here is told.
DIMENSIONS = ("campaign", "referrer", "source", "device", "browser", "entry", "entry_group")
LANDINGS = ("entry", "entry_group")
NO_SOURCES = ("internal", UNKNOWN)
MOST_VALUES, LEAST_SESSIONS, MOST_TRIED = 30, 20, 12
LEAST_RATIO = 1.5  # Of the two goal rates.
LEAST_GOALS, LEAST_GOAL_SHARE = 5, 0.02  # At stake.
MOST_BEGUN_AT_GOAL = 0.2
LOSS_BONUS = 1.2  # "Phones do worse" says more than "desktops do better", so it wins where the evidence is about equal.


class Dimension(NamedTuple):
    """The selected sessions' `codes`, and the values that are large enough to test, by their codes."""

    name: str
    codes: np.ndarray
    tested: dict[int, str]


class Segment(NamedTuple):
    """The selected sessions that have one value, and the goal `rate` of these and of the `rest`."""

    dimension: str
    value: str
    inside: np.ndarray
    rate: float
    rest: float
    evidence: float


def segment_findings(selection: Selection, goals: list[Goal], public: Public) -> Iterator[Finding]:
    index = selection.index
    entries = np.concatenate([meetings(index, landed, batch).page for batch in index.batches])
    for goal in goals:
        reached, began_there = index.reach(goal.at) & selection.chosen, goal.at[entries] & selection.chosen
        # Visits that begin at the goal convert as a matter of course. If they are many, they would distort every rate.
        left_out = np.count_nonzero(began_there) > MOST_BEGUN_AT_GOAL * np.count_nonzero(reached)
        rows = np.flatnonzero(selection.chosen & ~began_there if left_out else selection.chosen)
        if (hit := reached[rows]).sum() >= LEAST_GOALS:
            found = _segments(selection, rows, goal, hit, began_there[rows], FAMILY_LEVEL / len(goals), public)
            yield from (_finding(segment, goal, hit, bool(left_out)) for segment in found)


def _segments(
    selection: Selection,
    rows: np.ndarray,
    goal: Goal,
    hit: np.ndarray,
    obvious: np.ndarray,
    level: float,
    public: Public,
) -> list[Segment]:
    """What sets apart the sessions in `rows` that `hit` a goal. That the `obvious` ones do is no news."""
    dimensions = [_dimension(selection, rows, name, public) for name in DIMENSIONS if name in selection.dimensions]
    large = [found for dimension in dimensions for found in _large_differences(dimension, hit)]
    if not large:
        return []
    level /= sum(len(dimension.tested) for dimension in dimensions)
    sample, candidates = capped(selection.index.visitors[rows]), []
    likeliest = sorted(large, key=lambda one: -one[0])[:MOST_TRIED]
    tested = (_tested(dimension, code, hit, sample, level) for _, dimension, code in likeliest)
    for segment in sorted(filter(None, tested), key=lambda one: -round(one.evidence, 6)):
        if _is_obvious(segment, selection, rows, goal, hit):
            obvious = obvious | segment.inside
        elif _may_name(segment, sample, public):
            candidates.append(segment)
    return _independent(candidates, obvious, hit, sample)


def _dimension(selection: Selection, rows: np.ndarray, name: str, public: Public) -> Dimension:
    every, values = selection.index.codes(name)
    codes = every if len(rows) == len(every) else every.take(rows)
    sizes = np.bincount(codes, minlength=len(values))
    large = np.flatnonzero((sizes >= LEAST_SESSIONS) & (sizes <= len(rows) - LEAST_SESSIONS))
    table = pl.DataFrame({"code": large, "value": values[large].cast(pl.String), "size": sizes[large]})
    value = pl.col("value")
    if name in LANDINGS:
        table = table.filter(public.covers(value) if name == "entry" else value.str.contains(r"[{*]"))
    table = table.drop_nulls().sort(-pl.col("size"), value).head(MOST_VALUES)
    return Dimension(name, codes, dict(table.filter(fit_to_show(table["value"]))["code", "value"].rows()))


def _is_large(rate: float, rest: float) -> bool:
    return max(rate, rest) >= LEAST_RATIO * min(rate, rest) and rate != rest


def _large_differences(dimension: Dimension, hit: np.ndarray) -> Iterator[tuple[float, Dimension, int]]:
    """The codes whose difference would matter if it were real, each after a rough measure of its evidence."""
    sizes = np.bincount(dimension.codes)
    hits = np.bincount(dimension.codes[np.flatnonzero(hit)], minlength=len(sizes))
    total = int(hits.sum())
    for code in dimension.tested:
        size, others = int(sizes[code]), len(hit) - int(sizes[code])
        rate, rest = hits[code] / size, (total - hits[code]) / others
        if _is_large(rate, rest) and abs(rate - rest) * size >= max(LEAST_GOALS, LEAST_GOAL_SHARE * total):
            yield round((rate - rest) ** 2 * size * others, 6), dimension, code


def _tested(dimension: Dimension, code: int, hit: np.ndarray, sample: Sample, level: float) -> Segment | None:
    inside = dimension.codes == code
    rest, own = (sample.only(side).tally(hit[side]) for side in (~inside, inside))
    rate, others = (np.count_nonzero(hit & side) / np.count_nonzero(side) for side in (inside, ~inside))
    if not compare_rates(rest, own, level).significant or (own.rate > rest.rate) != (rate > others):
        return None
    bonus = LOSS_BONUS if rate < others and own.trials <= 2 * rest.trials else 1
    return Segment(dimension.name, dimension.tested[code], inside, rate, others, bonus * evidence(rest, own))


def _is_obvious(segment: Segment, selection: Selection, rows: np.ndarray, goal: Goal, hit: np.ndarray) -> bool:
    """Whether it is no real source, or a landing page that does well by being on the goal's funnel or next to it."""
    if segment.dimension not in LANDINGS or segment.rate < segment.rest:
        return segment.dimension == "source" and segment.value in NO_SOURCES
    index = selection.index
    own = index.pages["page" if segment.dimension == "entry" else "group"].eq(segment.value).to_numpy()
    if goal.funnel and any((index.fits(step.step) & own).any() for step in goal.funnel.steps):
        return True
    seconds = np.concatenate(
        [index.page_codes(batch)[np.minimum(batch.offsets[:-1] + 1, batch.offsets[1:] - 1)] for batch in index.batches]
    )
    return bool(goal.at[seconds[rows[segment.inside & hit]]].mean() >= 1 / 2)


def _may_name(segment: Segment, sample: Sample, public: Public) -> bool:
    return int(np.count_nonzero(np.bincount(sample.visitors[segment.inside]))) >= public.least_visitors


def _independent(segments: list[Segment], obvious: np.ndarray, hit: np.ndarray, sample: Sample) -> list[Segment]:
    """Those that still differ once the others are allowed for. So a weak campaign is no weak source as well."""

    def stands(segment: Segment, others: list[Segment]) -> bool:
        strata = obvious.astype(np.int32)
        for other in others:
            strata = strata << 1 | other.inside
        rest, rate = within_strata(strata, segment.inside, hit, sample.weights)
        return _is_large(rate, rest) and (rate > rest) == (segment.rate > segment.rest)

    kept: list[Segment] = []
    for segment in segments:
        kept += [segment] if stands(segment, kept) else []
    for segment in kept[-2::-1]:  # A later one may explain an earlier one.
        others = [other for other in kept if other is not segment]
        kept = kept if stands(segment, others) else others
    return kept


def _finding(segment: Segment, goal: Goal, hit: np.ndarray, left_out: bool) -> Finding:
    size, hits = np.count_nonzero(segment.inside), np.count_nonzero(hit & segment.inside)
    expected, verdict = round(size * segment.rest), "better" if segment.rate > segment.rest else "worse"
    text = (
        f"{capitalised(visits_with(segment.dimension, segment.value))} convert {verdict}: "
        f"{hits:,} of {size:,} ({percent(segment.rate)}) reached {goal.phrase}, "
        f"against {percent(segment.rest)} of the rest. At that rate, about {expected:,} would have."
    )
    conditions: Conditions = {segment.dimension: segment.value}
    if left_out:
        text, conditions["path"] = (
            f"{text} Visits that begin at the goal are left out.",
            f"!({ENTRY} >> {quoted(goal.step)})",
        )
    return Finding(
        "segment", text, conditions, int(size), int(abs(hits - expected)), "goals", (segment.value, goal.step)
    )
