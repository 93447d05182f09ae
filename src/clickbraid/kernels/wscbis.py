"""The loop of WSCBIS (Li 2009, Fig. 10)."""

import numpy as np

from clickbraid.kernels.jit import kernel


@kernel
def join_clusters(
    similarities: np.ndarray, columns: np.ndarray, cluster: np.ndarray, increases: np.ndarray, totals: np.ndarray
) -> None:
    """Add each row's strand in turn to its `cluster`, which is chosen by eq. 9 where it is -1.

    `increases[c, j]` is the sum of column j's similarities to the members of c, and `totals[c]` the sum over pairs of
    members. Both are kept up to date, from similarities clipped to [0, 1]. `columns` is each row's own column.
    """
    for row in range(len(columns)):
        if cluster[row] < 0:
            highest = -1.0
            for candidate in range(len(totals)):
                criterion = increases[candidate, columns[row]] / (totals[candidate] if totals[candidate] else 1.0)
                if criterion > highest:
                    highest, cluster[row] = criterion, candidate
        joined, added = increases[cluster[row]], similarities[row]
        totals[cluster[row]] += joined[columns[row]]
        for column in range(len(added)):
            joined[column] += min(max(added[column], 0), 1)
