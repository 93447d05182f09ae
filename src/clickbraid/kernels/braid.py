"""Beam search over the ways to deal a session's views into strands, and the gradient that trains its score.

A way scores the sum of its moves: each view continues a strand or opens one, and each strand ends. A small network
scores a move from counts of what other sessions did; where referrers are followed, their log-probability is added.
"""

from math import exp, isnan, log
from typing import NamedTuple, cast

import numpy as np

from clickbraid.kernels.jit import lean_kernel, subroutine

# Columns of `Clicks.names`. The first LEVELS name a page ever more coarsely; SOURCE is the referring page.
PAGE, FOLDER, GROUP, SECTION, SOURCE = range(5)
LEVELS, NO_PAGE = 4, 0

# What is counted. An entry of the table is 40 bits of a key's hash, then a count.
# These are NumPy's integers, because Numba compiles a function anew for each Python constant that it is passed.
ALL, VIEWS, STEP, TRIPLE, NEAR, ENTRY, EXIT, STAY, LINK = cast(list[int], np.arange(9))
COUNT_BITS = 24
COUNT_MASK = (1 << COUNT_BITS) - 1
NEAR_VIEWS = 4
PSEUDO_COUNT = 0.3

# The network has a set of weights for each kind of move: a row for each feature, then the row of output weights.
CONTINUE, OPEN, END = range(3)
FEATURES, HIDDEN = 40, 16
HISTORY_FEATURES, MOVE_FEATURES = 22, 38  # Where these begin. Those of a pair of views come first, among them:
STEP_LIFT, SAME, BIAS, ADJACENT, NEAR_LIFT, CLOSENESS, GAP = 0, LEVELS, *range(2 * LEVELS, 2 * LEVELS + 5)
POOLED = (SAME + PAGE, SAME + FOLDER, STEP_LIFT + PAGE, NEAR_LIFT, CLOSENESS)  # Their highest and mean in a strand.
SECOND_ORDER = HISTORY_FEATURES + 2 * len(POOLED)
HISTORY, CACHED = 6, 64  # How many of a strand's views are looked at, and for how many the features are kept.

# How a browser can get from a strand's last view to the next, and the log-probability of each. Back is unlikely
# when it undoes a new arrival that led on, or leads far back to a page that has been opened again since.
FOLLOWED, BACK, ARRIVED, UNLIKELY_BACK, UNREACHABLE = range(5)
ROUTE_SCORES, EACH_BACK_CLICK = (0.0, -0.5, -2.5, -5.0, -11.0), -1.0
OPENED_AFRESH, OPENED_FROM_CURRENT, OPENED_FROM_EARLIER = -3.5, -3.5, -6.0
LED_NOWHERE = -11.0  # A strand in which no link was followed is more often a reload, or a referrer gone missing.
LOOKBACK = 50  # As many pages as a browser keeps for its Back button.

# Columns of a node, which is one way to deal the views up to its own. BEFORE is the node before it in its strand,
# UNDER the one that Back leads to, and the last node of each strand is listed from TAILS on.
VIEW, UNDER, PARENT, STRAND, OPENED, BEFORE, SIZE, LED_ON, IS_TRUE, TAILS = range(10)
NONE = -1
NEGLIGIBLE = 1e-3  # A share of the gradient that is not worth computing.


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
    follows_referrers: bool = False
    margin: float = np.inf  # A way is dropped when it is this far behind one that has no more strands.


class Work(NamedTuple):
    """Scratch space."""

    nodes: np.ndarray
    scores: np.ndarray
    ranks: np.ndarray  # What the newest nodes are kept by, and in `cutoffs` the highest that each beam has dropped.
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
        key = _key(LINK, links[link, 0], links[link, 1])
        table[_slot(table, key)] = key << COUNT_BITS | 1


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
            gap = _gap(clicks.seconds, view - 1, view)
            if not isnan(gap):
                _add(table, STAY, before, int(gap), change)
                _add(table, STAY, ALL, int(gap), change)


@subroutine
def _rough_log(value: float) -> float:
    """The logarithm, drawn straight between powers of two. That is good enough for a feature, and far quicker."""
    return float((np.float32(value).view(np.int32) / 2**23 - 127) * 0.693)


@subroutine
def _lift(seen: float, expected: float) -> float:
    """How much more often something was seen than chance explains. It is 0 where there are no counts to go by."""
    return 0.5 * _rough_log((seen + PSEUDO_COUNT) / (expected + PSEUDO_COUNT))


@subroutine
def _gap(seconds: np.ndarray, earlier: int, later: int) -> float:
    gap = seconds[later] - seconds[earlier]
    return np.nan if isnan(gap) else _rough_log(1 + gap)


@subroutine
def _describe_pair(table: np.ndarray, clicks: Clicks, pairs: np.ndarray, row: int, earlier: int, view: int) -> None:
    """Fill a row with how well `view` follows `earlier`, whatever else their strand holds."""
    names = clicks.names
    total = _count(table, VIEWS, ALL, ALL) + 1
    for level in range(LEVELS - 1, PAGE - 1, -1):  # Ends with the pages themselves.
        source, target = names[earlier, level], names[view, level]
        sources, targets = _count(table, VIEWS, source, ALL), _count(table, VIEWS, target, ALL)
        steps, by_chance = _count(table, STEP, source, target), sources * targets / total
        pairs[row, STEP_LIFT + level] = _lift(steps, by_chance)
        pairs[row, SAME + level] = source == target
    apart, gap = clicks.numbers[view] - clicks.numbers[earlier], _gap(clicks.seconds, earlier, view)
    timed, stay_lift = not isnan(gap), 0.0
    if timed:
        usual = sources * _count(table, STAY, ALL, int(gap)) / total
        stay_lift = _lift(_count(table, STAY, source, int(gap)), usual)
    values = (
        1.0,
        1.0 * (earlier == view - 1),
        _lift(_count(table, NEAR, min(source, target), max(source, target)), NEAR_VIEWS * by_chance),
        0.0 if isnan(apart) else 2 / (1 + _rough_log(1.0 + abs(apart))),
        gap / 2 - 2 if timed else 0.0,
        stay_lift,
        1.0 * timed,
        1.0 * (apart > 0) - (apart < 0),
        _lift(_count(table, STEP, target, source), by_chance),
        _rough_log(1.0 + steps) / 3,
        _rough_log(1.0 + sources) / 3 - 1.5,
        _rough_log((targets + 1) / total) / 3 + 2,
        _count(table, LINK, source, target),
        _rough_log(1.0 * min(view - earlier, LOOKBACK)),
    )
    for at in range(len(values)):
        pairs[row, BIAS + at] = values[at]


@subroutine
def _describe_step(table: np.ndarray, clicks: Clicks, work: Work, tail: int, view: int) -> None:
    """The features of continuing the strand that ends at the node `tail`."""
    nodes, pairs, features, names = work.nodes, work.pairs, work.features, clicks.names
    node, last, depth = tail, nodes[tail, VIEW], 0
    for at in range(HISTORY_FEATURES, FEATURES):
        features[at] = 0
    while node != NONE and depth < HISTORY:
        earlier = nodes[node, VIEW]
        row = earlier & (CACHED - 1)
        if work.pair_keys[row] != earlier << 32 | view:
            work.pair_keys[row] = earlier << 32 | view
            _describe_pair(table, clicks, pairs, row, earlier, view)
        if depth == 0:
            for at in range(HISTORY_FEATURES):
                features[at] = pairs[row, at]
        for kind in range(len(POOLED)):
            value, at = pairs[row, POOLED[kind]], HISTORY_FEATURES + 2 * kind
            features[at], features[at + 1] = max(features[at], value), features[at + 1] + value
        if depth == 1:
            before, page, after = names[earlier, PAGE], names[last, PAGE], names[view, PAGE]
            expected = _count(table, STEP, before, page) * _count(table, STEP, page, after)
            expected /= _count(table, VIEWS, page, ALL) + 1
            pace = _gap(clicks.seconds, earlier, last) / 2 - 2
            features[SECOND_ORDER] = 2 * _lift(_count(table, TRIPLE, before * 3 + page, after), expected)
            features[SECOND_ORDER + 1] = pairs[row, SAME + PAGE]
            features[SECOND_ORDER + 2] = pairs[row, STEP_LIFT + PAGE]
            features[SECOND_ORDER + 3] = 0 if isnan(pace) else abs(pace - features[GAP])
        node, depth = nodes[node, BEFORE], depth + 1
    for at in range(HISTORY_FEATURES + 1, SECOND_ORDER, 2):
        features[at] /= depth
    features[SECOND_ORDER + 4] = min(nodes[tail, SIZE], 20) / 10
    features[SECOND_ORDER + 5] = depth == 1


@subroutine
def _describe_edge(table: np.ndarray, clicks: Clicks, work: Work, kind: int, view: int, size: int, bound: int) -> None:
    """The features of a strand's ENTRY or EXIT at `view`. `bound` is the session's first or last view."""
    rate = _count(table, ENTRY, ALL, ALL) / (_count(table, VIEWS, ALL, ALL) + 1)
    for at in range(FEATURES):
        work.features[at] = 0
    for level in range(LEVELS - 1, PAGE - 1, -1):
        views = _count(table, VIEWS, clicks.names[view, level], ALL)
        work.features[STEP_LIFT + level] = _lift(_count(table, kind, clicks.names[view, level], ALL), rate * views)
    span = _gap(clicks.seconds, min(view, bound), max(view, bound))
    values = (
        1.0,
        1.0 * (view == bound),
        _rough_log(1.0 + min(abs(view - bound), LOOKBACK)) - 1,
        _rough_log(1.0 + views) / 3 - 1.5,
        1.0 * (size == 1),
        1.0 * (size == 2),
        0.0 if isnan(span) else span / 2 - 2,
        1.0 - isnan(span),
    )
    for at in range(len(values)):
        work.features[BIAS + at] = values[at]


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
    work.features[MOVE_FEATURES] = nodes[parent, OPENED] > 1 and move != OPEN
    work.features[MOVE_FEATURES + 1] = 2 / (1 + stop - view)
    return move


@subroutine
def _forward(weights: np.ndarray, move: int, features: np.ndarray, hidden: np.ndarray) -> float:
    """The network's score. Unit 0 is linear, and the others are rectified."""
    for unit in range(len(hidden)):
        hidden[unit] = 0
    for at in range(0, FEATURES, 4):  # Four at a time, and a length that the compiler can't unroll: it vectorises.
        first, second, third, fourth = features[at], features[at + 1], features[at + 2], features[at + 3]
        for unit in range(len(hidden)):
            half = first * weights[move, at, unit] + second * weights[move, at + 1, unit]
            hidden[unit] += half + third * weights[move, at + 2, unit] + fourth * weights[move, at + 3, unit]
    score: float = hidden[0] * weights[move, FEATURES, 0]
    for unit in range(1, HIDDEN):
        score += max(hidden[unit], np.float32(0)) * weights[move, FEATURES, unit]
    return score


@subroutine
def _route(names: np.ndarray, nodes: np.ndarray, tail: int, view: int) -> tuple[int, int, int]:
    """How one tab gets from the node `tail` to `view`, with how many Back clicks, and where Back then leads."""
    source, node, route, led_on = names[view, SOURCE], tail, FOLLOWED, False
    for backs in range(LOOKBACK):
        page, came_from = names[nodes[node, VIEW], PAGE], names[nodes[node, VIEW], SOURCE]
        if page == names[view, PAGE] and source in (came_from, page):  # Reloaded, or fetched again on going Back.
            return max(route, BACK), backs, nodes[node, UNDER]
        if page == source:
            return route, backs, node
        node, route = nodes[node, UNDER], max(route, UNLIKELY_BACK if led_on and not came_from else BACK)
        led_on = came_from != 0
        if node == NONE or (route == UNLIKELY_BACK and not source):
            break
    return UNREACHABLE if source else ARRIVED, 0, tail


@lean_kernel
def trace_one_tab(names: np.ndarray, offsets: np.ndarray, nodes: np.ndarray, routes: np.ndarray) -> None:
    """Fill in each view's route, were its session one tab. A SOURCE that the session hasn't shown is cleared."""
    for session in range(len(offsets) - 1):
        first = offsets[session]
        for view in range(first, offsets[session + 1]):
            earlier, oldest = view - 1, max(first, view - LOOKBACK)
            while earlier >= oldest and names[earlier, PAGE] != names[view, SOURCE]:
                earlier -= 1
            if earlier < oldest:
                names[view, SOURCE] = NO_PAGE
            nodes[view, VIEW], nodes[view, UNDER], routes[view] = view, NONE, ARRIVED
            if view > first:
                routes[view], backs, nodes[view, UNDER] = _route(names, nodes, view - 1, view)
                if routes[view] == BACK and backs > 1 and earlier >= max(oldest, nodes[view, UNDER] + 1):
                    routes[view] = UNLIKELY_BACK


@subroutine
def _follow(names: np.ndarray, nodes: np.ndarray, parent: int, strand: int, view: int) -> tuple[float, int]:
    """What referrers say of giving `view` to a strand of the node `parent`, and the node that Back then leads to."""
    if nodes[parent, TAILS + strand] != NONE:
        route, backs, under = _route(names, nodes, nodes[parent, TAILS + strand], view)
        return ROUTE_SCORES[route] + max(EACH_BACK_CLICK * backs, ROUTE_SCORES[UNLIKELY_BACK]), under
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
    best, by_link = -np.inf, clicks.names[view, SOURCE] not in (NO_PAGE, clicks.names[view, PAGE])
    for parent in range(start - slots, start):
        best = max(best, scores[parent])
        if scores[parent] == -np.inf or scores[parent] < best - search.margin:
            continue
        for strand in range(min(nodes[parent, OPENED] + 1, search.most)):
            followed, under = _follow(clicks.names, nodes, parent, strand, view) if search.follows_referrers else (0, 0)
            move = _describe(table, clicks, work, session, parent, strand, view)
            rank = score = scores[parent] + followed + _forward(weights, move, work.features, work.hidden)
            beam, is_true = max(nodes[parent, OPENED] - 1, strand), nodes[parent, IS_TRUE] and strand == true_strand
            slot = beam * search.width
            for other in range(slot, slot + search.width):
                slot = other if ranks[other] < ranks[slot] else slot
            if true_strand != NONE:
                luck = (_key(strand, _key(view, parent, clicks.names[view, PAGE]), parent) & COUNT_MASK) / COUNT_MASK
                rank = np.inf if is_true else score - log(luck + 1e-9)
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
def _backward(weights: np.ndarray, move: int, work: Work, share: float, gradient: np.ndarray) -> None:
    """Add `share` times the gradient of the score of `work.features`."""
    features, hidden = work.features, work.hidden
    _forward(weights, move, features, hidden)
    for unit in range(len(hidden)):
        active = share if unit == 0 or hidden[unit] > 0 else 0.0
        gradient[move, FEATURES, unit] += active * hidden[unit]
        hidden[unit] = active * weights[move, FEATURES, unit]
    for feature in range(FEATURES):
        value = features[feature]
        for unit in range(len(hidden)):
            gradient[move, feature, unit] += value * hidden[unit]


@subroutine
def _log_sum(scores: np.ndarray, start: int, stop: int) -> float:
    best, total = -np.inf, 0.0
    for node in range(start, stop):
        best = max(best, scores[node])
    for node in range(start, stop):
        total += exp(scores[node] - best)
    return best + log(total)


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
            move = _describe(table, clicks, work, session, node, strand, clicks.offsets[session + 1])
            _backward(weights, move, work, shares[node], gradient)
        parent, strand, view = nodes[node, PARENT], nodes[node, STRAND], nodes[node, VIEW]
        _backward(weights, _describe(table, clicks, work, session, parent, strand, view), work, shares[node], gradient)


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
                    if search.follows_referrers and not nodes[nodes[node, TAILS + strand], LED_ON]:
                        scores[node] += LED_NOWHERE
                best = node if scores[node] > scores[best] else best
            if scores[best] > -np.inf:
                totals[session, count] = _log_sum(scores, start, start + search.width)
                for view in range(stop - 1, first - 1, -1):
                    strands[view, count], best = nodes[best, STRAND], nodes[best, PARENT]
        if len(truth):
            _learn(table, weights, clicks, work, session, ends, slots, gradient)
