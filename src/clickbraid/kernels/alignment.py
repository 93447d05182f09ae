"""Global alignment of many sequences against many, one pair to a SIMD lane.

With the cost of gaps folded into the gains, a cell is max(up, left, diagonal + gain). The columns are taken a block of
LANES sequences at a time, with their steps interleaved, and each row sequence is aligned with the whole block at once.
"""

from typing import NamedTuple

import numpy as np

from clickbraid.kernels.jit import kernel
from clickbraid.kernels.lanes import LANES, broadcast, larger, load, smaller, store, where_equal

PROFILE_CELLS = 1 << 22
CACHE_LINE = 64
ZERO, ONE = np.float32(0), np.float32(1)


class Steps(NamedTuple):
    """Sequences end to end. A step has a page (its row or column of the gains), and what modifies that page's gain."""

    pages: np.ndarray
    scales: np.ndarray
    identities: np.ndarray
    seconds: np.ndarray
    offsets: np.ndarray


@kernel
def best_gains(rows: Steps, columns: Steps, gains: np.ndarray, time_floor: np.float32, best: np.ndarray) -> None:
    """Set `best[i, j]` to the gain of the best alignment of row sequence `i` with column sequence `j`.

    The columns are sorted by length, and `best` has room for whole blocks of them. The rows' pages are numbered from
    the most used: as many as there is room for have their gains against a block laid out once, as a profile.
    """
    count = len(columns.offsets) - 1
    most = (columns.offsets[count] - columns.offsets[count - 1]) * LANES
    spare = min(len(gains), PROFILE_CELLS // most)
    profiles, table = _aligned((spare + 1) * most), _aligned(most)
    block = Steps(np.empty(most, np.uint32), _aligned(most), _aligned(most), _aligned(most), columns.offsets)
    zero, one, floor, rise = broadcast(ZERO), broadcast(ONE), broadcast(time_floor), broadcast(ONE - time_floor)
    for first in range(0, count, LANES):
        cells = _interleave(columns, first, min(first + LANES, count), block)
        laid_out = np.zeros(spare + 1, np.bool_)
        for sequence in range(len(rows.offsets) - 1):
            for cell in range(0, cells, LANES):
                store(table, cell, zero)
            for step in range(rows.offsets[sequence], rows.offsets[sequence + 1]):
                slot = min(int(rows.pages[step]), spare)
                if not laid_out[slot]:
                    _lay_out(gains[rows.pages[step]], block.pages, profiles[slot * cells : (slot + 1) * cells])
                    laid_out[slot] = slot < spare
                scale, identity = broadcast(rows.scales[step]), broadcast(rows.identities[step])
                time, timed = broadcast(rows.seconds[step]), rows.seconds[step] >= 0
                left = diagonal = zero
                for cell in range(0, cells, LANES):
                    gain = load(profiles, slot * cells + cell) * (scale * load(block.scales, cell))
                    if timed:
                        theirs = load(block.seconds, cell)
                        # An unknown time, or 0 / 0, makes the ratio NaN and the factor 1.
                        factor = smaller(floor + rise * (smaller(time, theirs) / larger(time, theirs)), one)
                        gain = where_equal(identity, load(block.identities, cell), gain * factor, gain)
                    up = load(table, cell)
                    left, diagonal = larger(larger(diagonal + gain, up), left), up
                    store(table, cell, left)
            store(best[sequence], first, load(table, cells - LANES))


@kernel
def _aligned(size: int) -> np.ndarray:
    """A vector that straddles two cache lines takes twice as long to load."""
    room = np.empty(size + CACHE_LINE, np.float32)
    return room[(CACHE_LINE - np.int64(room.ctypes.data) % CACHE_LINE) // room.itemsize :]


@kernel
def _interleave(columns: Steps, first: int, end: int, block: Steps) -> int:
    """Returns how many cells of `block` are in use. Lanes are padded with steps of scale 0, which gain nothing."""
    cells = (columns.offsets[end] - columns.offsets[end - 1]) * LANES
    for cell in range(cells):
        sequence = min(first + cell % LANES, end - 1)
        wanted = columns.offsets[sequence] + cell // LANES
        step = min(wanted, columns.offsets[sequence + 1] - 1)
        block.pages[cell], block.identities[cell] = columns.pages[step], columns.identities[step]
        block.scales[cell], block.seconds[cell] = columns.scales[step] if step == wanted else 0, columns.seconds[step]
    return int(cells)


@kernel
def _lay_out(gains: np.ndarray, pages: np.ndarray, profile: np.ndarray) -> None:
    for cell in range(len(profile)):
        profile[cell] = gains[pages[cell]]
