"""The estimator that divides sessions into strands."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from clickbraid.estimator import Estimator
from clickbraid.records import Record
from clickbraid.strands.greedy import GreedyModel, learn_greedy
from clickbraid.tables.views import as_views, has, session_runs


class SeparatorModel(Record, frozen=True):
    """All that a separator learned."""

    rule: GreedyModel | None


@dataclass(eq=False, kw_only=True)
class Separator(Estimator[SeparatorModel]):
    """Divide sessions into strands: by logged tab ids, or by Poženel's greedy rule."""

    method: str = "auto"
    m: float = 10.0
    entry_pages: Sequence[str] | None = None
    random_state: int = 0

    def fit(self, views: Any, links: Any = None) -> Self:
        """Learn how people move through the site."""
        views = as_views(views)
        rule = None
        if self.method == "greedy":
            rule = learn_greedy(views["page"], session_runs(views), links, m=self.m, entry_names=self.entry_pages)
        self.model_ = SeparatorModel(rule)
        return self

    def transform(self, views: Any, strands: int | None = None) -> pl.DataFrame:
        """Add `strand` and `strand_confidence`."""
        views = as_views(views)
        sessions, found = session_runs(views), np.zeros(len(views), np.int32)
        if self.model_.rule:
            found[sessions.rows] = self.model_.rule.separate(views["page"], sessions, strands)
        elif has(views, "tab"):
            first_view = pl.col("row").min().over("session", "tab")
            found = views.with_row_index("row").select(first_view.rank("dense").over("session") - 1).to_numpy()[:, 0]
        return views.with_columns(strand=pl.Series(found, dtype=pl.Int32), strand_confidence=pl.lit(None, pl.Float32))
