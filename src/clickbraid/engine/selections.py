"""A result of some of another's sessions: with the same clusters, or clustered afresh."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from clickbraid.engine.answers import answered
from clickbraid.engine.fitting import fit_clusters
from clickbraid.engine.model import SiteModel
from clickbraid.engine.run import Analysis
from clickbraid.engine.settings import CLUSTERING, heritable, settings_of
from clickbraid.engine.spill import scan_all
from clickbraid.engine.workspace import Workspace
from clickbraid.errors import InputError, OptionError
from clickbraid.questions.selection import Selection
from clickbraid.schema import OF_THE_PATH, InputType
from clickbraid.sessions.options import SAMPLE_VIEWS
from clickbraid.summary import RunFacts, Summary, find_goals, session_table, summarise

OUTSIDE = "outside the selection"
OF_THE_CLUSTER = ("cluster", "subcluster", "fit", "one_page", *OF_THE_PATH)


def narrow(whole: Analysis, selection: Selection) -> Analysis:
    """The tables and summary of a selection, under the whole result's model."""
    views, sessions = selection.tables()
    renames = {str(cluster.id): cluster.name for cluster in whole.summary.clusters}
    summary = _summary(whole, selection, whole.model, views, sessions, renames)
    return Analysis(summary, whole.model, views, sessions, failures_in(whole.failures, sessions))


def failures_in(failures: pl.LazyFrame, sessions: pl.LazyFrame) -> pl.LazyFrame:
    """The failures of some sessions. Only a log has any, and its sessions are numbers."""
    numbers = sessions.select(pl.col("session").cast(pl.Int64, strict=False))
    return failures.join(numbers, on="session", how="semi", maintain_order="left")


def recluster(whole: Analysis, selection: Selection, options: Mapping[str, Any], workspace: Workspace) -> Analysis:
    """Learn new clusters from a sample of the selection, and assign all of its sessions to them."""
    if wrong := [name for name in options if name not in CLUSTERING]:
        raise OptionError(f"{wrong[0]} has no bearing on clustering. The options are: {', '.join(CLUSTERING)}.")
    if not selection.chosen.any():
        raise InputError("The selection has no visits to cluster.")
    kept = {
        name: value
        for name, value in whole.model.options.items()
        if name not in CLUSTERING or name in ("seed", "labels")
    }
    chosen = settings_of(options).model
    lengths = selection.values("views").to_numpy() * selection.chosen
    order = np.random.default_rng(chosen.seed).permutation(len(lengths))
    sampled = np.zeros_like(selection.chosen)
    sampled[order[np.cumsum(lengths[order]) - lengths[order] < SAMPLE_VIEWS["default"]]] = True
    sample = selection.only(sampled).tables()[0].collect()
    model, _ = fit_clusters(replace(whole.model, options=kept | heritable(options)), _numbered(sample), chosen)
    views, sessions = selection.tables()
    tables, columns = _assigned(selection, model), list(dict.fromkeys([*sessions.collect_schema(), *OF_THE_CLUSTER]))
    sessions = scan_all(workspace.output_store.keep_all(tables)).select(columns)
    summary = _summary(whole, selection, model, views, sessions, {})
    return Analysis(summary, model, views, sessions, failures_in(whole.failures, sessions))


def _numbered(views: pl.DataFrame) -> pl.DataFrame:
    return views.with_columns(pl.col("session").rle_id().cast(pl.Int64))


def _assigned(selection: Selection, model: SiteModel) -> Iterator[pl.DataFrame]:
    index = selection.index
    for batch in index.batches:
        if (chosen := selection.chosen[batch.sessions]).any():
            views = _numbered(index.read(batch, pl.all(), inferred=True))
            views = views.filter(chosen[views["session"]])
            found = session_table(views, model.assign(views), model.profiles, {})
            before = index.sessions.slice(batch.sessions.start, len(chosen)).collect().filter(chosen)
            yield before.with_columns(found.select(OF_THE_CLUSTER))


def _summary(
    whole: Analysis,
    selection: Selection,
    model: SiteModel,
    views: pl.LazyFrame,
    sessions: pl.LazyFrame,
    renames: Mapping[str, str],
) -> Summary:
    """The other sessions' views count as dropped, so that the lines still add up."""
    before = whole.summary
    outside = int(selection.values("views").filter(~selection.chosen).sum())
    facts = RunFacts(
        input_type=InputType(before.kind),
        inputs=before.inputs,
        lines=before.lines,
        rejected=before.rejections,
        dropped=before.dropped | ({OUTSIDE: before.dropped.get(OUTSIDE, 0) + outside} if outside else {}),
        counts=before.counts,
        hosts=before.hosts,
        parameters=before.parameters,
        timeout=before.timeout,
        settings=before.settings,
        rule_versions=before.rule_versions,
        renames=dict(renames),
        robot_names=before.robot_names,
        columns=before.columns,
        tracker=before.tracker,
    )
    goals = find_goals(selection.goals, selection.index.pages, model.groups)
    summary = summarise(views, sessions, model.profiles, facts, goals, model.public)
    conditions = [*before.selection, *selection.described(model.public.least_visitors)]
    summary = replace(summary, files=before.files, warnings=before.warnings, selection=conditions)
    return answered(summary, selection, model, sessions)
