"""Sequences cut into tiles small enough that the gains between two tiles' pages are a small table."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clickbraid.alignment.measure import Scoring
from clickbraid.alignment.sequences import Sequences, renumbered
from clickbraid.kernels.alignment import Steps
from clickbraid.kernels.lanes import LANES

TILE_STEPS = 1 << 17  # More than any one sequence may have.


class TileSize(NamedTuple):
    sequences: int
    pages: int


# The more rows, the more often a page's profile is used. Fewer columns leave work for every thread.
ROW_TILE, COLUMN_TILE = TileSize(4096, 4096), TileSize(512, 2048)


class Tile(NamedTuple):
    """Sequences from `start` on, with their `sizes`. A step's page is an index into `pages`, by first appearance."""

    start: int
    pages: np.ndarray
    sizes: np.ndarray
    steps: Steps

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + len(self.sizes))

    def part(self, start: int, stop: int) -> "Tile":
        """Those of its sequences that are numbered from `start` to `stop`."""
        start, stop = start - self.start, stop - self.start
        offsets = self.steps.offsets[start : stop + 1]
        return Tile(self.start + start, self.pages, self.sizes[start:stop], self.steps._replace(offsets=offsets))

    def until(self, stop: int) -> "Tile":
        """Its sequences before number `stop`, without the pages that come later."""
        head = self.part(self.start, stop)
        return head._replace(pages=self.pages[: self.steps.pages[: head.steps.offsets[-1]].max() + 1])


def cut_tiles(sequences: Sequences, scoring: Scoring, most: TileSize) -> Iterator[Tile]:
    """Tiles in order, of whole blocks where a block fits. One long sequence can have more pages than a tile should."""
    pages, sizes, start = scoring.standing_for(sequences.codes), sequences.sums(sequences.weights), 0
    while start < len(sequences):
        offsets = sequences.offsets[start : start + most.sequences + 1]
        ends = offsets[1:] - offsets[0]
        ends = ends[ends <= TILE_STEPS]
        codes, used = renumbered(pages[offsets[0] :][: ends[-1]])
        page_counts = np.maximum.accumulate(codes)[ends - 1] + 1
        count = int(np.count_nonzero(page_counts <= most.pages))
        if count < len(offsets) - 1:
            count = count // LANES * LANES or count or 1
        own = slice(offsets[0], offsets[count])
        steps = Steps(
            pages=codes[: ends[count - 1]].view(np.uint32),
            scales=np.sqrt(sequences.weights[own]),
            identities=scoring.identities[sequences.codes[own]].astype(np.float32),
            seconds=sequences.seconds[own],
            offsets=offsets[: count + 1] - own.start,
        )
        yield Tile(start, used[: page_counts[count - 1]], sizes[start : start + count], steps)
        start += count
