"""The default measure: the share of two strands that can be aligned, by what their pages have in common."""

import numpy as np
import polars as pl
from msgspec.structs import replace

from clickbraid.alignment.measure import Scoring
from clickbraid.alignment.sequences import Sequences, sequences_of
from clickbraid.alignment.traits import Traits, learn_traits
from clickbraid.kernels.sparse import Sparse
from clickbraid.pages import Groups, learn_groups
from clickbraid.records import Record
from clickbraid.tables.distinct import codes_in, encode
from clickbraid.tables.views import Runs, has, strand_runs

TIME_FLOOR = 0.9
MOST_STEPS, MOST_ITEMS_IN_A_ROW = 40, 3
MOST_NAMES=8192
USE=.5
COMMON=.05
RAMP=1.
GW=.5
GRP=0.
GRID=1024


class Reach(Record, frozen=True):
    names: pl.Series
    shares: np.ndarray

    def of(self, names: pl.Series) -> np.ndarray:
        return np.append(self.shares, 0)[codes_in(names, self.names)]


class DefaultMeasure(Record, frozen=True, tag="default"):
    groups: Groups | None
    traits: Traits
    page_reach: Reach
    group_reach: Reach

    def encode(self, views: pl.DataFrame, runs: Runs) -> Sequences:
        sequences = _steps(views, runs, self.groups)
        page, group = self.page_reach.of(sequences.pages["page"]), self.group_reach.of(sequences.pages["group"])
        is_item = (page < np.maximum(group*.15, 5/self.traits.strands)) & (group < .9)
        kind = np.where(is_item, encode(sequences.pages["group"]).codes, -1 - np.arange(len(page)))
        starts = np.flatnonzero(_changes(sequences, kind))
        sequences = sequences.keep(_evenly(np.diff(starts, append=len(sequences.codes)), MOST_ITEMS_IN_A_ROW))
        sequences = sequences.keep(_evenly(sequences.lengths, MOST_STEPS))
        visits = encode(pl.Series(sequences.owners << 32 | sequences.codes)).codes
        progress = (sequences.places + 0.5) / sequences.lengths[sequences.owners]
        weights = ((1.02 - page) * (1 - GW * group))[sequences.codes] / np.bincount(visits)[visits] * (1+RAMP*progress)
        return replace(sequences, weights=weights.astype(np.float32))

    def scoring(self, pages: pl.DataFrame) -> Scoring:
        traits, usage = self.traits.describe(pages)
        by_use = USE / (1 + self.page_reach.of(pages["page"]) / COMMON) * usage.any(axis=1)
        usage = _on_grid(usage * np.sqrt(by_use)[:, None])
        values = _on_grid(traits.values * np.sqrt(1 - by_use)[traits.rows])
        offsets = np.searchsorted(traits.rows, np.arange(len(pages) + 1))
        identities = encode(pages["page"]).codes
        gc=encode(pages["group"]).codes

        def of(chosen: np.ndarray) -> Sparse:
            lengths = offsets[chosen + 1] - offsets[chosen]
            entries = np.arange(lengths.sum()) + np.repeat(offsets[chosen + 1] - np.cumsum(lengths), lengths)
            return Sparse(np.repeat(np.arange(len(chosen)), lengths), traits.columns[entries], values[entries])

        def gains(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
            table = np.maximum(usage[rows] @ usage[columns].T, 0)
            of(rows).add_row_products(of(columns), table)
            if GRP: table+=GRP*(1-table)*(gc[rows,None]==gc[columns])
            np.minimum(table, TIME_FLOOR, out=table)
            table[identities[rows, None] == identities[columns]] = 1
            return table

        return Scoring(gains, identities, TIME_FLOOR)

    def normalise(self, gain: np.ndarray, size: np.ndarray, other_size: np.ndarray) -> np.ndarray:
        return np.minimum(gain / np.sqrt(size * other_size), 1)


def learn_measure(views: pl.DataFrame) -> DefaultMeasure:
    groups = None if has(views, "group") else learn_groups(views["page"])
    sequences = _steps(views, strand_runs(views), groups)
    return DefaultMeasure(groups, learn_traits(sequences), _reach(sequences, "page"), _reach(sequences, "group"))


def _steps(views: pl.DataFrame, runs: Runs, groups: Groups | None) -> Sequences:
    sequences = sequences_of(views, runs)
    page = sequences.pages["page"]
    group = groups.of(page) if groups else sequences.pages.get_column("group", default=page).fill_null(page)
    changes = _changes(sequences, np.arange(len(page)))
    seconds = np.add.reduceat(sequences.seconds, np.flatnonzero(changes))
    seconds = 4 ** np.round(np.log2(np.clip(seconds, 4, 256)) / 2)
    return replace(sequences.keep(changes), pages=pl.DataFrame({"page": page, "group": group}), seconds=seconds)


def _changes(sequences: Sequences, kind_of_page: np.ndarray) -> np.ndarray:
    changes = np.diff(kind_of_page[sequences.codes], prepend=0) != 0
    changes[sequences.offsets[:-1]] = True
    return changes


def _evenly(lengths: np.ndarray, most: int) -> np.ndarray:
    kept = np.repeat(lengths <= most, lengths)
    long = np.flatnonzero(lengths > most)
    starts = np.cumsum(lengths) - lengths
    kept[starts[long, None] + np.arange(most) * (lengths[long, None] - 1) // (most - 1)] = True
    return kept


def _reach(sequences: Sequences, column: str) -> Reach:
    codes, names = encode(sequences.pages[column])
    seen = pl.Series(sequences.owners << 32 | codes[sequences.codes]).unique().to_numpy() & 0xFFFFFFFF
    table = pl.DataFrame({"name": names, "share": np.bincount(seen, minlength=len(names)) / len(sequences)})
    table = table.sort("share", "name", descending=True).head(MOST_NAMES)
    return Reach(table["name"], table["share"].to_numpy())


def _on_grid(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.round(values * GRID) / GRID, np.float32)
