"""Sequences cut into tiles small enough that the gains between two tiles' pages are a small table."""

from typing import NamedTuple

import numpy as np

from clickbraid.alignment.sequences import Sequences
from clickbraid.kernels.alignment import LANES, Steps

TILE_SEQUENCES = 16 * LANES
TILE_PAGES = 2048


class Tile(NamedTuple):
    """A `span` of sequences, laid out for either side of the kernel. Its steps' codes are indices into `pages`."""

    span: slice
    pages: np.ndarray
    sizes: np.ndarray
    rows: Steps
    blocks: Steps


def cut_tiles(sequences: Sequences, identities: np.ndarray) -> list[Tile]:
    """Cut up sequences that are sorted by length, so that those in a block are about as long as each other."""
    steps = Steps(
        sequences.codes, np.sqrt(sequences.weights), identities[sequences.codes], sequences.seconds, sequences.offsets
    )
    sizes = sequences.sums(sequences.weights)
    tiles, start = [], 0
    while start < len(sequences):
        span = slice(start, start + _fitting(steps.pages, steps.offsets[start : start + TILE_SEQUENCES + 1]))
        pages, rows = _rows(steps, span)
        tiles.append(Tile(span, pages, sizes[span], rows, _interleave(rows)))
        start = span.stop
    return tiles


def _fitting(codes: np.ndarray, offsets: np.ndarray) -> int:
    """How many of these sequences have few enough pages between them: whole blocks if possible, and at least one."""
    firsts = np.sort(np.unique(codes[offsets[0] : offsets[-1]], return_index=True)[1])
    if len(firsts) <= TILE_PAGES:
        return len(offsets) - 1
    count = int(np.searchsorted(offsets, offsets[0] + firsts[TILE_PAGES], side="right")) - 1
    return count // LANES * LANES or max(count, 1)


def _rows(steps: Steps, span: slice) -> tuple[np.ndarray, Steps]:
    offsets = steps.offsets[span.start : span.stop + 1]
    own = slice(offsets[0], offsets[-1])
    pages, codes, uses = np.unique(steps.pages[own], return_inverse=True, return_counts=True)
    by_use = np.argsort(-uses, kind="stable")
    codes = np.argsort(by_use).astype(np.uint32)[codes]
    return pages[by_use], Steps(
        codes, steps.scales[own], steps.identities[own], steps.seconds[own], offsets - own.start
    )


def _interleave(rows: Steps) -> Steps:
    lengths = np.diff(rows.offsets)
    sequence = np.arange(len(lengths))
    offsets = np.concatenate([[0], np.cumsum(np.maximum.reduceat(lengths, sequence[::LANES])) * LANES])
    lane_starts = offsets[sequence // LANES] + sequence % LANES
    cells = np.arange(rows.offsets[-1]) * LANES + np.repeat(lane_starts - rows.offsets[:-1] * LANES, lengths)

    def spread(values: np.ndarray) -> np.ndarray:
        padded = np.zeros(offsets[-1], values.dtype)
        padded[cells] = values
        return padded

    return Steps(spread(rows.pages), spread(rows.scales), spread(rows.identities), spread(rows.seconds), offsets)
