"""A network of one hidden layer that scores a move, and its gradient."""

import numpy as np

from clickbraid.kernels.braid.state import FEATURES, HIDDEN, OUTPUT, Work
from clickbraid.kernels.jit import subroutine


@subroutine
def score_move(weights: np.ndarray, move: int, features: np.ndarray, hidden: np.ndarray) -> float:
    """The network's score. Unit 0 is linear, and the others are rectified."""
    for unit in range(len(hidden)):
        hidden[unit] = 0
    for at in range(0, FEATURES, 4):  # Four at a time, and a length that the compiler can't unroll: it vectorises.
        first, second, third, fourth = features[at], features[at + 1], features[at + 2], features[at + 3]
        for unit in range(len(hidden)):
            half = first * weights[move, at, unit] + second * weights[move, at + 1, unit]
            hidden[unit] += half + third * weights[move, at + 2, unit] + fourth * weights[move, at + 3, unit]
    score: float = hidden[0] * weights[move, OUTPUT, 0]
    for unit in range(1, HIDDEN):
        score += max(hidden[unit], np.float32(0)) * weights[move, OUTPUT, unit]
    return score


@subroutine
def add_gradient(weights: np.ndarray, move: int, work: Work, share: float, gradient: np.ndarray) -> None:
    """Add `share` times the gradient of the score of `work.features`."""
    features, hidden = work.features, work.hidden
    score_move(weights, move, features, hidden)
    for unit in range(len(hidden)):
        active = share if unit == 0 or hidden[unit] > 0 else 0.0
        gradient[move, OUTPUT, unit] += active * hidden[unit]
        hidden[unit] = active * weights[move, OUTPUT, unit]
    for feature in range(FEATURES):
        value = features[feature]
        for unit in range(len(hidden)):
            gradient[move, feature, unit] += value * hidden[unit]
