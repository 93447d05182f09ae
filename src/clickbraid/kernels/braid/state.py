"""The arrays that the search works on, and their columns."""

from typing import NamedTuple

import numpy as np

# Columns of `Clicks.names`. The first LEVELS name a page ever more coarsely; SOURCE is the referring page.
PAGE, FOLDER, GROUP, SECTION, SOURCE = range(5)
LEVELS, NO_PAGE = 4, 0
LOOKBACK = 50  # As many pages as a browser keeps for its Back button.

# The network has a set of weights for each kind of move: a row for each feature, then the row of output weights.
CONTINUE, OPEN, END = range(3)
FEATURES, HIDDEN = 40, 16
OUTPUT = FEATURES
WEIGHTS_SHAPE = (END + 1, OUTPUT + 1, HIDDEN)

# Columns of `Work.nodes`. A node is one way to deal the views up to its own, and is named by its row.
VIEW = 0
UNDER = 1  # The node that Back leads to.
PARENT = 2  # The way that it extends, in which the view before was dealt.
STRAND = 3
OPENED = 4  # How many strands there are so far.
BEFORE = 5  # The node before it in its strand.
SIZE = 6  # Its strand's views so far.
LED_ON = 7  # Whether a link has been followed in its strand.
IS_TRUE = 8  # In training, whether it is the true way.
TAILS = 9  # From here on, the last node of each strand.
NONE = -1


class Clicks(NamedTuple):
    """Sessions, end to end."""

    names: np.ndarray  # Hashes.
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
    """Scratch space. There are `most * width` nodes for each view, after as many roots."""

    nodes: np.ndarray
    scores: np.ndarray
    ranks: np.ndarray  # What the newest nodes are kept by, and in `cutoffs` the highest that each beam has dropped.
    cutoffs: np.ndarray
    shares: np.ndarray  # By node: its probability, less 1 on the true way.
    pairs: np.ndarray  # Features of recent pairs of views, and in `pair_keys` which pairs they are.
    pair_keys: np.ndarray
    features: np.ndarray
    hidden: np.ndarray
