"""What pages have in common: levels of the URL tree, a group, words, and the company that they keep."""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl
from threadpoolctl import ThreadpoolController

from clickbraid.alignment.sequences import Sequences
from clickbraid.kernels.sparse import Sparse
from clickbraid.pages import url_tokens
from clickbraid.records import Record
from clickbraid.tables.distinct import codes_in, encode

MOST_LEVELS, MOST_WORDS, MOST_TRAITS = 8, 16, 8192
WORD = r"\p{L}{3,}"
DOUBT = 3  # A trait that this many strands have counts for half: so few may share it by chance.
USAGE_DIMENSIONS, USAGE_ROUNDS = 24, 4
IDFP=.5
CA=0.
FLOOR=1.


class Traits(Record, frozen=True):
    """The commonest traits, how many of `strands` have each, and a vector that is alike for those found together."""

    names: pl.Series
    counts: np.ndarray
    usage: np.ndarray
    strands: int

    def describe(self, pages: pl.DataFrame) -> tuple[Sparse, np.ndarray]:
        """Two unit vectors for each page: its traits, in order of page, and how it is used (zero if unknown)."""
        rows, (columns, names) = _traits_of(pages)
        known = codes_in(names, self.names)
        weights = _weights(np.append(self.counts, 1)[known], self.strands)
        traits = _unit_rows(Sparse(rows, columns.astype(np.int64), weights[columns]))
        usage = np.vstack([self.usage, np.zeros(self.usage.shape[1], np.float32)])
        usage = traits.times(usage[known], len(pages))
        return traits, usage / np.maximum(np.linalg.norm(usage, axis=1, keepdims=True), 1e-12)


def learn_traits(sequences: Sequences) -> Traits:
    """Count the traits of sequences' pages, and find which go together."""
    rows, (columns, names) = _traits_of(sequences.pages)
    steps = pl.DataFrame({"strand": sequences.owners, "page": sequences.codes.astype(np.int64)})
    seen = steps.join(pl.DataFrame({"page": rows, "trait": columns}), on="page").select("strand", "trait").unique()
    counted = pl.DataFrame({"name": names, "count": np.bincount(seen["trait"], minlength=len(names))})
    kept = counted.filter(pl.col("count") > 1).sort("count", "name", descending=True).head(MOST_TRAITS)
    seen = seen.with_columns(trait=codes_in(names, kept["name"])[seen["trait"]]).filter(pl.col("trait") >= 0)
    strand, trait = (column.to_numpy().astype(np.int64) for column in seen.sort("strand", "trait"))
    counts = kept["count"].to_numpy()
    matrix = _unit_rows(Sparse(strand, trait, _weights(counts, len(sequences))[trait]))
    sc=((counts+10.)**-CA).astype(np.float32)
    matrix=matrix._replace(values=matrix.values*sc[trait])
    with _blas().limit(limits=1):
        u=_usage(matrix, len(sequences), len(kept))*sc[:,None]
    return Traits(kept["name"], counts, u, len(sequences))


@cache
def _blas():
    return ThreadpoolController()


def _traits_of(pages: pl.DataFrame):
    tokens = pl.col("tokens")
    levels = [pl.when(tokens.list.len() >= depth).then("/" + tokens.list.head(depth).list.join("/")) for depth in range(1, MOST_LEVELS + 1)]
    table = pages.with_columns(tokens=url_tokens(pages["page"]), row=np.arange(len(pages)))
    words = pl.col("page").str.to_lowercase().str.extract_all(WORD).list.head(MOST_WORDS)
    group = pl.when(pl.col("group") != pl.col("page")).then("=" + pl.col("group"))
    traits = table.select("row", trait=pl.concat_list(*levels, group, words)).explode("trait").drop_nulls()
    traits = traits.unique(maintain_order=True)
    return traits["row"].to_numpy(writable=True), encode(traits["trait"])


def _weights(counts: np.ndarray, strands: int) -> np.ndarray:
    return np.asarray(np.log((strands + 1) / counts) ** IDFP * counts / (counts + DOUBT), np.float32)


def _unit_rows(matrix: Sparse) -> Sparse:
    lengths = np.sqrt(np.bincount(matrix.rows, matrix.values**2)).astype(np.float32)
    return matrix._replace(values=matrix.values / lengths[matrix.rows])


def _usage(matrix: Sparse, strands: int, traits: int) -> np.ndarray:
    basis = np.random.default_rng(0).standard_normal((traits, USAGE_DIMENSIONS))
    for _ in range(USAGE_ROUNDS):
        basis = np.linalg.qr(matrix.transposed().times(matrix.times(basis, strands), traits))[0]
    projected = matrix.times(basis, strands).astype(np.float64)
    strengths, directions = np.linalg.eigh(projected.T @ projected)
    return np.asarray(basis @ directions * np.sqrt(np.maximum(strengths - FLOOR*strengths[:1],0)), np.float32)[:,:-1]
