"""Stage 2: fit the site model on a bounded sample of whole visitors.

Each step is fitted on what the steps before it make of the sample, and gives the sample as it leaves that step.
"""

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl
from msgspec.structs import replace

from clickbraid.clusters import session_clusters
from clickbraid.engine.applying import BEGINS, Found, cut_sessions
from clickbraid.engine.edits import describe_clusters
from clickbraid.engine.large_visitors import KEY
from clickbraid.engine.model import SiteModel
from clickbraid.engine.rule_versions import current_versions
from clickbraid.engine.settings import ModelOptions, Settings
from clickbraid.engine.spill import KeyRange
from clickbraid.errors import warn
from clickbraid.paths import learn_paths
from clickbraid.read.links import read_links, read_titles
from clickbraid.sessions import Sessionizer
from clickbraid.sessions.cutting import learn_timeout
from clickbraid.sessions.health import check_options
from clickbraid.sessions.options import SAMPLE_VIEWS, seconds_in
from clickbraid.summary import Profiles
from clickbraid.summary.profiles.labels import Wording
from clickbraid.summary.profiles.titles import learn_titles
from clickbraid.urls import Groups, Public, learn_groups, learn_public
from clickbraid.urls.public import mapped_pages

DOUBTFUL_WEIGHT = 0.25
# A visitor gives the sample at most this share of its views, or this many if that is more.
VISITOR_SHARE, VISITOR_VIEWS = 0.1, 1000


class Sample(NamedTuple):
    """The `views` to fit on. Of a very busy visitor, they are only the first.

    The other visitors are there whole. They have these `keys`, and what was `found` of them is final.
    """

    views: pl.DataFrame
    keys: pl.Series
    found: Found


def fit_sessions(
    partitions: list[KeyRange], sessionizer: Sessionizer, settings: Settings, known: SiteModel | None
) -> tuple[SiteModel, Sample]:
    """Draw the sample, and learn how to clean and cut it. Whatever a baseline's `known` model has is kept."""
    rows, whole = draw_sample(map(KeyRange.load, partitions), sessionizer)
    if known and known.cleaning:
        cleaning, (views, dropped) = known.cleaning, sessionizer.find_views(rows, known.cleaning)
    else:
        cleaning, (views, dropped) = sessionizer.learn(rows)
    versions = current_versions(sessionizer.rule_sets(rows))
    if known:
        groups = replace(known.groups, spellings=cleaning.pages.spellings, main_site=cleaning.pages.sites.main)
        model = replace(known, rule_versions=versions, cleaning=cleaning, groups=groups)
    else:
        timeout, site_map = settings.sessions.timeout, settings.model.links
        seconds = learn_timeout(views) if timeout == "auto" else seconds_in(timeout)
        links = cleaning.pages.links(read_links(site_map, encoding=settings.read.encoding)) if site_map else None
        groups = learn_groups(views["page"], settings.pages, cleaning.pages)
        model = SiteModel({}, versions, cleaning, groups, seconds, links)
    model = fit_public(model, views, settings)
    model = model if known else fit_titles(model, views, settings.model.links)

    is_whole = pl.col("position").is_in(whole["position"].implode())
    found = cut_sessions(rows.filter(is_whole), views.filter(is_whole), dropped.filter(is_whole), sessionizer, model)
    of_busy = views.filter(~is_whole)
    beginnings = [cut_sessions(rows.clear(), of_busy, dropped, sessionizer, model).views] if len(of_busy) else []
    views = pl.concat([found.views, *beginnings], how="diagonal_relaxed").sort(BEGINS, "session", maintain_order=True)
    warn(*check_options(rows, settings.sessions), *sessionizer.check(rows, views))
    return model, Sample(views, whole[KEY].unique(), found)


def fit_public(model: SiteModel, views: pl.DataFrame, settings: Settings) -> SiteModel:
    """Learn what may be named, on top of what a baseline knew. Rules for groups that name anything else are dropped."""
    known = model.public if len(model.public.names) else None
    mapped = mapped_pages(model.links)
    declared = [*settings.model.goals, *settings.pages.groups, *mapped, *model.groups.of(mapped)]

    def learn(groups: Groups) -> Public:
        grouped = views.with_columns(group=groups.of(views["page"]))
        return learn_public(grouped, patterns=settings.pages.public_paths, declared=declared, known=known)

    public = learn(model.groups)
    groups = model.groups.of_public(public)
    is_same = len(groups.rules) == len(model.groups.rules) and groups.translated == model.groups.translated
    return replace(model, groups=groups, public=public if is_same else learn(groups))


def fit_titles(model: SiteModel, views: pl.DataFrame, site_map: str | None) -> SiteModel:
    """Learn what public pages are called, from the views and from a site map that is a folder of HTML."""
    of_files = None
    if site_map and model.cleaning:
        titled = read_titles(site_map).with_columns(target=pl.lit(None, pl.String))
        of_files = model.cleaning.pages.links(titled.rename({"page": "source"})).rename({"source": "page"})
    return replace(model, profiles=Profiles([], {}, Wording(learn_titles(views, model.public, of_files))))


def fit_paths(model: SiteModel, views: pl.DataFrame, options: ModelOptions) -> tuple[SiteModel, pl.DataFrame]:
    """Learn to separate strands and to restore Back clicks."""
    if options.separator != "none" and len(views):
        model = replace(model, separator=options.new_separator().fit(views, model.links, public=model.public).model_)
    views = model.separate(views)
    if options.paths != "none" and len(views):
        model = replace(model, paths=learn_paths(views, model.links, options.paths, model.public))
    return model, model.complete(views)


def fit_clusters(model: SiteModel, views: pl.DataFrame, options: ModelOptions) -> tuple[SiteModel, pl.DataFrame]:
    """Learn the clusters and their profiles. Gives the cluster of each strand."""
    clusterer = options.new_clusterer().fit(views, public=model.public)
    assigned = with_labels(views, clusterer.strand_labels_, clusterer.labels_)
    return describe_clusters(replace(model, clusters=clusterer.model_), views, assigned, options)


def with_labels(views: pl.DataFrame, assigned: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """Put each session's strands in the cluster that `labels` gives it, where a model `assigned` it to another.

    With WSCBIS the two differ, since a session joins the clusters as they are when its turn comes.
    """
    differing = labels.join(session_clusters(views, assigned), on=["session", "cluster"], how="anti")
    return assigned.update(differing, on="session")


def draw_sample(partitions: Iterable[pl.DataFrame], sessionizer: Sessionizer) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows of the visitors with the lowest keys, until they hold enough views; and those of them that are whole.

    Partitions come in rising ranges of keys. A visitor with no sign of a person counts for less, so that a log full
    of robots is sampled more deeply. A very busy visitor gives only its first rows.
    """
    wanted = sessionizer.options.sample_views or SAMPLE_VIEWS[sessionizer.options.rules]
    most, is_view = max(int(wanted * VISITOR_SHARE), VISITOR_VIEWS), sessionizer.may_be_view
    weight = pl.col("views").clip(0, most) * pl.when("likely").then(1.0).otherwise(DOUBTFUL_WEIGHT)
    taken, held = [], 0.0
    for partition in partitions:
        visitors = (
            partition.select(KEY, views=is_view, likely=sessionizer.suggests_person)
            .group_by(KEY)
            .agg(pl.sum("views"), pl.col("likely").any(), busy=pl.len() > most)
            .filter(pl.col("views") > 0)
            .sort(KEY)
            .filter(held + weight.cum_sum() - weight < wanted)
        )
        rows = partition.join(visitors.select(KEY, "busy"), on=KEY)
        taken += [rows.filter(~pl.col("busy")), _first_rows(rows.filter("busy"), is_view, most)]
        held += visitors.select(weight.sum()).item()
        if held >= wanted:
            break
    sample = pl.concat(taken, how="diagonal_relaxed").sort("position")
    return sample.drop("busy"), sample.select(KEY, "position").filter(~sample["busy"])


def _first_rows(rows: pl.DataFrame, is_view: pl.Expr, most: int) -> pl.DataFrame:
    """Evidence is cut by its seconds, because how many lines a second it has depends on where chunks ended."""
    second = pl.col("time").dt.epoch("s") if "time" in rows.columns else None
    order = pl.when(is_view).then("position").otherwise(second)
    return rows.filter(order.rank("dense").over(KEY, is_view) <= most)
