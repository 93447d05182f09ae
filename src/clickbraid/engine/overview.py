"""The answers that every report gives, as bounded records that name only what is public."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from clickbraid.questions.breakdowns import breakdown
from clickbraid.questions.funnels import funnel
from clickbraid.questions.goal_steps import goal_steps
from clickbraid.questions.neighbours import ENDS, moves_around
from clickbraid.questions.patterns import LEFT
from clickbraid.questions.selection import HOLD_PAGES, NONE, Selection
from clickbraid.schema import DIMENSION_NAMES
from clickbraid.summary.records import OTHER, Breakdown, Count, Funnel, FunnelStep, PageMoves, Segment, Summary
from clickbraid.summary.traffic import ranked
from clickbraid.urls import Public
from clickbraid.urls.privacy import MANY_VISITORS
from clickbraid.urls.public import LONGEST_TEXT, fit_to_show

FIRST_DIMENSIONS = ("source", "device", "campaign", "referrer", "entry", "returning", "host")
OWN_WORDS = ("source", "device", "returning")  # Their values are clickbraid's, so even rare ones name nobody.
NOT_BROKEN_DOWN = ("entry_group", "exit", "cluster", "converted")
CATEGORIES = (pl.String, pl.Boolean, pl.Categorical, pl.Enum)
MOST_OWN_COLUMNS, MOST_SEGMENTS, MOST_GOALS, MOST_PAGES, MOST_NEIGHBOURS = 6, 8, 5, 200, 6


def with_overview(summary: Summary, selection: Selection, public: Public) -> Summary:
    """Add the breakdowns, the pages, and a funnel to each goal. Likely goals stand in if none was given."""
    goals = selection.goals or [likely.goal for likely in summary.likely_goals]
    return replace(
        summary,
        breakdowns=breakdown_records(selection, public, goals[0] if goals and not selection.goals else None),
        goal_funnels=goal_funnels(selection, goals, public),
        page_moves=page_records(selection, public),
    )


def breakdown_records(selection: Selection, public: Public, goal: str | None = None) -> list[Breakdown]:
    """A breakdown by each dimension that divides the visits.

    A table's own column may hold people's names, so it needs a few values that most visits share, as an A/B test has.
    """
    columns = selection.index.sessions.collect_schema()
    usual = [name for name in dict.fromkeys([*FIRST_DIMENSIONS, *DIMENSION_NAMES]) if name in columns]
    found = {name: breakdown_record(selection, name, public, goal) for name in usual}
    if _mostly_others(found["entry"]) and "entry_group" in columns:
        found["entry"] = breakdown_record(selection, "entry_group", public, goal)
    own = [name for name in selection.dimensions if name not in (*usual, *NOT_BROKEN_DOWN)]
    strict = replace(public, least_visitors=MANY_VISITORS)
    for name in [name for name in own if columns[name] in CATEGORIES][:MOST_OWN_COLUMNS]:
        if not _mostly_others(record := breakdown_record(selection, name, strict, goal)):
            found[name] = record
    return [record for record in found.values() if _divides(record)]


def _mostly_others(record: Breakdown) -> bool:
    return any(segment.value == OTHER and segment.share > 0.5 for segment in record.segments)


def _divides(record: Breakdown) -> bool:
    return len(record.segments) > 1 and any(segment.value not in (NONE, OTHER) for segment in record.segments)


def breakdown_record(
    selection: Selection, dimension: str, public: Public, goal: str | None = None, most: int = MOST_SEGMENTS
) -> Breakdown:
    """The `most` commonest values that may be named, as text that `Selection.where` takes, and the rest together."""
    table = breakdown(selection, dimension, goal)
    value = pl.nth(0).cast(pl.String).fill_null(NONE)
    is_common = pl.col("visitors") >= (1 if dimension in OWN_WORDS else public.least_visitors)
    may_name = public.covers(value) if dimension in HOLD_PAGES else is_common | (value == NONE)
    may_name &= value.map_batches(fit_to_show, pl.Boolean)
    is_named = may_name & (may_name.cum_sum() <= most)
    named = table.filter(is_named).select(value, *Segment.__struct_fields__[1:])
    sessions = pl.sum("sessions")
    converted = pl.when(pl.count("converted") > 0).then(pl.sum("converted"))
    one_page = pl.col("one_page").dot("sessions") / sessions
    rest = table.filter(~is_named).select(sessions, pl.sum("share"), one_page, converted, rate=converted / sessions)
    others = [Segment(OTHER, *row) for row in rest.filter(pl.col("sessions") > 0).rows()]
    return Breakdown(dimension, [*(Segment(*row) for row in named.rows()), *others], goal)


def goal_funnels(selection: Selection, goals: Sequence[str], public: Public) -> list[Funnel]:
    """A funnel to each goal whose visits share some steps."""
    found = []
    for goal in goals[:MOST_GOALS]:
        if steps := goal_steps(selection, goal, public):
            converted = int((selection.converted(goal) & selection.chosen).sum())
            found.append(replace(funnel_record(selection, goal, steps, public), converted=converted))
    return found


def funnel_record(selection: Selection, name: str, steps: Sequence[str], public: Public) -> Funnel:
    """The funnel through any steps."""

    def step(row: dict[str, Any]) -> FunnelStep:
        went = pl.DataFrame(row["went"], {"page": pl.String, "count": pl.Int64}).filter(_may_name("page", public))
        return FunnelStep(row["step"], row["reached"], row["lost"], row["seconds"], ranked(went.rows(), row["lost"]))

    return Funnel(name, list(map(step, funnel(selection, steps).to_dicts())))


def page_records(selection: Selection, public: Public, most: int = MOST_PAGES) -> list[PageMoves]:
    """The `most` viewed public pages, each with its commonest neighbours."""
    views = selection.index.pages.with_columns(views=selection.index.views_of_pages(selection.chosen))
    pages = views.filter(_may_name("page", public), pl.col("views") > 0)
    pages = pages.sort("views", "page", descending=[True, False]).head(most).select("page", "views")
    moves = moves_around(selection, pages["page"])
    before, after = (_neighbours(moves, *ends, pages["page"], public) for ends in (("to", "from"), ("from", "to")))
    codes, landings = selection.index.codes("entry")
    entries = dict(zip(landings, np.bincount(codes.compress(selection.chosen)).tolist(), strict=False))
    exits = dict(moves.filter(pl.col("to") == LEFT).select("from", "moves").rows())
    return [
        PageMoves(page, count, entries.get(page, 0), exits.get(page, 0), before[page], after[page])
        for page, count in pages.rows()
    ]


def _neighbours(moves: pl.DataFrame, own: str, other: str, pages: pl.Series, public: Public) -> dict[str, list[Count]]:
    """For each of the pages at the `own` end of some moves, a ranked list of what is at the `other` end."""
    moves = moves.filter(pl.col(own).is_in(pages.implode())).with_columns(named=_may_name(other, public))
    commonest = pl.col(other, "moves").filter("named").head(MOST_NEIGHBOURS)
    lists = moves.sort("moves", other, descending=[True, False]).group_by(own).agg(commonest, total=pl.sum("moves"))
    return {page: ranked(list(zip(names, counts, strict=True)), total) for page, names, counts, total in lists.rows()}


def _may_name(column: str, public: Public) -> pl.Expr:
    name = pl.col(column)
    return (public.covers(name) | name.is_in(ENDS[1:])) & (name.str.len_chars() <= LONGEST_TEXT)
