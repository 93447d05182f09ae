"""The similarity of every sequence to every other."""

from collections import deque
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from clickbraid.alignment.measure import Measure, Scoring
from clickbraid.alignment.sequences import Sequences
from clickbraid.alignment.tiles import Tile, cut_tiles
from clickbraid.kernels.alignment import LANES, best_gains
from clickbraid.threads import in_threads

MAX_STEPS = 5_000
SPREAD_CELLS = 1 << 18


class Side(NamedTuple):
    """Distinct sequences from the shortest, which one each original is, and the first original of each."""

    sequences: Sequences
    inverse: np.ndarray
    firsts: np.ndarray


def compare(measure: Measure, sequences: Sequences, other: Sequences | None = None) -> np.ndarray:
    """A float32 matrix with a row for each of `sequences`, and a column for each of `other` or of the same.

    It is fastest when `other` is the larger, as that fills the lanes. Only a sequence's first MAX_STEPS steps count.
    """
    matrix = np.empty((len(sequences), len(sequences if other is None else other)), np.float32)
    if not matrix.size:
        return matrix
    rows = _side(sequences)
    columns = rows if other is None else _side(other)
    if other is None:
        scoring = measure.scoring(rows.sequences.pages)
        tiles = cut_tiles(rows.sequences, scoring.identities)
        pairs = [(longer, shorter) for at, longer in enumerate(tiles) for shorter in tiles[: at + 1]]
    else:
        first, second = share_pages(rows.sequences, columns.sequences)
        scoring = measure.scoring(first.pages)
        column_tiles = cut_tiles(second, scoring.identities)
        pairs = [(tile, column) for tile in cut_tiles(first, scoring.identities) for column in column_tiles]

    # Until they are spread, the distinct columns lie at the left of each distinct sequence's first row.
    def fill(pair: tuple[Tile, Tile]) -> None:
        tile, column = pair
        values = measure.normalise(_best_gains(tile, column, scoring), tile.sizes[:, None], column.sizes)
        if tile is column:
            np.fill_diagonal(values, 1)  # Exactly, which scikit-learn and SciPy check.
        elif other is None:
            matrix[rows.firsts[column.span], tile.span] = values.T
        matrix[rows.firsts[tile.span], column.span] = values

    deque(in_threads(fill, reversed(pairs)), maxlen=0)
    _spread(matrix, rows, columns)
    return matrix


def share_pages(first: Sequences, second: Sequences) -> tuple[Sequences, Sequences]:
    """The same sequences, coded into one table of pages."""
    pages = pl.concat([first.pages, second.pages]).unique(maintain_order=True)
    numbered = pages.with_columns(_code=np.arange(len(pages), dtype=np.int32))

    def recode(sequences: Sequences) -> Sequences:
        found = sequences.pages.join(numbered, on=pages.columns, how="left", nulls_equal=True, maintain_order="left")
        return replace(sequences, pages=pages, codes=found["_code"].to_numpy()[sequences.codes])

    return recode(first), recode(second)


def _side(sequences: Sequences) -> Side:
    if sequences.lengths.max() > MAX_STEPS:
        sequences = sequences.keep(sequences.places < MAX_STEPS)
    distinct = sequences.distinct()
    order = np.argsort(distinct.sequences.lengths, kind="stable")
    return Side(distinct.sequences.take(order), np.argsort(order)[distinct.inverse], distinct.firsts[order])


def _best_gains(tile: Tile, column: Tile, scoring: Scoring) -> np.ndarray:
    best = np.empty((len(tile.sizes), (len(column.blocks.offsets) - 1) * LANES), np.float32)
    gains = scoring.gains(tile.pages, column.pages)
    best_gains(tile.rows, column.blocks, gains, np.float32(scoring.time_floor), tile is column, best)
    best = best[:, : len(column.sizes)]
    return np.where(np.tri(len(best), dtype=bool), best, best.T) if tile is column else best


def _spread(matrix: np.ndarray, rows: Side, columns: Side) -> None:
    """Put the columns in the caller's order and copy the rows of duplicates, in place."""
    batch = max(SPREAD_CELLS // matrix.shape[1], 1)

    def order_columns(start: int) -> None:
        own = rows.firsts[start : start + batch]
        matrix[own] = matrix[own, : len(columns.firsts)].take(columns.inverse, axis=1, mode="clip")

    def copy_rows(start: int) -> None:
        own = copies[start : start + batch]
        matrix[own] = matrix[originals[own]]

    originals = rows.firsts[rows.inverse]
    copies = np.flatnonzero(originals != np.arange(len(matrix)))
    deque(in_threads(order_columns, range(0, len(rows.firsts), batch)), maxlen=0)
    deque(in_threads(copy_rows, range(0, len(copies), batch)), maxlen=0)
