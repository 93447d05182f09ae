"""The greedy separation of Poženel, Mahnič and Kukar (2010), on a first-order Markov chain."""

from typing import NamedTuple

import numpy as np

from clickbraid.kernels.jit import kernel


class Chain(NamedTuple):
    """A sparse chain. The step from state j to state k has the key `j * len(departures) + k`."""

    steps: np.ndarray  # The sorted keys of the steps that were taken in training or are linked.
    taken: np.ndarray
    linked: np.ndarray
    departures: np.ndarray
    linked_prior: np.ndarray  # By state.
    unlinked_prior: float
    m: float


@kernel
def transition(chain: Chain, source: int, target: int) -> float:
    """The m-estimate of a step's probability (eq. 8)."""
    key = source * len(chain.departures) + target
    at = np.searchsorted(chain.steps, key)
    known = at < len(chain.steps) and chain.steps[at] == key
    prior = chain.linked_prior[source] if source == target or (known and chain.linked[at]) else chain.unlinked_prior
    weight = chain.departures[source] + chain.m
    chance: float = ((chain.taken[at] if known else 0) + chain.m * prior) / weight if weight else prior
    return chance


@kernel
def separate_greedily(
    chain: Chain, entry: np.ndarray, states: np.ndarray, offsets: np.ndarray, most: int, strands: np.ndarray
) -> None:
    """Fill in each view's strand. A state opens a strand when its `entry` is at least the chance of stepping to it.

    Keeping the first strand and separating the rest again is done in one pass: a view falls through the levels
    until one keeps it, and `passed` holds the last state that each level let through.
    """
    kept, passed = np.empty(most, np.int64), np.empty(most, np.int64)
    for session in range(len(offsets) - 1):
        opened = 0
        for view in range(offsets[session], offsets[session + 1]):
            state, level = states[view], 0
            while level < min(opened, most - 1):
                rival = entry[state] if level == opened - 1 else transition(chain, passed[level], state)
                if transition(chain, kept[level], state) > rival:
                    break
                passed[level] = state
                level += 1
            kept[level], strands[view], opened = state, level, max(opened, level + 1)
