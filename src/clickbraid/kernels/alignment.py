"""Global alignment of many sequences against many, one pair to a SIMD lane.

With the cost of gaps folded into the gains, a cell is max(up, left, diagonal + gain). A block holds up to LANES
sequences with their steps interleaved, so that a row of all their tables is one flat array in which a cell depends on
the cell LANES before it. The compiler turns a plain loop over that array into vector instructions.
"""

from typing import NamedTuple

import numpy as np

from clickbraid.kernels.jit import kernel

LANES = 64
PROFILE_CELLS = 1 << 20
ONE = np.float32(1)


class Steps(NamedTuple):
    """Sequences end to end. A step has a page (its row or column of the gains), and what modifies that page's gain."""

    pages: np.ndarray
    scales: np.ndarray
    identities: np.ndarray
    seconds: np.ndarray
    offsets: np.ndarray


@kernel
def best_gains(
    rows: Steps, blocks: Steps, gains: np.ndarray, time_floor: np.float32, triangle: bool, best: np.ndarray
) -> None:
    """Set `best[i, j]` to the gain of the best alignment of sequence `i` of `rows` with lane `j` of `blocks`.

    A lane is padded at its end with steps of scale 0. The pages of `rows` are numbered from the most used, because the
    first few have their gains against a whole block laid out once, as a profile; the others do so at each use.
    With `triangle`, blocks wholly above the diagonal are skipped.
    """
    for block in range(len(blocks.offsets) - 1):
        start, end = blocks.offsets[block], blocks.offsets[block + 1]
        pages, scales = blocks.pages[start:end], blocks.scales[start:end]
        identities, seconds = blocks.identities[start:end], blocks.seconds[start:end]
        spare = min(len(gains), PROFILE_CELLS // (end - start))
        profiles = np.empty((spare + 1, end - start), np.float32)
        laid_out = np.zeros(spare + 1, np.bool_)
        table = np.empty((2, LANES + end - start), np.float32)
        for sequence in range(block * LANES if triangle else 0, len(rows.offsets) - 1):
            _clear(table[0])
            _clear(table[1, :LANES])
            above = 0
            for step in range(rows.offsets[sequence], rows.offsets[sequence + 1]):
                slot = min(rows.pages[step], spare)
                if not laid_out[slot]:
                    _lay_out(gains[rows.pages[step]], pages, scales, profiles[slot])
                    laid_out[slot] = slot < spare
                if np.isnan(rows.seconds[step]):
                    _fill(table[above], table[1 - above], profiles[slot], rows.scales[step])
                else:
                    timing = rows.identities[step], rows.seconds[step], identities, seconds, time_floor
                    _fill_timed(table[above], table[1 - above], profiles[slot], rows.scales[step], timing)
                above = 1 - above
            _copy(table[above, end - start :], best[sequence, block * LANES :])


@kernel
def _clear(cells: np.ndarray) -> None:
    for cell in range(len(cells)):
        cells[cell] = 0


@kernel
def _copy(cells: np.ndarray, target: np.ndarray) -> None:
    for cell in range(len(cells)):
        target[cell] = cells[cell]


@kernel
def _lay_out(gains: np.ndarray, pages: np.ndarray, scales: np.ndarray, profile: np.ndarray) -> None:
    for cell in range(len(profile)):
        profile[cell] = gains[pages[cell]] * scales[cell]


@kernel
def _fill(above: np.ndarray, row: np.ndarray, profile: np.ndarray, scale: np.float32) -> None:
    for cell in range(len(profile)):
        row[cell + LANES] = max(max(above[cell] + profile[cell] * scale, above[cell + LANES]), row[cell])


@kernel
def _fill_timed(above, row, profile, scale, timing) -> None:
    identity, time, identities, seconds, time_floor = timing
    for cell in range(len(profile)):
        factor = time_factor(time, seconds[cell], time_floor)
        gain = profile[cell] * scale * (factor if identities[cell] == identity else ONE)
        row[cell + LANES] = max(max(above[cell] + gain, above[cell + LANES]), row[cell])


@kernel
def time_factor(time: np.float32, other: np.float32, floor: np.float32) -> np.float32:
    """From `floor` to 1 as the shorter time nears the longer; 1 if either is unknown or both are 0."""
    shorter, longer = (time, other) if time < other else (other, time)
    ratio = shorter / longer
    return floor + (ONE - floor) * ratio if ratio < ONE else ONE
