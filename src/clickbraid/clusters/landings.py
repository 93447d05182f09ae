"""One-page visits, which have no path to compare, summarised by the group that they land on."""

import numpy as np
import polars as pl

from clickbraid.clusters.method import Labels
from clickbraid.records import Record
from clickbraid.tables.distinct import codes_in

LEAST_SHARE, LEAST_VISITS = 0.03, 4


class Landings(Record, frozen=True):
    """A cluster for each of `groups`, and a last one for all other groups, if `cohesion` has an entry for it."""

    groups: pl.Series
    cohesion: list[float]

    def __len__(self) -> int:
        return len(self.cohesion)

    def assign(self, groups: pl.Series) -> Labels:
        """The cluster of a visit to each group, or -1."""
        cluster = codes_in(groups, self.groups)
        if len(self) > len(self.groups):
            cluster[cluster < 0] = len(self.groups)
        return Labels(cluster, np.array([*self.cohesion, 0], np.float32)[cluster])


def learn_landings(groups: pl.Series, strands: int, most: int) -> Landings:
    """At most so many clusters, from the group of each one-page visit among so many strands."""
    counted = groups.alias("group").value_counts().sort("count", "group", descending=True)
    counts = counted["count"].to_numpy()
    least = max(LEAST_SHARE * strands, LEAST_VISITS)
    named = min(int((counts >= least).sum()), most)
    if not most or counts[named:].sum() < least:
        return Landings(counted["group"].head(named), [1.0] * named)
    named = min(named, most - 1)
    others = counts[named:] / counts[named:].sum()
    return Landings(counted["group"].head(named), [1.0] * named + [float(np.sqrt((others**2).sum()))])
