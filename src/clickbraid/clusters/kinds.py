"""Kinds of path, and how a later strand is given one."""

import numpy as np
from msgspec.structs import replace

from clickbraid.alignment.default_measure import DefaultMeasure
from clickbraid.alignment.pairs import compare
from clickbraid.alignment.sequences import Sequences
from clickbraid.alignment.traits import learn_traits
from clickbraid.clusters.contrast import agreeing_steps, is_aimless, page_views
from clickbraid.clusters.method import UNCLASSIFIED, Labels
from clickbraid.clusters.space import Cloud, embed, in_order
from clickbraid.clusters.splitting import cuts, settle
from clickbraid.clusters.stability import Wanted, find_stable_kinds
from clickbraid.kernels.sparse import Sparse
from clickbraid.records import Record

# A strand is unclassified if it fits less than half as well as its cluster's member at this quantile.
WEAK_MEMBER, LEAST_FIT = 0.2, 0.05
# A cluster is loose if its cohesion falls short of 1 by several times as much as is usual.
LOOSER, LEAST_LOOSENESS = 2, 0.25
BLOCK = 16_384
AMPLE_VIEWS_OF_A_PAGE, ABOVE_CHANCE = 50, 1.25


class Kinds(Record, frozen=True):
    """`readout` turns a strand's similarities to the `exemplars` into its fit, a cosine, with each kind's centre.

    A centre whose `least_fit` is infinite gathers strands that fit nowhere, and so keeps them out of the others.
    """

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
        # Unlike BLAS, this product gives a strand the same bits whichever strands are beside it.
        exemplar, kind = np.indices(self.readout.T.shape).reshape(2, -1)
        readout = Sparse(kind, exemplar, self.readout.T.flatten())
        blocks = np.array_split(np.arange(len(strands)), -(-len(strands) // BLOCK))
        similarities = (compare(measure, self.exemplars, strands.take(block)) for block in blocks)
        fits = np.hstack([readout.times(block, len(self)) for block in similarities]).T
        cluster = (fits + self.biases).argmax(axis=1).astype(np.int32)
        fit = fits[np.arange(len(fits)), cluster].clip(0, 1)
        cluster[fit < self.least_fit[cluster]] = UNCLASSIFIED
        return Labels(cluster[inverse], fit[inverse])


def learn_kinds(measure: DefaultMeasure, strands: Sequences, wanted: Wanted, seed: int) -> Kinds:
    """Find the kinds in a sample. Strands that hardly differ may make fewer than are wanted."""
    strands = in_order(strands)
    exemplars, axes, cloud = embed(measure, strands)
    cloud = cloud._replace(chance=_chance_agreement(measure, strands))

    def find(wanted: Wanted) -> tuple[Kinds, np.ndarray]:
        labels, stability = find_stable_kinds(cloud, wanted, seed)
        centres, labels = settle(cloud, labels)
        cohesion, least_fit = _fits(cloud, labels, centres.directions)
        kinds = Kinds(exemplars, centres.directions @ axes.T, centres.biases, least_fit, cohesion.tolist(), stability)
        return kinds, _leftovers(cloud, labels, cohesion)

    kinds, leftovers = find(wanted)
    if wanted.exactly and leftovers.any():
        more, leftovers = find(wanted._replace(most=wanted.most + int(leftovers.sum())))
        if (~leftovers).sum() != wanted.most:
            return kinds
        kinds = more
    return replace(kinds, least_fit=np.where(leftovers, np.inf, kinds.least_fit))


def _fits(cloud: Cloud, labels: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's mean fit, and the least that a member may have."""
    fits = np.einsum("ij,ij->i", cloud.points, centres[labels]).clip(0, 1)
    fits, labels = (np.repeat(values, cloud.weights.astype(int)) for values in (fits, labels))
    members = [fits[labels == kind] for kind in range(len(centres))]
    if len(members) > 1:
        least_fit = np.maximum([np.quantile(own, WEAK_MEMBER) / 2 for own in members], LEAST_FIT)
    else:  # Traffic with no kinds has no misfits either.
        least_fit = fits.min(keepdims=True) / 2
    return np.array([own.mean() for own in members]), least_fit


def _leftovers(cloud: Cloud, labels: np.ndarray, cohesion: np.ndarray) -> np.ndarray:
    """Which clusters hold strands that have nothing in common but that they fit no other."""
    usual = np.median(np.repeat(1 - cohesion[labels], cloud.weights.astype(int)))
    loose = 1 - cohesion > max(LOOSER * usual, LEAST_LOOSENESS)
    return np.array([is_loose and is_aimless(cloud, labels == kind) for kind, is_loose in enumerate(loose)])


def _chance_agreement(measure: DefaultMeasure, strands: Sequences) -> float:
    """Pages that are seldom seen look alike for having met by chance. Shuffling them among strands shows how much."""
    if len(strands.codes) > AMPLE_VIEWS_OF_A_PAGE * len(strands.pages):
        return 0
    steps = np.random.default_rng(0).permutation(len(strands.codes))
    shuffled = replace(strands, codes=strands.codes[steps], weights=strands.weights[steps])
    cloud = embed(replace(measure, traits=learn_traits(shuffled)), shuffled).cloud
    agreements = [agreeing_steps(cloud, page_views(cloud, side)) for _, side in cuts(cloud)]
    return ABOVE_CHANCE * max(agreements, default=0)
