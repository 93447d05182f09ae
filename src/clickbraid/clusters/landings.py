"""One-page visits, which have no path to compare, summarised by the group that they land on."""

import numpy as np
import polars as pl

from clickbraid.alignment.sequences import Sequences
from clickbraid.clusters.method import UNCLASSIFIED, Labels
from clickbraid.records import Record
from clickbraid.tables.distinct import codes_in

LEAST_SHARE, LEAST_VISITS = 0.03, 4
BROWSING = 0.7  # A visit browses a group that has more than this share of its steps.


class Landings(Record, frozen=True):
    """A cluster for each of `groups`, and a last one for all others but the `browsed`, if `cohesion` has its entry."""

    groups: pl.Series
    browsed: pl.Series
    cohesion: list[float]

    def __len__(self) -> int:
        return len(self.cohesion)

    def assign(self, strands: Sequences) -> Labels:
        """The cluster of each strand, or -1 if it is to be treated as a path."""
        groups = strands.pages["group"]
        of_page = codes_in(groups, self.groups)
        if len(self) > len(self.groups):
            of_page[(of_page < 0) & (codes_in(groups, self.browsed) < 0)] = len(self.groups)
        cluster = np.where(strands.lengths == 1, of_page[strands.codes[strands.offsets[:-1]]], UNCLASSIFIED)
        return Labels(cluster, np.array([*self.cohesion, 0], np.float32)[cluster])


def learn_landings(strands: Sequences, most: int) -> Landings:
    """At most so many clusters.

    Where more visits browse within a group than see one page of it, the latter are only the shortest of that kind.
    """
    steps = pl.DataFrame({"strand": strands.owners, "group": strands.pages["group"].gather(strands.codes)})
    stays = steps.group_by("strand", "group").len("steps")
    stays = stays.filter(pl.col("steps") > BROWSING * pl.col("steps").sum().over("strand"))
    counted = stays.group_by("group").agg(landed=(pl.col("steps") == 1).sum(), browsing=(pl.col("steps") > 1).sum())
    is_browsed = pl.col("browsing") > pl.col("landed").clip(LEAST_VISITS)
    browsed = counted.filter(is_browsed)["group"].sort()
    counted = counted.filter(~is_browsed).sort("landed", "group", descending=True)
    counts = counted["landed"].to_numpy()
    least = max(LEAST_SHARE * len(strands), LEAST_VISITS)
    named = min(int((counts >= least).sum()), most)
    if not most or counts[named:].sum() < least:
        return Landings(counted["group"].head(named), browsed, [1.0] * named)
    named = min(named, most - 1)
    others = counts[named:] / counts[named:].sum()
    return Landings(counted["group"].head(named), browsed, [1.0] * named + [float(np.sqrt((others**2).sum()))])
