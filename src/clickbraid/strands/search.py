"""Tables of counts, and the search that reads them."""

from typing import NamedTuple

import numpy as np

from clickbraid.kernels import braid
from clickbraid.kernels.braid import Clicks, Search
from clickbraid.strands.clicks import runs_of, select
from clickbraid.strands.mixtures import pick

KEYS_PER_VIEW = 3 * braid.LEVELS + braid.NEAR_VIEWS + 3  # At most, when no page is seen twice.
QUICK, CAREFUL = Search(most=2, width=2), Search(most=2, width=8)
WORTH_A_WIDER_SEARCH = -0.5  # Log-odds.
NO_LINKS, NO_ENTRIES = np.empty((0, 2), np.int64), np.empty(0, np.int64)


class Dealt(NamedTuple):
    """Column k is for k + 1 strands. The gradient is that of the truth's negative log-probability."""

    strands: np.ndarray
    totals: np.ndarray
    gradient: np.ndarray

    @property
    def evidence(self) -> np.ndarray:
        """The log-odds of several strands against one."""
        return np.asarray(np.logaddexp.reduce(self.totals[:, 1:], axis=1) - self.totals[:, 0])

    def likeliest_counts(self, cost: np.ndarray | float, *, fewest: int) -> np.ndarray:
        """Each session's number of strands, when a further one has to gain `cost` in log-odds."""
        totals = self.totals - cost * np.arange(self.totals.shape[1])
        return np.asarray(fewest + totals[:, fewest - 1 :].argmax(axis=1))

    def best(self, counts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Each view's strand, when sessions of these `lengths` have these `counts` of strands."""
        return np.asarray(self.strands[np.arange(len(self.strands)), np.repeat(counts - 1, lengths)])


def new_table(entries: np.ndarray = NO_ENTRIES, links: np.ndarray = NO_LINKS, *, room: int = 0) -> np.ndarray:
    """A table of counts that holds `entries` and `links`, with room for more keys."""
    table = np.zeros(1 << (2 * (len(entries) + len(links)) + room + 1).bit_length(), np.int64)
    braid.fill_table(table, np.array(entries), links)
    return table


def entries_of(table: np.ndarray) -> np.ndarray:
    """A table's counts, without its empty space."""
    entries = table[table != 0]
    return np.asarray(entries[entries & braid.COUNT_MASK > 0])


def deal(
    table: np.ndarray, weights: np.ndarray, clicks: Clicks, search: Search, truth: np.ndarray = NO_ENTRIES
) -> Dealt:
    """Search for the best ways to deal each session's views into strands."""
    nodes = (np.diff(clicks.offsets).max(initial=0) + 1) * search.most * search.width
    work = braid.Work(
        nodes=np.empty((nodes, braid.TAILS + search.most), np.int64),
        scores=np.empty(nodes),
        ranks=np.empty(search.most * search.width),
        cutoffs=np.empty(search.most),
        shares=np.empty(nodes),
        pairs=np.empty((braid.CACHED, braid.HISTORY_FEATURES), np.float32),
        pair_keys=np.full(braid.CACHED, braid.NONE),
        features=np.empty(braid.FEATURES, np.float32),
        hidden=np.empty(braid.HIDDEN, np.float32),
    )
    roots = slice(search.most * search.width)
    work.nodes[roots], work.nodes[roots, braid.IS_TRUE], work.scores[roots] = braid.NONE, False, -np.inf
    dealt = Dealt(
        np.zeros((len(clicks.names), search.most), np.int32),
        np.full((len(clicks.offsets) - 1, search.most), -np.inf),
        np.zeros_like(weights),
    )
    braid.unbraid(table, weights, clicks, search, work, dealt.strands, dealt.totals, truth, dealt.gradient)
    return dealt


def weigh(table: np.ndarray, weights: np.ndarray, clicks: Clicks) -> np.ndarray:
    """Each session's log-odds of being interleaved. A quick search settles most, and a wider one the rest."""
    evidence = deal(table, weights, clicks, QUICK).evidence
    doubtful = np.flatnonzero(evidence > WORTH_A_WIDER_SEARCH)
    evidence[doubtful] = deal(table, weights, select(clicks, pick(runs_of(clicks), doubtful)), CAREFUL).evidence
    return evidence
