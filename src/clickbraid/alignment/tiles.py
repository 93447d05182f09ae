"""Sequences cut into tiles small enough that the gains between two tiles' pages are a small table."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clickbraid.alignment.sequences import Sequences
from clickbraid.kernels.alignment import Steps
from clickbraid.kernels.lanes import LANES


class TileSize(NamedTuple):
    sequences: int
    pages: int


# A page's profile serves all the rows of a tile, and is gathered from gains that a narrow tile keeps in cache.
ROW_TILE, COLUMN_TILE = TileSize(4096, 4096), TileSize(128, 512)
BLOCK_PAGES = 4096


class Tile(NamedTuple):
    """Sequences from `start` on, with their `sizes`. A step's page is an index into `pages`, the most used first."""

    start: int
    pages: np.ndarray
    sizes: np.ndarray
    steps: Steps

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + len(self.sizes))

    def from_sequence(self, start: int) -> "Tile":
        skipped = max(start - self.start, 0)
        steps = self.steps._replace(offsets=self.steps.offsets[skipped:])
        return Tile(self.start + skipped, self.pages, self.sizes[skipped:], steps)


def cut_tiles(sequences: Sequences, identities: np.ndarray, most: TileSize) -> Iterator[Tile]:
    """Tiles in order. One long sequence can have more pages than a tile should."""
    sizes, start = sequences.sums(sequences.weights), 0
    while start < len(sequences):
        count = _fitting(sequences.codes, sequences.offsets[start : start + most.sequences + 1], most.pages)
        offsets = sequences.offsets[start : start + count + 1]
        own = slice(offsets[0], offsets[-1])
        pages, codes, uses = np.unique(sequences.codes[own], return_inverse=True, return_counts=True)
        by_use = np.argsort(-uses, kind="stable")
        steps = Steps(
            pages=np.argsort(by_use).astype(np.uint32)[codes],
            scales=np.sqrt(sequences.weights[own]),
            identities=identities[sequences.codes[own]].astype(np.float32),
            seconds=sequences.seconds[own],
            offsets=offsets - own.start,
        )
        yield Tile(start, pages[by_use], sizes[start : start + count], steps)
        start += count


def _fitting(codes: np.ndarray, offsets: np.ndarray, most_pages: int) -> int:
    """How many of these sequences to take: whole blocks with `most_pages` between them, or else what can be of one."""
    firsts = np.sort(np.unique(codes[offsets[0] : offsets[-1]], return_index=True)[1])
    pages = np.searchsorted(firsts, offsets[1:] - offsets[0])
    if pages[-1] <= most_pages:
        return len(pages)
    return int((pages <= most_pages).sum() // LANES * LANES or (pages[:LANES] <= BLOCK_PAGES).sum() or 1)
