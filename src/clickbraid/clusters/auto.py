"""The default method: kinds of path found in a sample, and one-page visits by where they land."""

import numpy as np
import polars as pl

from clickbraid.alignment.default_measure import DefaultMeasure, learn_measure
from clickbraid.alignment.pairs import compare
from clickbraid.alignment.sequences import Sequences
from clickbraid.blas import serial_blas
from clickbraid.clusters.landings import MOST_CLUSTERS, Landings, learn_landings
from clickbraid.clusters.method import UNCLASSIFIED, Labels
from clickbraid.clusters.sample import sample_strands
from clickbraid.clusters.space import embed
from clickbraid.clusters.splitting import settle
from clickbraid.clusters.stability import find_kinds
from clickbraid.errors import warn
from clickbraid.kernels.sparse import Sparse
from clickbraid.records import Record
from clickbraid.tables.views import Runs, strand_runs

MOST_KINDS, MOST_KINDS_BESIDE_LANDINGS = 12, 10
# Below this share, one-page visits are paths cut short, and join the kind that they look like.
LEAST_ONE_PAGE_SHARE = 0.05
# A strand is unclassified if it fits less than half as well as the member at this quantile.
WEAK_MEMBER = 0.2
BLOCK = 16_384


class Kinds(Record, frozen=True):
    """Kinds of path. `readout` turns similarities to the exemplars into a cosine with each kind's centre."""

    exemplars: Sequences
    readout: np.ndarray
    biases: np.ndarray
    least_fit: np.ndarray
    cohesion: list[float]
    stability: list[float]

    def __len__(self) -> int:
        return len(self.readout)

    def assign(self, measure: DefaultMeasure, strands: Sequences) -> Labels:
        strands, inverse, _, _ = strands.distinct()
        # Unlike BLAS, a sparse product gives a strand the same bits whichever strands are beside it.
        exemplar, kind = np.indices(self.readout.T.shape).reshape(2, -1)
        readout = Sparse(kind, exemplar, self.readout.T.flatten())
        blocks = np.array_split(np.arange(len(strands)), -(-len(strands) // BLOCK))
        similarities = (compare(measure, self.exemplars, strands.take(block)) for block in blocks)
        fits = np.hstack([readout.times(block, len(self)) for block in similarities]).T
        cluster = (fits + self.biases).argmax(axis=1).astype(np.int32)
        fit = fits[np.arange(len(fits)), cluster].clip(0, 1)
        cluster[fit < self.least_fit[cluster]] = UNCLASSIFIED
        return Labels(cluster[inverse], fit[inverse])


class AutoModel(Record, frozen=True, tag="auto"):
    """The clusters are the kinds of path, and after them the landings."""

    measure: DefaultMeasure
    kinds: Kinds | None
    landings: Landings

    @property
    def n_clusters(self) -> int:
        return len(self.cohesion)

    @property
    def cohesion(self) -> list[float | None]:
        return [*(self.kinds.cohesion if self.kinds else []), *self.landings.cohesion]

    @property
    def stability(self) -> list[float | None]:
        return [*(self.kinds.stability if self.kinds else []), *[1.0] * len(self.landings)]

    def assign(self, views: pl.DataFrame, runs: Runs) -> Labels:
        strands = self.measure.encode(views, runs)
        by_page, first = self.landings.assign(strands.pages["group"]), strands.codes[strands.offsets[:-1]]
        landed = (strands.lengths == 1) & (by_page.cluster[first] != UNCLASSIFIED)
        cluster = np.where(landed, by_page.cluster[first] + len(self.kinds or []), UNCLASSIFIED)
        fit = by_page.fit[first] * landed
        if self.kinds and not landed.all():
            cluster[~landed], fit[~landed] = self.kinds.assign(self.measure, strands.take(np.flatnonzero(~landed)))
        return Labels(cluster, fit)


@serial_blas()
def fit_auto(views: pl.DataFrame, n_clusters: int | None, seed: int) -> AutoModel:
    """Find the kinds of visit among the strands of `views`, and how many there are unless that is given."""
    sample = sample_strands(views, seed)
    measure = learn_measure(sample)
    strands = measure.encode(sample, strand_runs(sample))
    one_page = strands.lengths == 1
    groups = strands.pages["group"].gather(strands.codes[strands.offsets[:-1]][one_page])

    def fit(most_landings: int) -> AutoModel:
        landings = learn_landings(groups, len(strands), most_landings)
        paths = np.flatnonzero(~one_page if landings else np.ones_like(one_page))
        most = n_clusters - len(landings) if n_clusters else MOST_KINDS_BESIDE_LANDINGS if landings else MOST_KINDS
        kinds = _learn_kinds(measure, strands.take(paths), most, bool(n_clusters), seed) if len(paths) else None
        return AutoModel(measure, kinds, landings)

    most_landings = MOST_CLUSTERS if one_page.mean() >= LEAST_ONE_PAGE_SHARE else 0
    if n_clusters:
        model = fit(min(most_landings, (n_clusters + 1) // 3))
        if model.n_clusters < n_clusters and model.landings:
            model = fit(0)
        if model.n_clusters < n_clusters:
            warn(f"These sessions make only {model.n_clusters} of the {n_clusters} clusters asked for.")
        return model
    model = fit(most_landings)
    if model.kinds and len(model.kinds) == 1 and model.landings and one_page.mean() < 0.5:
        model = AutoModel(measure, model.kinds, learn_landings(groups, len(strands), 0))
    if model.n_clusters == 1:
        warn(
            "No distinct kinds of visit were found: the visits are too few, too alike or without structure, so they are all in one cluster."
        )
    return model


def _learn_kinds(measure: DefaultMeasure, strands: Sequences, most: int, exactly: bool, seed: int) -> Kinds:
    exemplars, axes, cloud = embed(measure, strands)
    labels, stability = find_kinds(cloud, most, exactly=exactly, seed=seed)
    centres, labels = settle(cloud, labels)
    fits = np.einsum("ij,ij->i", cloud.points, centres.directions[labels]).clip(0, 1)
    members = [
        np.repeat(fits[labels == kind], cloud.weights[labels == kind].astype(int)) for kind in range(len(stability))
    ]
    least_fit = np.array([np.quantile(own, WEAK_MEMBER if len(members) > 1 else 0) / 2 for own in members], np.float32)
    cohesion = [float(own.mean()) for own in members]
    return Kinds(exemplars, centres.directions @ axes.T, centres.biases, least_fit, cohesion, stability)
