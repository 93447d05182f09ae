"""Kinds of visit that a baseline didn't have."""

import polars as pl

from clickbraid.change.comparison import FAMILY_LEVEL
from clickbraid.change.rates import compare_rates, tally_shares
from clickbraid.clusters import Clusterer, ClusterModel, session_clusters
from clickbraid.errors import warnings_to
from clickbraid.summary import Profiles, learn_profiles
from clickbraid.tables.distinct import stable_hash

BASELINE_VIEWS = 50_000
LEAST_SHARE, LEAST_GROWTH = 0.01, 5


def add_new_kinds(
    views: pl.DataFrame, model: ClusterModel, profiles: Profiles, before_views: pl.LazyFrame, seed: int = 0
) -> tuple[ClusterModel, Profiles]:
    """Extend a baseline's clusters with the kinds of visit that are new.

    The new period is clustered afresh, and the baseline's sessions are assigned to those clusters too. One that
    almost none of them join is new. How well sessions fit the baseline's model is no guide, because its own
    sessions always fit it better than later ones do.

    Parameters
    ----------
    views
        A sample of whole visitors of the new period, prepared by the baseline's site model.
    model, profiles, before_views
        The baseline's.
    seed
        For the sample of the baseline's visitors, and for clustering.
    """
    if views.is_empty():
        return model, profiles
    with warnings_to(lambda _: None):  # They would be about clusters that the user never sees.
        later = Clusterer(random_state=seed).fit(views).model_
    before, after = (tally_shares(_assigned(later, period)) for period in (_sample(before_views, seed), views))
    changes = [
        compare_rates(before[id_], after[id_], FAMILY_LEVEL / later.n_clusters) for id_ in range(later.n_clusters)
    ]
    new = [
        id_
        for id_, change in enumerate(changes)
        if change.significant and change.after >= max(LEAST_SHARE, LEAST_GROWTH * change.before)
    ]
    if not new:
        return model, profiles
    model = model.extended(later, new)
    return model, learn_profiles(views, model.assign(views), model, known=profiles)


def _assigned(model: ClusterModel, views: pl.DataFrame) -> pl.LazyFrame:
    visitors = views.select("session", "visitor").unique("session")
    return session_clusters(views, model.assign(views)).join(visitors, on="session").lazy()


def _sample(views: pl.LazyFrame, seed: int) -> pl.DataFrame:
    sizes = views.group_by("visitor").len().collect(engine="streaming")
    shuffled = sizes[stable_hash(sizes["visitor"], seed).argsort()]
    chosen = shuffled.filter(pl.col("len").cum_sum() - pl.col("len") < BASELINE_VIEWS)["visitor"]
    return views.filter(pl.col("visitor").is_in(chosen.implode())).collect(engine="streaming")
