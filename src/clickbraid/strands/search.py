"""Tables of counts, and the search that reads them."""

from typing import NamedTuple

import numpy as np

from clickbraid.kernels.braid.beam import unbraid
from clickbraid.kernels.braid.counts import COUNT_MASK, fill_table
from clickbraid.kernels.braid.features import CACHED, PAIR_FEATURES
from clickbraid.kernels.braid.state import FEATURES, HIDDEN, IS_TRUE, NONE, TAILS, Clicks, Search, Work
from clickbraid.strands.clicks import some_sessions

QUICK, CAREFUL = Search(most=2, width=2), Search(most=2, width=8)
WORTH_A_WIDER_SEARCH = -0.5  # Log-odds.
NO_LINKS = np.empty((0, 2), np.int64)
NO_ENTRIES = NO_TRUTH = np.empty(0, np.int64)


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
    fill_table(table, np.array(entries), links)
    return table


def entries_of(table: np.ndarray) -> np.ndarray:
    """A table's counts, without its empty space."""
    entries = table[table != 0]
    return np.asarray(entries[entries & COUNT_MASK > 0])


def deal(table: np.ndarray, weights: np.ndarray, clicks: Clicks, search: Search, truth: np.ndarray = NO_TRUTH) -> Dealt:
    """Search for the best ways to deal each session's views into strands."""
    dealt = Dealt(
        np.zeros((len(clicks.names), search.most), np.int32),
        np.full((len(clicks.offsets) - 1, search.most), -np.inf),
        np.zeros_like(weights),
    )
    work = _new_work(clicks, search)
    unbraid(table, weights, clicks, search, work, dealt.strands, dealt.totals, truth, dealt.gradient)
    return dealt


def _new_work(clicks: Clicks, search: Search) -> Work:
    nodes = (np.diff(clicks.offsets).max(initial=0) + 1) * search.most * search.width
    work = Work(
        nodes=np.empty((nodes, TAILS + search.most), np.int64),
        scores=np.empty(nodes),
        ranks=np.empty(search.most * search.width),
        cutoffs=np.empty(search.most),
        shares=np.empty(nodes),
        pairs=np.empty((CACHED, PAIR_FEATURES), np.float32),
        pair_keys=np.full(CACHED, NONE),
        features=np.empty(FEATURES, np.float32),
        hidden=np.empty(HIDDEN, np.float32),
    )
    roots = slice(search.most * search.width)
    work.nodes[roots], work.nodes[roots, IS_TRUE], work.scores[roots] = NONE, False, -np.inf
    return work


def weigh(table: np.ndarray, weights: np.ndarray, clicks: Clicks) -> np.ndarray:
    """Each session's log-odds of being interleaved. A quick search settles most, and a wider one the rest."""
    evidence = deal(table, weights, clicks, QUICK).evidence
    doubtful = np.flatnonzero(evidence > WORTH_A_WIDER_SEARCH)
    evidence[doubtful] = deal(table, weights, some_sessions(clicks, doubtful), CAREFUL).evidence
    return evidence
