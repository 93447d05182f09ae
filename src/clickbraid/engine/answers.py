"""What a summary holds that takes a question to the tables."""

from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from clickbraid.engine.model import SiteModel
from clickbraid.engine.run import Analysis
from clickbraid.errors import InputError, warnings_to
from clickbraid.questions.funnels import funnel
from clickbraid.questions.index import PathIndex
from clickbraid.questions.patterns import match_pattern
from clickbraid.questions.selection import Selection
from clickbraid.summary import Summary
from clickbraid.summary.records import LEFT, Cluster, Funnel, FunnelStep
from clickbraid.summary.traffic import ranked


def everything(analysis: Analysis) -> Selection:
    """The selection of all of a result's sessions."""
    summary, model = analysis.summary, analysis.model
    if not summary.sessions:
        raise InputError("This result has no visits to ask about.")
    index = PathIndex(analysis.views, analysis.sessions, model.groups, model.public)
    return Selection(
        index,
        np.ones(summary.sessions, np.bool_),
        tuple(goal.goal for goal in summary.traffic.goals),
        tuple(cluster.name for cluster in summary.clusters),
        summary.settings.get("timezone", "UTC"),
    )


def with_answers(analysis: Analysis) -> Analysis:
    """Add to the summary what takes a question to the tables: the named funnels, and how good the patterns are."""
    summary = answered(analysis.summary, everything(analysis), analysis.model, analysis.sessions)
    return analysis._replace(summary=summary)


def answered(summary: Summary, selection: Selection, model: SiteModel, sessions: pl.LazyFrame) -> Summary:
    clusters = _with_pattern_scores(summary.clusters, selection, sessions)
    return replace(summary, clusters=clusters, funnels=_funnels(selection, model))


def _with_pattern_scores(clusters: list[Cluster], selection: Selection, sessions: pl.LazyFrame) -> list[Cluster]:
    """Score each pattern among the selection's `sessions` that have more than one page."""
    if not any(cluster.pattern for cluster in clusters):
        return clusters
    own, counted = (column.to_numpy() for column in sessions.select("cluster", ~pl.col("one_page")).collect())

    def scored(cluster: Cluster) -> Cluster:
        if not cluster.pattern:
            return cluster
        with warnings_to(lambda _: None):  # A baseline's pattern may name a page that is gone.
            matched = match_pattern(selection.index, cluster.pattern)[selection.chosen][counted]
        inside = own[counted] == cluster.id
        precision = float(inside[matched].mean()) if matched.any() else None
        return replace(cluster, precision=precision, recall=float(matched[inside].mean()) if inside.any() else None)

    return list(map(scored, clusters))


def _funnels(selection: Selection, model: SiteModel) -> list[Funnel]:
    def step(row: dict[str, Any]) -> FunnelStep:
        went = pl.DataFrame(row["went"], {"page": pl.String, "count": pl.Int64})
        named = went.filter(model.public.covers(pl.col("page")) | (pl.col("page") == LEFT))
        return FunnelStep(row["step"], row["reached"], row["lost"], row["seconds"], ranked(named.rows(), row["lost"]))

    named = model.options.get("funnels", {})
    return [Funnel(name, list(map(step, funnel(selection, steps).to_dicts()))) for name, steps in named.items()]
