"""Beam search over the ways to deal a session's views into strands, and the gradient that trains their score."""

from math import exp, log

import numpy as np

from clickbraid.kernels.braid.counts import COUNT_MASK, key_of
from clickbraid.kernels.braid.features import describe_move
from clickbraid.kernels.braid.network import add_gradient, score_move
from clickbraid.kernels.braid.routes import LED_NOWHERE, follow_referrer
from clickbraid.kernels.braid.state import (
    BEFORE,
    IS_TRUE,
    LED_ON,
    NO_PAGE,
    NONE,
    OPENED,
    PAGE,
    PARENT,
    SIZE,
    SOURCE,
    STRAND,
    TAILS,
    UNDER,
    VIEW,
    Clicks,
    Search,
    Work,
)
from clickbraid.kernels.jit import lean_kernel, subroutine

NEGLIGIBLE = 1e-3  # A share of the gradient that is not worth computing.
LEAST_LUCK = 1e-9


@lean_kernel
def unbraid(
    table: np.ndarray, weights: np.ndarray, clicks: Clicks, search: Search, work: Work, strands: np.ndarray,
    totals: np.ndarray, truth: np.ndarray, gradient: np.ndarray,
) -> None:  # fmt: skip
    """Deal each session into each number of strands.

    For k + 1 strands, `strands[view, k]` gets the best way and `totals[session, k]` the log of the summed weight of
    the ways found; it is left alone where there is none. Given each view's `truth`, `gradient` is added to.
    """
    nodes, scores, slots = work.nodes, work.scores, search.most * search.width
    scores[0], nodes[0, OPENED], nodes[0, IS_TRUE] = 0, 0, True
    for session in range(len(clicks.offsets) - 1):
        first, stop = clicks.offsets[session], clicks.offsets[session + 1]
        for view in range(first, stop):
            _advance(table, weights, clicks, search, work, session, view, truth[view] if len(truth) else NONE)
        ends = (stop - first) * slots
        for count in range(search.most):
            best = start = ends + count * search.width
            for node in range(start, start + search.width):
                for strand in range(count + 1 if scores[node] > -np.inf else 0):
                    move = describe_move(table, clicks, work, session, node, strand, stop)
                    scores[node] += score_move(weights, move, work.features, work.hidden)
                    if search.follows_referrers and not nodes[nodes[node, TAILS + strand], LED_ON]:
                        scores[node] += LED_NOWHERE
                best = node if scores[node] > scores[best] else best
            if scores[best] > -np.inf:
                totals[session, count] = _log_sum(scores, start, start + search.width)
                for view in range(stop - 1, first - 1, -1):
                    strands[view, count], best = nodes[best, STRAND], nodes[best, PARENT]
        if len(truth):
            _learn(table, weights, clicks, work, session, ends, slots, gradient)


@subroutine
def _advance(
    table: np.ndarray, weights: np.ndarray, clicks: Clicks, search: Search, work: Work, session: int, view: int,
    true_strand: int,
) -> None:  # fmt: skip
    """Extend the ways of dealing the views before `view`, and keep some for each number of strands.

    The best are kept, except in training. A network that met only those would learn that the true way is the
    one that starts badly. So training keeps the true way and a priority sample (Duffield, Lund and Thorup, 2007)
    of the others, which are weighted to stand for the ways dropped.
    """
    nodes, scores, ranks, slots = work.nodes, work.scores, work.ranks, search.most * search.width
    start = (view - clicks.offsets[session] + 1) * slots
    for slot in range(slots):
        scores[start + slot] = ranks[slot] = work.cutoffs[slot // search.width] = -np.inf
        work.shares[start + slot] = nodes[start + slot, IS_TRUE] = 0
    best, by_link = -np.inf, clicks.names[view, SOURCE] not in (NO_PAGE, clicks.names[view, PAGE])
    for parent in range(start - slots, start):
        best = max(best, scores[parent])
        if scores[parent] == -np.inf or scores[parent] < best - search.margin:
            continue
        for strand in range(min(nodes[parent, OPENED] + 1, search.most)):
            followed, under = 0.0, NONE
            if search.follows_referrers:
                followed, under = follow_referrer(clicks.names, work, parent, strand, view)
            move = describe_move(table, clicks, work, session, parent, strand, view)
            rank = score = scores[parent] + followed + score_move(weights, move, work.features, work.hidden)
            beam, is_true = max(nodes[parent, OPENED] - 1, strand), nodes[parent, IS_TRUE] and strand == true_strand
            slot = beam * search.width  # Becomes the worst in the beam, which this way may replace.
            for other in range(slot, slot + search.width):
                slot = other if ranks[other] < ranks[slot] else slot
            if true_strand != NONE:
                scrambled = key_of(strand, key_of(view, parent, clicks.names[view, PAGE]), parent)
                luck = (scrambled & COUNT_MASK) / COUNT_MASK  # From 0 to 1, and the same in every run.
                rank = np.inf if is_true else score - log(luck + LEAST_LUCK)
                work.cutoffs[beam] = max(work.cutoffs[beam], min(rank, ranks[slot]))
            if rank > ranks[slot]:
                node, before = start + slot, nodes[parent, TAILS + strand]
                for column in range(TAILS, TAILS + search.most):
                    nodes[node, column] = nodes[parent, column]
                ranks[slot], scores[node] = rank, score
                nodes[node, TAILS + strand], nodes[node, IS_TRUE] = node, is_true
                nodes[node, VIEW], nodes[node, PARENT], nodes[node, STRAND] = view, parent, strand
                nodes[node, OPENED], nodes[node, BEFORE], nodes[node, UNDER] = beam + 1, before, under
                nodes[node, SIZE] = 1 if before == NONE else nodes[before, SIZE] + 1
                nodes[node, LED_ON] = before != NONE and (by_link or nodes[before, LED_ON] != 0)
    for slot in range(slots):
        if not nodes[start + slot, IS_TRUE]:
            scores[start + slot] = max(scores[start + slot], work.cutoffs[slot // search.width])


@subroutine
def _learn(
    table: np.ndarray, weights: np.ndarray, clicks: Clicks, work: Work, session: int, ends: int, slots: int,
    gradient: np.ndarray,
) -> None:  # fmt: skip
    """Add the gradient of the true way's negative log-probability among the `slots` whole ways from `ends` on."""
    nodes, shares, total = work.nodes, work.shares, _log_sum(work.scores, ends, ends + slots)
    for node in range(ends, ends + slots):
        shares[node] = exp(work.scores[node] - total) - nodes[node, IS_TRUE]
    for node in range(ends + slots - 1, slots - 1, -1):
        if shares[node]:
            shares[nodes[node, PARENT]] += shares[node]
        if abs(shares[node]) < NEGLIGIBLE:
            continue
        for strand in range(nodes[node, OPENED] if node >= ends else 0):
            move = describe_move(table, clicks, work, session, node, strand, clicks.offsets[session + 1])
            add_gradient(weights, move, work, shares[node], gradient)
        parent, strand, view = nodes[node, PARENT], nodes[node, STRAND], nodes[node, VIEW]
        move = describe_move(table, clicks, work, session, parent, strand, view)
        add_gradient(weights, move, work, shares[node], gradient)


@subroutine
def _log_sum(scores: np.ndarray, start: int, stop: int) -> float:
    best, total = -np.inf, 0.0
    for node in range(start, stop):
        best = max(best, scores[node])
    for node in range(start, stop):
        total += exp(scores[node] - best)
    return best + log(total)
