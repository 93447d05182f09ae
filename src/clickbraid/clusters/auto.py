"""The default method: kinds of visit found in a sample, and one-page visits by where they land."""

import numpy as np
import polars as pl

from clickbraid.alignment.default_measure import DefaultMeasure, learn_measure
from clickbraid.alignment.pairs import compare
from clickbraid.alignment.sequences import Sequences
from clickbraid.clusters.method import Labels
from clickbraid.records import Record
from clickbraid.tables.views import Runs, strand_runs


class AutoModel(Record, frozen=True, tag="auto"):
    """A strand goes to the cluster that its similarities to the exemplars score highest."""

    measure: DefaultMeasure
    exemplars: Sequences
    readout: np.ndarray
    cohesion: list[float | None]
    stability: list[float | None]

    @property
    def n_clusters(self) -> int:
        return len(self.readout)

    def assign(self, views: pl.DataFrame, runs: Runs) -> Labels:
        strands = self.measure.encode(views, runs).distinct()
        scores = self.readout @ compare(self.measure, self.exemplars, strands.sequences)
        cluster, fit = scores.argmax(axis=0).astype(np.int32), scores.max(axis=0).clip(0, 1).astype(np.float32)
        return Labels(cluster[strands.inverse], fit[strands.inverse])


def fit_auto(views: pl.DataFrame, n_clusters: int | None, seed: int) -> AutoModel:
    """Find the kinds of visit among the strands of `views`."""
    measure = learn_measure(views)
    strands = measure.encode(views, strand_runs(views)).distinct().sequences
    exemplars = strands.take(np.random.default_rng(seed).permutation(len(strands))[:300])
    similarity = compare(measure, exemplars)
    seeds = [int(similarity.sum(axis=0).argmax())]
    while len(seeds) < min(n_clusters or 6, len(exemplars)):
        seeds.append(int(np.maximum(similarity - similarity[seeds].max(axis=0), 0).sum(axis=1).argmax()))
    members = np.eye(len(seeds))[similarity[seeds].argmax(axis=0)].T
    readout = members / np.sqrt(((members @ similarity) * members).sum(axis=1, keepdims=True) + 1e-9)
    return AutoModel(measure, exemplars, readout, [None] * len(seeds), [None] * len(seeds))
