"""What a clusterer learned: all that is needed to assign later sessions to the same clusters."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from clickbraid.alignment import KnownMeasure, Li2009
from clickbraid.clusters.auto import AutoModel
from clickbraid.clusters.kmeans import KMeansModel
from clickbraid.clusters.kmedoids import MedoidModel
from clickbraid.clusters.markov import MarkovModel
from clickbraid.clusters.method import UNCLASSIFIED, Labels
from clickbraid.clusters.rock import RockModel
from clickbraid.clusters.wscbis import WscbisModel
from clickbraid.records import Record
from clickbraid.tables.views import Runs, as_views, has, strand_runs

MethodModel: TypeAlias = AutoModel | WscbisModel | RockModel | KMeansModel | MedoidModel | MarkovModel


class Layer(Record, frozen=True):
    """A method's model, and which of its clusters are in use, in the order of their public numbers."""

    model: MethodModel
    clusters: list[int]


class ClusterModel(Record, frozen=True):
    """Each layer numbers its clusters after those before it, and is offered the strands that they left unclassified.

    `cohesion` and `stability` have an entry from 0 to 1 for each cluster, or None where the method doesn't know.
    """

    method: str
    layers: list[Layer]
    cohesion: list[float | None]
    stability: list[float | None]

    @property
    def n_clusters(self) -> int:
        return len(self.cohesion)

    @property
    def measure(self) -> KnownMeasure:
        """The measure of the first fit, or Li's, which learns nothing, if that had no views."""
        return self.layers[0].model.measure if self.layers else Li2009()

    def assign(self, views: Any) -> pl.DataFrame:
        """A row for each strand, by first appearance: `session`, `strand`, `cluster`, and `fit` from 0 to 1."""
        views = as_views(views)
        runs = strand_runs(views)
        labels = Labels(np.full(len(runs.lengths), UNCLASSIFIED, np.int32), np.zeros(len(runs.lengths), np.float32))
        first = 0
        for layer in self.layers:
            waiting = labels.cluster == UNCLASSIFIED
            if waiting.any():
                found = layer.model.assign(*_only(views, runs, waiting))
                labels.cluster[waiting] = renumber(found.cluster, layer.clusters, first)
                labels.fit[waiting] = found.fit
            first += len(layer.clusters)
        return strand_table(views, runs, labels)

    def extended(self, later: "ClusterModel", kinds: Sequence[int]) -> "ClusterModel":
        """This model and, numbered after its own clusters, some `kinds` from a model fitted on what it left at -1."""
        (layer,) = later.layers
        return ClusterModel(
            self.method,
            [*self.layers, Layer(layer.model, [layer.clusters[kind] for kind in kinds])],
            self.cohesion + [later.cohesion[kind] for kind in kinds],
            self.stability + [later.stability[kind] for kind in kinds],
        )


def renumber(cluster: np.ndarray, in_use: list[int], first: int = 0) -> np.ndarray:
    """Number the clusters in use from `first`, and leave the others unclassified."""
    numbers = np.full(max([cluster.max(), *in_use]) + 2, UNCLASSIFIED, np.int32)
    numbers[in_use] = first + np.arange(len(in_use))
    return np.asarray(numbers[cluster])


def strand_table(views: pl.DataFrame, runs: Runs, labels: Labels) -> pl.DataFrame:
    """Put each strand's `session` and `strand` beside its labels."""
    strand = views["strand"].gather(runs.first_rows) if has(views, "strand") else np.zeros(len(labels.fit), np.int32)
    return pl.DataFrame({"session": views["session"].gather(runs.first_rows), "strand": strand, **labels._asdict()})


def session_clusters(views: pl.DataFrame, assigned: pl.DataFrame) -> pl.DataFrame:
    """`session` and `cluster`: that of the session's strand with most real views, or of the first such."""
    if not has(views, "strand"):
        return assigned.select("session", "cluster")
    real = views.filter(~pl.col("inferred")) if has(views, "inferred") else views
    lengths = real.group_by("session", "strand").len()
    strands = assigned.join(lengths, on=["session", "strand"], how="left", nulls_equal=True, maintain_order="left")
    longest = pl.col("len").fill_null(0).arg_max()
    return strands.group_by("session", maintain_order=True).agg(pl.col("cluster").get(longest))


def _only(views: pl.DataFrame, runs: Runs, wanted: np.ndarray) -> tuple[pl.DataFrame, Runs]:
    if wanted.all():
        return views, runs
    views = views[runs.rows[np.repeat(wanted, runs.lengths)]]
    return views, strand_runs(views)
