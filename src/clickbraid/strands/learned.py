"""The default method: referrers where a session has them, and a score learned from the site's own sessions."""

from typing import NamedTuple

import numpy as np
import polars as pl

from clickbraid.errors import warn
from clickbraid.kernels import braid
from clickbraid.kernels.braid import Clicks, Search
from clickbraid.pages import Groups
from clickbraid.records import Record
from clickbraid.strands.calibration import Calibration
from clickbraid.strands.clicks import as_clicks, name_hashes, runs_of, select, trace_referrers
from clickbraid.strands.mixtures import pick
from clickbraid.strands.search import NO_ENTRIES, NO_LINKS, deal, entries_of, new_table, weigh
from clickbraid.strands.training import LONGEST_PART, SHORTEST_SESSION, Effort, Trainer
from clickbraid.tables.views import Runs, has

MOST_COUNTED_VIEWS, MOST_LINKS, FEWEST_SESSIONS = 500_000, 1_000_000, 100
FOLLOWED_SHARE = 0.2  # Referrers are trusted on a site where this share of clicks name the page before.
ALONE = Effort(rounds=2, examples=16_000, examples_per_session=10, judged_views=100_000, shortest_part=3)
BESIDE_REFERRERS = Effort(rounds=1, examples=2_000, examples_per_session=2, judged_views=4_000, shortest_part=2)

MOST_FOUND = 4
SHORTEST_SPLIT = 4
WIDTH, WIDTH_WITH_REFERRERS, LONG_SESSION, WIDTH_WHEN_LONG = 32, 4, 1_000, 2
NEEDED_WITH_REFERRERS = 1.0


class Split(NamedTuple):
    """Each view's strand, and each session's probability of being interleaved."""

    strands: np.ndarray
    confidence: np.ndarray


class LearnedModel(Record, frozen=True, tag="learned"):
    """Counts under hashes of pages, the network that reads them, and the evidence that it takes to split."""

    counts: np.ndarray
    weights: np.ndarray
    calibration: Calibration
    trusts_referrers: bool

    def separate(self, views: pl.DataFrame, sessions: Runs, groups: Groups | None, strands: int | None) -> Split:
        """Separate each session by itself. The strands are those of `sessions.rows`."""
        sources, routes = trace_referrers(views, sessions)
        follows = _any_view(sessions, sources != 0) | (self.trusts_referrers and "referrer" in views.columns)
        doubtful = np.where(follows, _needs_two_tabs(sessions, routes), np.isfinite(self.calibration.threshold))
        doubtful = sessions.lengths > 1 if strands else doubtful & (sessions.lengths >= SHORTEST_SPLIT)
        split = Split(np.zeros(len(routes), np.int32), np.zeros(len(doubtful)))
        if strands == 1 or not doubtful.any():
            return split
        table, places = new_table(self.counts), Runs(np.arange(len(routes)), sessions.offsets)
        batches = 2 * follows + (sessions.lengths > LONG_SESSION)
        for batch in np.unique(batches[doubtful]):
            chosen = np.flatnonzero(doubtful & (batches == batch))
            runs, has_referrers = pick(places, chosen), bool(follows[chosen[0]])
            clicks = as_clicks(views, Runs(sessions.rows[runs.rows], runs.offsets), groups, sources[runs.rows])
            width = WIDTH_WHEN_LONG if batch % 2 else WIDTH_WITH_REFERRERS if has_referrers else WIDTH
            search = Search(strands or MOST_FOUND, width, has_referrers)
            work = self._deal_into if strands else self._follow if has_referrers else self._detect
            split.strands[runs.rows], split.confidence[chosen] = work(table, clicks, search)
        return split

    def _deal_into(self, table: np.ndarray, clicks: Clicks, search: Search) -> Split:
        """As many strands as the search allows, or as there are views."""
        dealt, lengths = deal(table, self.weights, clicks, search), np.diff(clicks.offsets)
        strands = dealt.best(np.minimum(lengths, search.most), lengths)
        return Split(strands, self.calibration.confidence(dealt.evidence))

    def _follow(self, table: np.ndarray, clicks: Clicks, search: Search) -> Split:
        """As many strands as referrers call for."""
        dealt = deal(table, self.weights, clicks, search)
        counts = 1 + np.argmax(dealt.totals - NEEDED_WITH_REFERRERS * np.arange(search.most), axis=1)
        evidence = np.logaddexp.reduce(dealt.totals[:, 1:], axis=1) - dealt.totals[:, 0]
        return Split(dealt.best(counts, np.diff(clicks.offsets)), np.exp(-np.logaddexp(0, -evidence)))

    def _detect(self, table: np.ndarray, clicks: Clicks, search: Search) -> Split:
        """One strand, unless the evidence is more than ordinary sessions give. Each further strand needs as much."""
        sessions, evidence = runs_of(clicks), weigh(table, self.weights, clicks)
        needed = self.calibration.needed(sessions.lengths)
        found = np.flatnonzero(evidence > needed)
        runs = pick(sessions, found)
        dealt = deal(table, self.weights, select(clicks, runs), search)
        counts = 2 + np.argmax(dealt.totals[:, 1:] - np.outer(needed[found], np.arange(search.most - 1)), axis=1)
        strands = np.zeros(len(sessions.rows), np.int32)
        strands[runs.rows] = dealt.best(counts, runs.lengths)
        return Split(strands, self.calibration.confidence(evidence))


def referrers_only() -> LearnedModel:
    """A model that has learned nothing, so that referrers alone decide."""
    weights = np.zeros((3, braid.FEATURES + 1, braid.HIDDEN), np.float32)
    return LearnedModel(NO_ENTRIES, weights, Calibration(), trusts_referrers=True)


def learn_model(
    views: pl.DataFrame,
    sessions: Runs,
    groups: Groups | None,
    links: pl.DataFrame | None,
    *,
    false_splits: float,
    seed: int,
) -> LearnedModel:
    """Learn from the sessions that referrers show no second tab in."""
    rng = np.random.default_rng(seed)
    _, routes = trace_referrers(views, sessions)
    trusts_referrers = bool((routes == braid.FOLLOWED).sum() > FOLLOWED_SHARE * (len(routes) - len(sessions.lengths)))
    usable = rng.permutation(np.flatnonzero(~_needs_two_tabs(sessions, routes)))
    usable = usable[sessions.lengths[usable] <= MOST_COUNTED_VIEWS // FEWEST_SESSIONS]
    runs = pick(sessions, usable[sessions.lengths[usable].cumsum() <= MOST_COUNTED_VIEWS])
    mixable = int(((runs.lengths >= SHORTEST_SESSION) & (runs.lengths <= LONGEST_PART)).sum())
    if mixable < FEWEST_SESSIONS:
        if not trusts_referrers:
            warn(
                f"Too little data to learn what interleaved sessions look like: it takes {FEWEST_SESSIONS} sessions of "
                f"{SHORTEST_SESSION} to {LONGEST_PART} views, and there are {mixable}. "
                "Sessions are split only where a tab id or referrers show it."
            )
        return referrers_only()
    trainer = Trainer(as_clicks(views, runs, groups), _hash_links(links), rng)
    calibration = trainer.self_train(BESIDE_REFERRERS if trusts_referrers else ALONE, false_splits)
    return LearnedModel(entries_of(trainer.table), trainer.weights, calibration, trusts_referrers)


def _hash_links(links: pl.DataFrame | None) -> np.ndarray:
    if links is None:
        return NO_LINKS
    edges = links.select("source", "target").drop_nulls().unique().sort("source", "target").head(MOST_LINKS)
    return np.column_stack([name_hashes(end) for end in edges])


def _needs_two_tabs(sessions: Runs, routes: np.ndarray) -> np.ndarray:
    """Whether a session has a click that one tab can hardly have made."""
    return _any_view(sessions, routes >= braid.BACK_PAST_ARRIVAL)


def _any_view(sessions: Runs, marked: np.ndarray) -> np.ndarray:
    return np.asarray(np.logical_or.reduceat(marked, sessions.offsets[:-1]))
