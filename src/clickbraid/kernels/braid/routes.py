"""What referrers say: how one tab of a browser could have got from each view to the next."""

import numpy as np

from clickbraid.kernels.braid.state import LOOKBACK, NO_PAGE, NONE, PAGE, SOURCE, TAILS, UNDER, VIEW, Work
from clickbraid.kernels.jit import lean_kernel, subroutine

# How a browser can get from a strand's last view to the next, and the log-probability of each. Back is unlikely
# when it undoes a new arrival that led on, or leads far back to a page that has been opened again since.
FOLLOWED, BACK, ARRIVED, UNLIKELY_BACK, UNREACHABLE = range(5)
ROUTE_SCORES, EACH_BACK_CLICK = (0.0, -0.5, -2.5, -5.0, -11.0), -1.0
OPENED_AFRESH, OPENED_FROM_CURRENT, OPENED_FROM_EARLIER = -3.5, -3.5, -6.0
LED_NOWHERE = -11.0  # A strand in which no link was followed is more often a reload, or a referrer gone missing.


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
def follow_referrer(names: np.ndarray, work: Work, parent: int, strand: int, view: int) -> tuple[float, int]:
    """What referrers say of giving `view` to a strand of the node `parent`, and the node that Back then leads to."""
    nodes = work.nodes
    if nodes[parent, TAILS + strand] != NONE:
        route, backs, under = _route(names, nodes, nodes[parent, TAILS + strand], view)
        return ROUTE_SCORES[route] + max(EACH_BACK_CLICK * backs, ROUTE_SCORES[UNLIKELY_BACK]), under
    for other in range(strand):
        if names[nodes[nodes[parent, TAILS + other], VIEW], PAGE] == names[view, SOURCE]:
            return OPENED_FROM_CURRENT, NONE
    return OPENED_FROM_EARLIER if names[view, SOURCE] else OPENED_AFRESH, NONE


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
