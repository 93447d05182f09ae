"""Beam search over the ways to deal a session's views into strands, and the gradient that trains its score.

A way scores the sum of its moves: each view continues a strand or opens one, and each strand ends. A small network
scores a move from counts of what other sessions did; where referrers are followed, their log-probability is added.
"""

from math import exp, isnan, log, log1p
from typing import NamedTuple

import numpy as np

from clickbraid.kernels.lean import lean_kernel, subroutine

# Columns of `Clicks.names`. The first LEVELS name a page ever more coarsely; SOURCE is the referring page, or 0.
PAGE, FOLDER, GROUP, SECTION, SOURCE = range(5)
LEVELS = 4

# What is counted. An entry of the table is 40 bits of a key's hash, then a count.
VIEWS, STEP, TRIPLE, NEAR, ENTRY, EXIT, STAY, LINK = np.arange(8)
ALL, COUNT_BITS = np.int64(0), 24
COUNT_MASK = (1 << COUNT_BITS) - 1
NEAR_VIEWS = 4
PSEUDO_COUNT = 0.3

# The network has a set of weights for each kind of move: a row for each feature, then the row of output weights.
CONTINUE, OPEN, END = range(3)
PAIR_FEATURES, FEATURES, HIDDEN = 22, 38, 16
STEP_LIFT, SAME, NEAR_LIFT, CLOSENESS, GAP = 1, 5, 9, 10, 11
HISTORY, CACHED = 8, 64

# How a browser can get from a strand's last view to the next, and the log-probability of each.
FOLLOWED, BACK, ARRIVED, BACK_PAST_ARRIVAL, UNREACHABLE = range(5)
ROUTE_SCORES = (0.0, -1.5, -2.5, -6.0, -11.0)
OPENED_AFRESH, OPENED_FROM_CURRENT, OPENED_FROM_EARLIER = -3.5, -3.5, -6.0
LOOKBACK = 50  # As many pages as a browser keeps for its Back button.

# Columns of a node, which is one way to deal the views up to its own. BEFORE is the node before it in its strand,
# UNDER the one that Back leads to, and the last node of each strand is listed from TAILS on.
VIEW, PARENT, STRAND, OPENED, BEFORE, UNDER, SIZE, IS_TRUE, TAILS = range(9)
NONE = -1
NEGLIGIBLE = 0.01


class Clicks(NamedTuple):
    """Sessions, end to end."""

    names: np.ndarray
    numbers: np.ndarray  # The last number in a page's name, or NaN.
    seconds: np.ndarray  # NaN where unknown.
    offsets: np.ndarray


class Search(NamedTuple):
    """How to search."""

    most: int  # Strands.
    width: int  # Ways kept for each number of strands.
    follows_referrers: bool


class Work(NamedTuple):
    """Scratch space."""

    nodes: np.ndarray
    scores: np.ndarray
    ranks: np.ndarray
    cutoffs: np.ndarray
    shares: np.ndarray  # By node: its probability, less 1 on the true way.
    pairs: np.ndarray  # Features of recent pairs of views, and in `pair_keys` which pairs they are.
    pair_keys: np.ndarray
    features: np.ndarray
    hidden: np.ndarray


@subroutine
def _slot(table: np.ndarray, key: int) -> int:
    at = key & (len(table) - 1)
    while table[at] and table[at] >> COUNT_BITS != key:
        at = (at + 1) & (len(table) - 1)
    return at


@subroutine
def _key(kind: int, first: int, second: int) -> int:
    return ((((first + kind) * 0x2545F4914F6CDD1D) ^ second) * 0x5851F42D4C957F2D >> COUNT_BITS) or 1


@subroutine
def _count(table: np.ndarray, kind: int, first: int, second: int) -> float:
    return float(table[_slot(table, _key(kind, first, second))] & COUNT_MASK)


@subroutine
def _add(table: np.ndarray, kind: int, first: int, second: int, change: int) -> None:
    key = _key(kind, first, second)
    at = _slot(table, key)
    table[at] = (table[at] or key << COUNT_BITS) + change


@lean_kernel
def fill_table(table: np.ndarray, entries: np.ndarray, links: np.ndarray) -> None:
    """Put another table's entries, and pairs of linked pages, into an empty one whose size is a power of two."""
    for entry in entries:
        table[_slot(table, entry >> COUNT_BITS)] = entry
    for link in range(len(links)):
        _add(table, LINK, links[link, 0], links[link, 1], 1)


@lean_kernel
def tally(table: np.ndarray, clicks: Clicks, change: int) -> None:
    """Add sessions to the counts, or with a `change` of -1 take them out again."""
    names = clicks.names
    for session in range(len(clicks.offsets) - 1):
        first, last = clicks.offsets[session], clicks.offsets[session + 1] - 1
        _add(table, ENTRY, ALL, ALL, change)
        _add(table, VIEWS, ALL, ALL, change * (last + 1 - first))
        for level in range(LEVELS):
            _add(table, ENTRY, names[first, level], ALL, change)
            _add(table, EXIT, names[last, level], ALL, change)
            for view in range(first, last + 1):
                _add(table, VIEWS, names[view, level], ALL, change)
                if view > first:
                    _add(table, STEP, names[view - 1, level], names[view, level], change)
        for view in range(first + 1, last + 1):
            page, before = names[view, PAGE], names[view - 1, PAGE]
            for near in range(max(first, view - NEAR_VIEWS), view):
                _add(table, NEAR, min(page, names[near, PAGE]), max(page, names[near, PAGE]), change)
            if view > first + 1:
                _add(table, TRIPLE, names[view - 2, PAGE] * 3 + before, page, change)
            gap = log1p(clicks.seconds[view] - clicks.seconds[view - 1])
            if not isnan(gap):
                _add(table, STAY, before, int(gap), change)
                _add(table, STAY, ALL, int(gap), change)


@subroutine
def _lift(seen: float, expected: float) -> float:
    return 0.5 * log((seen + PSEUDO_COUNT) / (expected + PSEUDO_COUNT))


@subroutine
def _pair(table: np.ndarray, clicks: Clicks, work: Work, earlier: int, view: int) -> int:
    """The row of `work.pairs` that says how well `view` follows `earlier`, whatever else their strand holds."""
    row, pairs, names = earlier % CACHED, work.pairs, clicks.names
    if work.pair_keys[row] == earlier << 32 | view:
        return row
    work.pair_keys[row] = earlier << 32 | view
    total = _count(table, VIEWS, ALL, ALL) + 1
    for level in range(LEVELS - 1, PAGE - 1, -1):
        source, target = names[earlier, level], names[view, level]
        sources, targets = _count(table, VIEWS, source, ALL), _count(table, VIEWS, target, ALL)
        steps, by_chance = _count(table, STEP, source, target), sources * targets / total
        pairs[row, STEP_LIFT + level] = _lift(steps, by_chance)
        pairs[row, SAME + level] = source == target
    pairs[row, 0] = 1
    pairs[row, NEAR_LIFT] = _lift(_count(table, NEAR, min(source, target), max(source, target)), NEAR_VIEWS * by_chance)
    apart = clicks.numbers[view] - clicks.numbers[earlier]
    pairs[row, CLOSENESS] = 0 if isnan(apart) else 2 / (1 + log1p(abs(apart)))
    gap = log1p(clicks.seconds[view] - clicks.seconds[earlier])
    pairs[row, GAP] = pairs[row, 12] = pairs[row, 13] = 0
    if not isnan(gap):
        usual = sources * _count(table, STAY, ALL, int(gap)) / total
        pairs[row, GAP] = gap / 2 - 2
        pairs[row, 12] = _lift(_count(table, STAY, source, int(gap)), usual)
        pairs[row, 13] = 1
    pairs[row, 14] = (apart > 0) - (apart < 0)
    pairs[row, 15] = _lift(_count(table, STEP, target, source), by_chance)
    pairs[row, 16] = log1p(steps) / 3
    pairs[row, 17] = log1p(sources) / 3 - 1.5
    pairs[row, 18] = log((targets + 1) / total) / 3 + 2
    pairs[row, 19] = _count(table, LINK, source, target) > 0
    pairs[row, 20] = earlier == view - 1
    pairs[row, 21] = log(min(view - earlier, LOOKBACK))
    return row


@subroutine
def _describe_step(table: np.ndarray, clicks: Clicks, work: Work, tail: int, view: int) -> None:
    """The features of continuing the strand that ends at the node `tail`."""
    nodes, pairs, features, names = work.nodes, work.pairs, work.features, clicks.names
    last, node, depth = nodes[tail, VIEW], tail, 0
    features[PAIR_FEATURES:] = 0
    while node != NONE and depth < HISTORY:
        earlier = nodes[node, VIEW]
        row = _pair(table, clicks, work, earlier, view)
        if depth == 0:
            for feature in range(PAIR_FEATURES):
                features[feature] = pairs[row, feature]
        elif depth == 1:
            first, second, third = names[earlier, PAGE], names[last, PAGE], names[view, PAGE]
            expected = _count(table, STEP, first, second) * _count(table, STEP, second, third)
            expected /= _count(table, VIEWS, second, ALL) + 1
            features[22] = 2 * _lift(_count(table, TRIPLE, first * 3 + second, third), expected)
            features[23] = pairs[row, SAME + PAGE]
            features[24] = pairs[row, STEP_LIFT + PAGE]
            features[25] = pairs[row, NEAR_LIFT]
            pace = log1p(clicks.seconds[last] - clicks.seconds[earlier]) / 2 - 2
            features[26] = 0 if isnan(pace) else abs(pace - features[GAP])
        features[27] = max(features[27], pairs[row, SAME + PAGE])
        features[28] = max(features[28], pairs[row, STEP_LIFT + PAGE])
        features[29] = max(features[29], pairs[row, CLOSENESS])
        features[30] = max(features[30], pairs[row, SAME + FOLDER])
        features[31] += pairs[row, NEAR_LIFT]
        features[32] += pairs[row, SAME + SECTION]
        features[33] += pairs[row, CLOSENESS]
        node, depth = nodes[node, BEFORE], depth + 1
    for feature in range(31, 34):
        features[feature] /= depth
    features[34] = min(nodes[tail, SIZE], 20) / 10
    features[35] = depth == 1


@subroutine
def _describe_edge(table: np.ndarray, clicks: Clicks, work: Work, kind: int, view: int, size: int, bound: int) -> None:
    """The features of an ENTRY or EXIT of a strand at `view`. `bound` is the session's first or last view."""
    features = work.features
    rate = _count(table, ENTRY, ALL, ALL) / (_count(table, VIEWS, ALL, ALL) + 1)
    features[:] = 0
    features[0] = 1
    for level in range(LEVELS - 1, PAGE - 1, -1):
        views = _count(table, VIEWS, clicks.names[view, level], ALL)
        features[STEP_LIFT + level] = _lift(_count(table, kind, clicks.names[view, level], ALL), rate * views)
    features[5] = log1p(views) / 3 - 1.5
    features[6] = view == bound
    features[7] = log1p(min(abs(view - bound), LOOKBACK)) - 1
    features[8] = size == 1
    features[9] = size == 2
    features[10] = log1p(min(size, LOOKBACK)) - 1
    span = log1p(abs(clicks.seconds[view] - clicks.seconds[bound]))
    if not isnan(span):
        features[11] = span / 2 - 2
        features[12] = 1


@subroutine
def _describe(table: np.ndarray, clicks: Clicks, work: Work, session: int, parent: int, strand: int, view: int) -> int:
    """Fill in the features of giving `view` to a strand of the node `parent`, and return the kind of move.

    The view after the session's last stands for the strand's end.
    """
    nodes, first, stop = work.nodes, clicks.offsets[session], clicks.offsets[session + 1]
    tail = nodes[parent, TAILS + strand]
    if tail == NONE:
        move = OPEN
        _describe_edge(table, clicks, work, ENTRY, view, view - first, first)
    elif view == stop:
        move = END
        _describe_edge(table, clicks, work, EXIT, nodes[tail, VIEW], nodes[tail, SIZE], stop - 1)
    else:
        move = CONTINUE
        _describe_step(table, clicks, work, tail, view)
    work.features[36] = nodes[parent, OPENED] > 1 and move != OPEN
    work.features[37] = 2 / (1 + stop - view)
    return move


@subroutine
def _forward(weights: np.ndarray, move: int, features: np.ndarray, hidden: np.ndarray) -> float:
    """The network's score. Unit 0 is linear, and the others are rectified."""
    hidden[:] = 0
    for feature in range(FEATURES):
        value = features[feature]
        if value:
            for unit in range(HIDDEN):
                hidden[unit] += value * weights[move, feature, unit]
    score: float = hidden[0] * weights[move, FEATURES, 0]
    for unit in range(1, HIDDEN):
        score += max(hidden[unit], np.float32(0)) * weights[move, FEATURES, unit]
    return score


@subroutine
def _route(names: np.ndarray, nodes: np.ndarray, tail: int, view: int) -> tuple[int, int]:
    """How one tab gets from the node `tail` to `view`, and the node that Back then leads to."""
    source, node, route = names[view, SOURCE], tail, FOLLOWED
    for _ in range(LOOKBACK):
        page, came_from = names[nodes[node, VIEW], PAGE], names[nodes[node, VIEW], SOURCE]
        if page == names[view, PAGE] and source in (came_from, page):  # Reloaded, or fetched again on going Back.
            return max(route, BACK), nodes[node, UNDER]
        if page == source:
            return route, node
        node, route = nodes[node, UNDER], max(route, BACK if came_from else BACK_PAST_ARRIVAL)
        if node == NONE or (route == BACK_PAST_ARRIVAL and not source):
            break
    return UNREACHABLE if source else ARRIVED, tail


@lean_kernel
def trace_one_tab(names: np.ndarray, offsets: np.ndarray, nodes: np.ndarray, routes: np.ndarray) -> None:
    """Fill in each view's route, were its session one tab. A SOURCE that the session hasn't shown is set to 0."""
    for session in range(len(offsets) - 1):
        first = offsets[session]
        for view in range(first, offsets[session + 1]):
            earlier, oldest = view - 1, max(first, view - LOOKBACK)
            while earlier >= oldest and names[earlier, PAGE] != names[view, SOURCE]:
                earlier -= 1
            if earlier < oldest:
                names[view, SOURCE] = 0
            nodes[view, VIEW], nodes[view, UNDER], routes[view] = view, NONE, ARRIVED
            if view > first:
                routes[view], nodes[view, UNDER] = _route(names, nodes, view - 1, view)


@subroutine
def _follow(names: np.ndarray, nodes: np.ndarray, parent: int, strand: int, view: int) -> tuple[float, int]:
    """What referrers say of giving `view` to a strand of the node `parent`, and the node that Back then leads to."""
    if nodes[parent, TAILS + strand] != NONE:
        route, under = _route(names, nodes, np.int64(nodes[parent, TAILS + strand]), view)
        return ROUTE_SCORES[route], under
    for other in range(strand):
        if names[nodes[nodes[parent, TAILS + other], VIEW], PAGE] == names[view, SOURCE]:
            return OPENED_FROM_CURRENT, NONE
    return OPENED_FROM_EARLIER if names[view, SOURCE] else OPENED_AFRESH, NONE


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
    for parent in range(start - slots, start):
        for strand in range(min(nodes[parent, OPENED] + 1, search.most) if scores[parent] > -np.inf else 0):
            followed, under = _follow(clicks.names, nodes, parent, strand, view) if search.follows_referrers else (0, 0)
            move = _describe(table, clicks, work, session, parent, strand, view)
            rank = score = scores[parent] + followed + _forward(weights, move, work.features, work.hidden)
            beam, is_true = max(nodes[parent, OPENED] - 1, strand), nodes[parent, IS_TRUE] and strand == true_strand
            slot = beam * search.width
            for other in range(slot, slot + search.width):
                slot = other if ranks[other] < ranks[slot] else slot
            if true_strand != NONE:
                luck = (_key(strand, clicks.names[view, PAGE] + view, parent) & COUNT_MASK) / COUNT_MASK
                rank = np.inf if is_true else score - log(luck + 1e-9)
                work.cutoffs[beam] = max(work.cutoffs[beam], min(rank, ranks[slot]))
            if rank > ranks[slot]:
                node, before = start + slot, nodes[parent, TAILS + strand]
                for column in range(TAILS, TAILS + search.most):
                    nodes[node, column] = nodes[parent, column]
                ranks[slot], scores[node], nodes[node, TAILS + strand], nodes[node, IS_TRUE] = (
                    rank,
                    score,
                    node,
                    is_true,
                )
                nodes[node, VIEW], nodes[node, PARENT], nodes[node, STRAND] = view, parent, strand
                nodes[node, OPENED], nodes[node, BEFORE], nodes[node, UNDER] = beam + 1, before, under
                nodes[node, SIZE] = 1 if before == NONE else nodes[before, SIZE] + 1
    for slot in range(slots):
        if not nodes[start + slot, IS_TRUE]:
            scores[start + slot] = max(scores[start + slot], work.cutoffs[slot // search.width])


@subroutine
def _backward(weights: np.ndarray, move: int, work: Work, share: float, gradient: np.ndarray) -> None:
    """Add `share` times the gradient of the score of `work.features`."""
    features, hidden = work.features, work.hidden
    _forward(weights, move, features, hidden)
    for unit in range(HIDDEN):
        active = share if unit == 0 or hidden[unit] > 0 else 0.0
        gradient[move, FEATURES, unit] += active * hidden[unit]
        hidden[unit] = active * weights[move, FEATURES, unit]
    for feature in range(FEATURES):
        value = features[feature]
        for unit in range(HIDDEN):
            gradient[move, feature, unit] += value * hidden[unit]


@subroutine
def _learn(
    table: np.ndarray, weights: np.ndarray, clicks: Clicks, work: Work, session: int, ends: int, slots: int,
    gradient: np.ndarray,
) -> None:  # fmt: skip
    """Add the gradient of the true way's negative log-probability among the `slots` whole ways from `ends` on."""
    nodes, shares = work.nodes, work.shares
    best, total = -np.inf, 0.0
    for node in range(ends, ends + slots):
        best = max(best, work.scores[node])
    for node in range(ends, ends + slots):
        total += exp(work.scores[node] - best)
    for node in range(ends, ends + slots):
        shares[node] = exp(work.scores[node] - best) / total - nodes[node, IS_TRUE]
    for node in range(ends + slots - 1, slots - 1, -1):
        if abs(shares[node]) < NEGLIGIBLE:
            continue
        for strand in range(nodes[node, OPENED] if node >= ends else 0):
            move = _describe(table, clicks, work, session, node, strand, clicks.offsets[session + 1])
            _backward(weights, move, work, shares[node], gradient)
        parent, strand, view = np.int64(nodes[node, PARENT]), np.int64(nodes[node, STRAND]), np.int64(nodes[node, VIEW])
        _backward(weights, _describe(table, clicks, work, session, parent, strand, view), work, shares[node], gradient)
        shares[parent] += shares[node]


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
                    move = _describe(table, clicks, work, session, node, strand, stop)
                    scores[node] += _forward(weights, move, work.features, work.hidden)
                best = node if scores[node] > scores[best] else best
            if scores[best] > -np.inf:
                total = 0.0
                for node in range(start, start + search.width):
                    total += exp(scores[node] - scores[best])
                totals[session, count] = scores[best] + log(total)
                for view in range(stop - 1, first - 1, -1):
                    strands[view, count], best = nodes[best, STRAND], nodes[best, PARENT]
        if len(truth):
            _learn(table, weights, clicks, work, session, ends, slots, gradient)
