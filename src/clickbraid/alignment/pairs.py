"""The similarity of every sequence to every other."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from clickbraid.alignment.measure import Measure, Scoring
from clickbraid.alignment.sequences import Sequences
from clickbraid.alignment.tiles import COLUMN_TILE, ROW_TILE, Tile, cut_tiles
from clickbraid.errors import warn
from clickbraid.kernels.alignment import Gains, best_gains
from clickbraid.kernels.lanes import LANES
from clickbraid.kernels.matrix import spread_columns, write_turned
from clickbraid.threads import in_threads

MAX_STEPS = 5_000
STEPS_PER_PROFILE = 8  # Laying out a page's profile takes about as long as aligning this many steps.
PIECE_COLUMNS = 4 * LANES
SPREAD_CELLS = 1 << 18


class Side(NamedTuple):
    """Distinct sequences from the longest, which one each original is, and the first original of each."""

    sequences: Sequences
    inverse: np.ndarray
    firsts: np.ndarray


def compare(measure: Measure, sequences: Sequences, other: Sequences | None = None) -> np.ndarray:
    """A float32 matrix with a row for each of `sequences`, and a column for each of `other` or of the same.

    A pair's value depends on no other sequence. Only a sequence's first MAX_STEPS steps count.
    """
    return matrix_of(measure.normalise, measure, sequences, other)


def matrix_of(
    normalise: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray],
    measure: Measure,
    sequences: Sequences,
    other: Sequences | None = None,
) -> np.ndarray:
    """`compare`, with another way to turn each pair's best gain into its value."""
    square = other is None
    matrix = np.empty((len(sequences), len(sequences if other is None else other)), np.float32)
    if not matrix.size:
        return matrix
    rows = _side(sequences)
    columns = rows if other is None else _side(other)
    first, second = (rows.sequences, rows.sequences) if square else _share_pages(rows.sequences, columns.sequences)
    scoring = measure.scoring(first.pages)
    turned = not square and _cost(second, first, scoring) < _cost(first, second, scoring)

    # Until they are spread, the distinct columns lie at the left of each distinct sequence's first row.
    def fill(pair: tuple[Tile, Tile]) -> None:
        for tall, narrow, best in _align_tiles(*pair, scoring, square):
            values = normalise(best, tall.sizes[:, None], narrow.sizes)
            if not turned:
                matrix[rows.firsts[tall.span], narrow.span] = values
            if turned or square:
                write_turned(np.ascontiguousarray(values), matrix, rows.firsts[narrow.span], tall.start)

    pairs = _tile_pairs(*((second, first) if turned else (first, second)), scoring, square)
    deque(in_threads(fill, pairs), maxlen=0)
    if square:
        matrix[rows.firsts, np.arange(len(first))] = 1  # Exactly, which scikit-learn and SciPy check.
    _spread(matrix, rows, columns)
    return matrix


def shortened(sequences: Sequences) -> Sequences:
    """The steps that are compared."""
    return sequences.keep(sequences.places < MAX_STEPS) if sequences.lengths.max() > MAX_STEPS else sequences


def warn_if_shortened(sides: Iterable[Sequences]) -> None:
    if count := sum(int((side.lengths > MAX_STEPS).sum()) for side in sides):
        warn(f"Only the first {MAX_STEPS:,} views of a session are compared. Sessions with more: {count:,}.")


def _side(sequences: Sequences) -> Side:
    distinct = shortened(sequences).distinct()
    order = np.argsort(-distinct.sequences.lengths, kind="stable")
    return Side(distinct.sequences.take(order), np.argsort(order)[distinct.inverse], distinct.firsts[order])


def _share_pages(first: Sequences, second: Sequences) -> tuple[Sequences, Sequences]:
    """The same sequences, coded into one table of pages."""
    pages = pl.concat([first.pages, second.pages]).unique(maintain_order=True)
    numbered = pages.with_columns(_code=np.arange(len(pages), dtype=np.int32))

    def recode(sequences: Sequences) -> Sequences:
        found = sequences.pages.join(numbered, on=pages.columns, how="left", nulls_equal=True, maintain_order="left")
        return replace(sequences, pages=pages, codes=found["_code"].to_numpy()[sequences.codes])

    return recode(first), recode(second)


def _cost(rows: Sequences, columns: Sequences, scoring: Scoring) -> int:
    """The kernel's work with `columns` in its lanes, where each block is as long as its longest sequence."""
    profiles = np.count_nonzero(np.bincount(scoring.standing_for(rows.codes)))
    return int(columns.lengths[::LANES].sum()) * (len(rows.codes) + STEPS_PER_PROFILE * int(profiles))


def _tile_pairs(rows: Sequences, columns: Sequences, scoring: Scoring, square: bool) -> Iterator[tuple[Tile, Tile]]:
    """Of a square, only the rows that reach above the diagonal: the longer sequences."""
    tall_tiles = list(cut_tiles(rows, scoring, ROW_TILE))
    for wide in cut_tiles(columns, scoring, COLUMN_TILE):
        stop = wide.span.stop if square else len(rows)
        yield from ((tall.until(stop), wide) for tall in tall_tiles if tall.start < stop)


def _align_tiles(tall: Tile, wide: Tile, scoring: Scoring, square: bool) -> Iterator[tuple[Tile, Tile, np.ndarray]]:
    """The best gains between parts of two tiles, in pieces that stay in cache until they are written."""
    gains = Gains(
        table=scoring.gains(wide.pages, tall.pages),
        least=np.float32(scoring.same_gain * scoring.time_floor),
        most=np.float32(scoring.same_gain),
        scaled=any((tile.steps.scales != 1).any() for tile in (tall, wide)),
        timed=not any(np.isnan(tile.steps.seconds).all() for tile in (tall, wide)),
    )
    for start in range(wide.start, wide.span.stop, PIECE_COLUMNS):
        narrow = wide.part(start, start + PIECE_COLUMNS)
        if square and narrow.span.stop <= tall.start:
            continue
        rows = tall.part(tall.start, narrow.span.stop) if square else tall
        best = np.empty((len(rows.sizes), PIECE_COLUMNS), np.float32)
        best_gains(rows.steps, narrow.steps, gains, best)
        yield rows, narrow, best[:, : len(narrow.sizes)]


def _spread(matrix: np.ndarray, rows: Side, columns: Side) -> None:
    """Put the columns in the caller's order and copy the rows of duplicates, in place."""
    batch = max(SPREAD_CELLS // matrix.shape[1], 1)
    originals = rows.firsts[rows.inverse]
    copies = np.flatnonzero(originals != np.arange(len(matrix)))

    def order_columns(start: int) -> None:
        spread_columns(matrix, rows.firsts[start : start + batch], columns.inverse)

    def copy_rows(start: int) -> None:
        own = copies[start : start + batch]
        matrix[own] = matrix[originals[own]]

    deque(in_threads(order_columns, range(0, len(rows.firsts), batch)), maxlen=0)
    deque(in_threads(copy_rows, range(0, len(copies), batch)), maxlen=0)
