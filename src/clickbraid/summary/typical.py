"""A cluster's typical path: the consensus that its members align with best, built up a step at a time."""

import numpy as np

from clickbraid.kernels.steps import MAX_STEPS, steps_taken

COMMON_REACH = 0.15  # A step is worth showing if it lengthens the alignment of this share of members,
RARE_REACH = 0.04  # or of this share, at the narrow end of a funnel,
FUNNEL_RATE = 0.4  # where this share of those who took the last step go on to it.
MOST_CANDIDATES = 2 * MAX_STEPS


def typical_path(places: np.ndarray, offsets: np.ndarray) -> list[int]:
    """The places that members pass through, in their usual order.

    `places` numbers each view's place from 0, the one that most members see, and is -1 where it has none.
    """
    members, path, matched = len(offsets) - 1, list[int](), 0
    candidates = min(places.max() + 1, MOST_CANDIDATES)
    places = np.where(places < candidates, places, -1)
    taken = np.zeros(members, np.uint8)
    for place in range(candidates):
        trials = [[*path[:at], place, *path[at:]] for at in range(len(path), -1, -1)]
        alignments = [_align(trial, places, offsets) for trial in trials]
        scores = [int(np.bitwise_count(alignment).sum()) for alignment in alignments]
        best = int(np.argmax(scores))
        gain = (scores[best] - matched) / members
        narrows = best == 0 and gain >= RARE_REACH and _goes_on(taken, alignments[best], len(path))
        if not path or gain >= COMMON_REACH or narrows:
            path, matched, taken = trials[best], scores[best], alignments[best]
        if len(path) == MAX_STEPS:
            break
    return path


def _align(path: list[int], places: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    steps = np.full(MOST_CANDIDATES + 1, -1, np.int32)
    steps[path] = np.arange(len(path))
    return steps_taken(steps[places], offsets)


def _goes_on(before: np.ndarray, after: np.ndarray, step: int) -> bool:
    at_the_end = before >> max(step - 1, 0) > 0
    return bool((after[at_the_end] >> step).sum() >= FUNNEL_RATE * at_the_end.sum())
