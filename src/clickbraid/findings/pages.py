"""Pages that are slow, or that visits circle on, back out of, or land on and leave, more than such pages usually."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from clickbraid.findings.sentences import percent
from clickbraid.questions import troubles
from clickbraid.questions.index import Batch
from clickbraid.questions.selection import Selection
from clickbraid.questions.troubles import SLOW_SECONDS, Find, meetings, sessions_at
from clickbraid.summary.change.comparison import fit_to_show, is_template
from clickbraid.summary.change.rates import FAMILY_LEVEL, Tally, capped, compare_rates, odds_ratio
from clickbraid.summary.records.findings import Finding
from clickbraid.urls import Public

LEAST_TRIALS, LEAST_PEERS, MOST_TRIED = 20, 2, 4
LEAST_AT_STAKE, LEAST_SHARE_AT_STAKE = 10, 0.005
# A page's odds of the trouble are this many times those of its peers together, and of three quarters of them singly.
LEAST_ODDS_RATIO, LEAST_ODDS_RATIO_TO_MOST = 3, 2
# Nothing can be clicked in a file, and it takes as long as it is large.
FILE = r"(?i)^[^?]*[^/]/[^/?]*\.(?:[a-z][a-z0-9]{1,3}|7z)(?:\?|$)|^/[^/?]*\.[a-z][a-z0-9]{1,3}(?:\?|$)"
DOCUMENT = r"(?i)\.(?:[sx]?html?|php\d?|aspx?|jspx?|cfm|cgi|pl|do)(?:\?|$)"


class Trouble(NamedTuple):
    """Of the visits that met a page in one way (`trials`), those that had the trouble there (`hits`).

    With `among_its_like`, the page's peers are those of its template or folder, and otherwise all other pages.
    """

    type: str
    condition: str
    trials: Find
    hits: Find
    least_rate: float
    among_its_like: bool
    text: str


SLOW = Trouble(
    "slow page",
    "waited_for",
    troubles.seen,
    troubles.waited,
    0.25,
    False,
    f"The page {{page}} is slow: {{hits}} visits that saw it ({{rate}}) waited {SLOW_SECONDS} s or more",
)
# The visits of one of these are often those of the next, which is then not told.
OTHERS = (
    Trouble(
        "circles",
        "circled_at",
        troubles.seen,
        troubles.circled,
        0.1,
        False,
        "Visits go in circles at {page}: {hits} that saw it ({rate}) made the same round from it twice running",
    ),
    Trouble(
        "backing out",
        "back_from",
        troubles.opened,
        troubles.backed_out,
        0.3,
        True,
        "Visits back out of {page}: {hits} that opened it ({rate}) went straight back",
    ),
    Trouble(
        "bounce",
        "bounced_at",
        troubles.landed,
        troubles.bounced,
        0.4,
        True,
        "The page {page} leads nowhere: {hits} visits that landed there ({rate}) saw no other page",
    ),
)


def count_pages(selection: Selection, find: Find) -> np.ndarray:
    """For each page's code, how many of the selected sessions met it."""
    index, is_whole = selection.index, selection.chosen.all()

    def count(batch: Batch) -> np.ndarray:
        pairs = meetings(index, find, batch)
        pages = pairs.page if is_whole else pairs.page.compress(selection.chosen.take(pairs.session))
        return np.bincount(pages, minlength=len(index.pages))

    return np.sum(list(index.each(count)), axis=0)  # type: ignore[no-any-return]


def page_findings(selection: Selection, ends: np.ndarray, public: Public) -> Iterator[Finding]:
    """`ends` marks the pages at which a visit is meant to end, such as goals."""
    index, page, group = selection.index, pl.col("page"), pl.col("group")
    in_template = (group != page) & is_template(group)
    pages = index.pages.with_columns(
        is_file=page.str.contains(FILE) & ~page.str.contains(DOCUMENT),
        template=pl.when(in_template).then(group),
        like=pl.when(in_template).then(group).otherwise(page.str.extract(r"^(.*/)[^/]+/?$").fill_null("/")),
        is_end=ends,
    )
    checks = [(trouble, "page") for trouble in OTHERS]
    if "response_seconds" in index.views.collect_schema():
        checks = [(SLOW, "template"), (SLOW, "page"), *checks]
    counts = {
        find: count_pages(selection, find) for find in {find for one, _ in checks for find in (one.trials, one.hits)}
    }
    told = {is_slow: np.zeros_like(selection.chosen) for is_slow in (False, True)}
    for trouble, unit in checks:
        counted = ~pl.col("is_file") & (~pl.col("is_end") | (trouble is SLOW))
        table = pages.with_columns(
            name=pl.coalesce(unit, page),
            like=pl.when(counted).then("like" if trouble.among_its_like else pl.lit("")),
            trials=counts[trouble.trials],
            hits=counts[trouble.hits],
        )
        for finding, sessions in _outliers(selection, trouble, table, FAMILY_LEVEL / len(checks), public):
            if (unit == "page" or finding.names[0] in table[unit]) and told[trouble is SLOW][sessions].mean() < 1 / 2:
                told[trouble is SLOW][sessions] = True
                yield finding


def _outliers(
    selection: Selection, trouble: Trouble, pages: pl.DataFrame, level: float, public: Public
) -> Iterator[tuple[Finding, np.ndarray]]:
    """Findings with their sessions. `pages` has each code's `trials`, `hits` and `name`, and what it is `like`."""
    trials, hits, name = pl.col("trials"), pl.col("hits"), pl.col("name")
    units = pages.drop_nulls("like").filter(trials > 0).group_by("name", "like").agg(trials.sum(), hits.sum())
    units = units.with_columns(
        rate=hits / trials, usual=(hits.sum().over("like") - hits) / (trials.sum().over("like") - trials)
    )
    large = units.filter(trials >= LEAST_TRIALS)
    at_stake = hits - trials * pl.col("usual")
    least = max(LEAST_AT_STAKE, LEAST_SHARE_AT_STAKE * np.count_nonzero(selection.chosen))
    likely = large.filter(pl.col("usual").is_not_nan(), at_stake >= least, pl.col("rate") >= trouble.least_rate)
    likely = likely.filter(odds_ratio(pl.col("usual"), pl.col("rate")) >= LEAST_ODDS_RATIO, public.covers(name))  # type: ignore[arg-type]
    likely = likely.filter(fit_to_show(likely["name"])).sort(-at_stake, name).head(MOST_TRIED)
    for row in likely.iter_rows(named=True):
        is_peer = (pl.col("like") == row["like"]) & (name != row["name"])
        peers = units.filter(is_peer)
        most = peers.filter(2 * trials >= LEAST_TRIALS)["rate"].quantile(3 / 4, "linear") or 0
        if len(peers) < LEAST_PEERS or odds_ratio(most, row["rate"]) < LEAST_ODDS_RATIO_TO_MOST:
            continue
        own, others = (
            pages.select(marked.fill_null(False)).to_series().to_numpy() for marked in (name == row["name"], is_peer)
        )
        met, troubled = (np.unique(_sessions(selection, find, own)) for find in (trouble.trials, trouble.hits))
        tally = capped(selection.index.visitors[met]).tally(np.isin(met, troubled))
        change = compare_rates(_pooled(selection, trouble, others), tally, level / len(large))
        if not (change.significant and odds_ratio(change.before, change.after) >= LEAST_ODDS_RATIO_TO_MOST):
            continue
        text = trouble.text.format(
            page=row["name"], hits=f"{len(troubled):,} of the {len(met):,}", rate=percent(len(troubled) / len(met))
        )
        like = "other pages" + (
            f" in {row['like']}"
            if len(row["like"]) > 1 and _is_public(row["like"], public)
            else " beside it" * bool(row["like"])
        )
        finding = Finding(
            trouble.type,
            f"{text}, against {percent(row['usual'])} on {like}.",
            {trouble.condition: row["name"]},
            len(troubled),
            round(len(troubled) - len(met) * row["usual"]),
            names=(row["name"], *[row["like"]] * like.endswith(f"in {row['like']}")),
        )
        yield finding, troubled


def _is_public(folder: str, public: Public) -> bool:
    return bool(pl.select(public.covers(pl.lit(folder)) | public.covers(pl.lit(folder.rstrip("/")))).item())


def _sessions(selection: Selection, find: Find, at: np.ndarray) -> np.ndarray:
    sessions = np.concatenate(list(sessions_at(selection.index, find, at)))
    return sessions.compress(selection.chosen.take(sessions))


def _pooled(selection: Selection, trouble: Trouble, at: np.ndarray) -> Tally:
    """The tally over several pages. Each visitor counts as one trial, which errs on the side of silence."""
    visitors = selection.index.visitors
    trials, hits = np.zeros((2, visitors.max() + 1))
    for counts, find in ((trials, trouble.trials), (hits, trouble.hits)):
        for sessions in sessions_at(selection.index, find, at):
            np.add.at(counts, visitors.take(sessions.compress(selection.chosen.take(sessions))), 1.0)
    return Tally(int(np.count_nonzero(trials)), float((hits / np.maximum(trials, 1)).sum()))
