"""Strands as points, placed by aligning each with a few hundred exemplars, so that no step is quadratic."""

from typing import NamedTuple

import numpy as np

from clickbraid.alignment.default_measure import DefaultMeasure, progress
from clickbraid.alignment.pairs import compare
from clickbraid.alignment.sequences import Sequences
from clickbraid.kernels.sparse import unit

MOST_EXEMPLARS, MOST_EXEMPLAR_STEPS = 400, 4000
# Each step of an exemplar is scored against each page, so a sample with very many pages gets fewer exemplars.
MOST_PAGE_PAIRS, LEAST_EXEMPLAR_STEPS = 80_000_000, 800
DIMENSIONS = 64
LEAST_EIGENVALUE = 0.01


class Cloud(NamedTuple):
    """Distinct strands as points, each standing for `weights` strands, and each of their pages as a point too.

    The dot product of two points approximates the strands' similarity, and `directions` are the points at a length
    of 1. Step `i` belongs to point `owners[i]`, shows `pages[i]`, and lies `progress[i]` of the way along its strand.
    `roles` and `families` are each page's, as `DefaultMeasure.roles` gives them.
    `chance` is how many steps of a strand may seem to agree in a sample like this one that has no kinds.
    """

    points: np.ndarray
    directions: np.ndarray
    weights: np.ndarray
    owners: np.ndarray
    pages: np.ndarray
    progress: np.ndarray
    page_points: np.ndarray
    roles: np.ndarray
    families: np.ndarray
    chance: float = 0.0

    def only(self, chosen: np.ndarray) -> "Cloud":
        """The points that a mask selects."""
        steps = chosen[self.owners]
        owners = (np.cumsum(chosen) - 1)[self.owners[steps]]
        kept = self.points[chosen], self.directions[chosen], self.weights[chosen]
        of_pages = self.page_points, self.roles, self.families
        return Cloud(*kept, owners, self.pages[steps], self.progress[steps], *of_pages, self.chance)

    def sums(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each label, the sum of its strands' directions, and how many strands it has."""
        members = (labels == np.arange(labels.max() + 1)[:, None]) * self.weights
        return members @ self.directions, members.sum(axis=1)


class Space(NamedTuple):
    """A strand's point is its similarities to the `exemplars` times `axes`."""

    exemplars: Sequences
    axes: np.ndarray
    cloud: Cloud


def embed(measure: DefaultMeasure, sample: Sequences) -> Space:
    """Place strands by Nyström's method. The exemplars cover them best if they are `in_order`."""
    strands, _, counts, _ = sample.distinct()
    chosen = _spread_evenly(strands, counts)
    exemplars = strands.take(chosen)
    similarities = compare(measure, strands, exemplars)
    strengths, axes = np.linalg.eigh(similarities[chosen])
    strong = np.flatnonzero(strengths > LEAST_EIGENVALUE)[-DIMENSIONS:]
    axes = axes[:, strong] / np.sqrt(strengths[strong])
    page_points = compare(measure, _one_for_each_page(strands), exemplars) @ axes
    points, weights = similarities @ axes, counts.astype(np.float32)
    steps = strands.owners, strands.codes, progress(strands)
    cloud = Cloud(points, unit(points), weights, *steps, page_points, *measure.roles(strands.pages))
    return Space(exemplars, axes, cloud)


def in_order(strands: Sequences) -> Sequences:
    """Sorted by what they hold, which puts like near like."""
    ranks = strands.pages["page"].rank("dense").to_numpy()[strands.codes]
    entries, exits = ranks[strands.offsets[:-1]], ranks[strands.offsets[1:] - 1]
    return strands.take(np.lexsort([strands.sums(ranks * progress(strands)), exits, entries]))


def _spread_evenly(strands: Sequences, counts: np.ndarray) -> np.ndarray:
    """Exemplars at even intervals. A random draw could miss a rare kind."""
    steps = np.clip(MOST_PAGE_PAIRS / len(strands.pages), LEAST_EXEMPLAR_STEPS, MOST_EXEMPLAR_STEPS)
    wanted = min(MOST_EXEMPLARS, int(steps / strands.lengths.mean()))
    if len(strands) <= wanted:
        return np.arange(len(strands))
    reached = np.cumsum(np.sqrt(counts))
    return np.unique(np.searchsorted(reached, (np.arange(wanted) + 0.5) / wanted * reached[-1]))


def _one_for_each_page(strands: Sequences) -> Sequences:
    count = len(strands.pages)
    weights, seconds = np.ones(count, np.float32), np.full(count, np.nan, np.float32)
    return Sequences(strands.pages, np.arange(count, dtype=np.int32), weights, seconds, np.arange(count + 1))
