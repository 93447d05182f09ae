"""Global alignment of many sequences against many, one pair to a SIMD lane.

With the cost of gaps folded into the gains, a cell is max(up, left, diagonal + gain). The columns are taken a block of
LANES sequences at a time, with their steps interleaved, and each row sequence is aligned with the whole block at once.
A long block is taken in strips, which bounds the profiles and keeps a row of the table in the fastest cache.
"""

from typing import NamedTuple

import numpy as np

from clickbraid.kernels.jit import kernel
from clickbraid.kernels.lanes import LANES, broadcast, larger, load, smaller, store, where_equal

STRIP_CELLS = 48 * LANES
PAGES_AT_ONCE = 256
CACHE_LINE = 64
ZERO, ONE = np.float32(0), np.float32(1)


class Steps(NamedTuple):
    """Sequences end to end. A step has a page (its index in the gains), and what modifies that page's gain."""

    pages: np.ndarray
    scales: np.ndarray
    identities: np.ndarray
    seconds: np.ndarray
    offsets: np.ndarray


@kernel
def best_gains(rows: Steps, columns: Steps, gains: np.ndarray, time_floor: np.float32, best: np.ndarray) -> None:
    """Set `best[i, j]` to the gain of the best alignment of row sequence `i` with column sequence `j`.

    `gains` is indexed by a column's page, then a row's. The columns go from the longest, and `best` has room for whole
    blocks of them.
    """
    most = min((columns.offsets[1] - columns.offsets[0]) * LANES, STRIP_CELLS)
    strip = Steps(np.empty(most, np.uint32), _aligned(most), _aligned(most), _aligned(most), columns.offsets)
    profiles, table, edge = _aligned(gains.shape[1] * most), _aligned(most), _aligned(len(rows.pages) * LANES)
    zero, one, floor, rise = broadcast(ZERO), broadcast(ONE), broadcast(time_floor), broadcast(ONE - time_floor)
    for first in range(0, len(columns.offsets) - 1, LANES):
        width = (columns.offsets[first + 1] - columns.offsets[first]) * LANES
        for start in range(0, width, STRIP_CELLS):
            cells = min(width - start, STRIP_CELLS)
            _interleave(columns, first, start, cells, strip)
            _lay_out(gains, strip.pages, cells, profiles)
            for sequence in range(len(rows.offsets) - 1):
                for cell in range(0, cells, LANES):
                    store(table, cell, zero)
                left = corner = zero
                for step in range(rows.offsets[sequence], rows.offsets[sequence + 1]):
                    profile, scale = rows.pages[step] * cells, broadcast(rows.scales[step])
                    identity, time = broadcast(rows.identities[step]), broadcast(rows.seconds[step])
                    timed = rows.seconds[step] >= 0
                    left = load(edge, step * LANES) if start else zero
                    diagonal, corner = corner, left
                    for cell in range(0, cells, LANES):
                        gain = load(profiles, profile + cell) * (scale * load(strip.scales, cell))
                        if timed:
                            theirs = load(strip.seconds, cell)
                            # An unknown time, or 0 / 0, makes the ratio NaN and the factor 1.
                            factor = smaller(floor + rise * (smaller(time, theirs) / larger(time, theirs)), one)
                            gain = where_equal(identity, load(strip.identities, cell), gain * factor, gain)
                        up = load(table, cell)
                        left, diagonal = larger(larger(diagonal + gain, up), left), up
                        store(table, cell, left)
                    if start + cells < width:
                        store(edge, step * LANES, left)
                store(best[sequence], first, left)


@kernel
def _aligned(size: int) -> np.ndarray:
    """A vector that straddles two cache lines takes twice as long to load."""
    room = np.empty(size + CACHE_LINE, np.float32)
    return room[(CACHE_LINE - np.int64(room.ctypes.data) % CACHE_LINE) // room.itemsize :]


@kernel
def _interleave(columns: Steps, first: int, start: int, cells: int, strip: Steps) -> None:
    """Fill a strip of the block that begins with sequence `first`. Lanes are padded with steps that gain nothing."""
    for cell in range(cells):
        sequence = min(first + cell % LANES, len(columns.offsets) - 2)
        wanted = columns.offsets[sequence] + (start + cell) // LANES
        step = min(wanted, columns.offsets[sequence + 1] - 1)
        strip.pages[cell], strip.identities[cell] = columns.pages[step], columns.identities[step]
        strip.scales[cell], strip.seconds[cell] = columns.scales[step] if step == wanted else 0, columns.seconds[step]


@kernel
def _lay_out(gains: np.ndarray, pages: np.ndarray, cells: int, profiles: np.ndarray) -> None:
    """Write each row page's profile, its gains against a strip's pages, in the order that reads `gains` in runs."""
    for low in range(0, gains.shape[1], PAGES_AT_ONCE):
        for cell in range(0, cells, LANES):
            for page in range(low, min(low + PAGES_AT_ONCE, gains.shape[1])):
                for lane in range(LANES):
                    # Unsigned indices spare Numba's check for negative ones.
                    gain = gains[pages[np.uint64(cell + lane)], np.uint64(page)]
                    profiles[np.uint64(page * cells + cell + lane)] = gain
