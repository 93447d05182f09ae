"""Broken links and server errors that people hit."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from clickbraid.findings.sentences import counted, listed
from clickbraid.questions.selection import Selection
from clickbraid.questions.troubles import ANY_PAGE, IS_BROKEN_LINK, IS_SERVER_ERROR, LINKED_FROM, placed_failures
from clickbraid.sessions.failures import MOST_WITHOUT_A_VISIT
from clickbraid.summary.records import Summary
from clickbraid.summary.records.findings import Conditions, Failure, Finding
from clickbraid.urls import Public
from clickbraid.urls.public import fit_to_show

# A failure is no slip of one browser's if this many people hit the same one, or this many hit those of one page.
PEOPLE_AT_ONE, PEOPLE_IN_ALL = 3, 5
MOST_NAMED, MOST_LISTED, MOST_TRIED = 3, 10, 20
PERHAPS_MENDED = timedelta(days=7)  # A finding says when the last failure was, if that is longer ago.
UNNAMED = "What so few asked for is named only in failures.parquet."

# Someone who was turned away at the door has no visit, and may have tried a few times.
ARRIVALS = pl.col("place").null_count()
VISITS = pl.col("place").drop_nulls().n_unique()
PEOPLE = pl.col("visitor").drop_nulls().n_unique() + (ARRIVALS + MOST_WITHOUT_A_VISIT - 1) // MOST_WITHOUT_A_VISIT


class Told(NamedTuple):
    """A finding's words, and the `failures` behind it."""

    type: str
    text: str
    selection: Conditions
    failures: pl.DataFrame
    names: tuple[str, ...]


def failure_findings(selection: Selection, summary: Summary, public: Public) -> Iterator[Finding]:
    failures = placed_failures(selection.index)
    if failures is None or (failures := failures.filter(IS_BROKEN_LINK | IS_SERVER_ERROR)).is_empty():
        return
    places, has_visit = failures["place"].fill_null(0).to_numpy(), failures["place"].is_not_null()
    failures = failures.with_columns(
        visitor=pl.when(has_visit).then(pl.Series(selection.index.visitors[places])),
        link=pl.when(pl.col("referrer") != pl.col("page")).then(LINKED_FROM),
    ).filter(np.where(has_visit, selection.chosen[places], selection.chosen.all()))
    links, errors = failures.filter(IS_BROKEN_LINK), failures.filter(IS_SERVER_ERROR)
    named = _with_names(failures, public)
    for kind, text, conditions, own, names in (*_broken_links(links, public), *_server_errors(errors, public)):
        (visits, arrivals), last = (
            _counts(own),
            own.select(pl.max("time").dt.convert_time_zone(summary.timezone)).item(),
        )
        if last and summary.end and datetime.fromisoformat(summary.end) - last > PERHAPS_MENDED:
            text += f" The last was on {last.day} {last:%b %Y}."
        yield Finding(
            kind, text, conditions, visits, visits + arrivals, names=names, failures=_listed(own, named, summary)
        )


def _with_names(failures: pl.DataFrame, public: Public) -> dict[str, pl.Expr]:
    """Each failure's `page` and `link`, or null where that may not be named."""
    named = {end: _ranked(failures, end, public).filter("named")["name"].implode() for end in ("page", "link")}
    return {end: pl.when(pl.col(end).is_in(names)).then(end) for end, names in named.items()}


def _listed(failures: pl.DataFrame, named: dict[str, pl.Expr], summary: Summary) -> tuple[Failure, ...]:
    last = pl.max("time").dt.convert_time_zone(summary.timezone).dt.strftime("%F")
    rows = failures.group_by(named["page"], "status", named["link"]).agg(
        visits=(VISITS + ARRIVALS).cast(pl.Int64), last=last
    )
    rows = rows.sort(-pl.col("visits"), "page", "link", "status", nulls_last=True).head(MOST_LISTED)
    return tuple(Failure(*row) for row in rows.iter_rows())


def _ranked(failures: pl.DataFrame, column: str, public: Public) -> pl.DataFrame:
    """Each `name` in a column, with its `people`, and whether it may be `named`.

    A missing page is in no view. It may be named by the same rule as those that are: several people asked for it.
    """
    found = (
        failures.group_by(name=column).agg(people=PEOPLE).drop_nulls().sort(-pl.col("people").cast(pl.Int64), "name")
    )
    named = public.covers(pl.col("name")) | (pl.col("people") >= max(public.least_visitors, PEOPLE_AT_ONE))
    return found.with_columns(named=named & fit_to_show(found["name"]))


def _matters(failures: pl.DataFrame) -> bool:
    at_one = failures.group_by("page").agg(people=PEOPLE).select(pl.max("people")).item() or 0
    return at_one >= PEOPLE_AT_ONE or failures.select(PEOPLE).item() >= PEOPLE_IN_ALL


def _broken_links(failures: pl.DataFrame, public: Public) -> Iterator[Told]:
    """One finding for a page with several broken links, and one for a missing page with several links to it."""
    ends = pl.concat(_ranked(failures, end, public).with_columns(end=pl.lit(end)) for end in ("link", "page"))
    may_name = ends.filter("named")
    untold = failures
    for name, end in (
        may_name.sort("people", descending=True, maintain_order=True).head(MOST_TRIED)["name", "end"].rows()
    ):
        own, other_end = failures.filter(pl.col(end) == name), "page" if end == "link" else "link"
        if not _matters(own) or 2 * len(untold.filter(pl.col(end) == name)) <= len(own):
            continue
        untold = untold.filter(pl.col(end) != name)
        others = _ranked(own, other_end, public)["name"]
        names = others.filter(others.is_in(may_name.filter(end=other_end)["name"].implode())).head(MOST_NAMED).to_list()
        rest = len(others) - len(names)
        which = listed([*names, f"{rest:,} more"] if rest else names)
        if end == "page":
            where = which if names else counted(rest, "page")
            text = f"The page {name} is missing: {_hit_by(own)} followed a link to it from {where}."
        elif len(others) == 1:
            where = f"the missing page {which}." if names else f"a missing page. {UNNAMED}"
            text = f"A link on {name} is broken: {_hit_by(own)} followed it to {where}"
        else:
            where = f"the missing pages {which}." if names else f"missing pages. {UNNAMED}"
            text = f"{len(others):,} links on {name} are broken: {_hit_by(own)} followed them to {where}"
        condition = "broken_link_on" if end == "link" else "broken_link"
        yield Told("broken link", text, {condition: name}, own, (name, *names))


def _server_errors(failures: pl.DataFrame, public: Public) -> Iterator[Told]:
    if not _matters(failures):
        return
    pages = _ranked(failures, "page", public).filter("named", pl.col("people") >= PEOPLE_AT_ONE)["name"]
    failures = failures.with_columns(at=pl.when(pl.col("page").is_in(pages.implode())).then("page").otherwise("group"))
    links = _ranked(failures, "link", public).filter("named")["name"]
    places, names, elsewhere = [], list[str](), len(failures)
    common = _ranked(failures, "at", public).filter("named", pl.col("people") >= PEOPLE_AT_ONE)
    for at in common["name"].head(MOST_NAMED):
        own = failures.filter(at=at)
        link, people, _ = next(_ranked(own, "link", public).iter_rows(), (None, 0, False))
        place = f"{sum(_counts(own)):,} at {at}" if len(own) < len(failures) else f"at {at}"
        names.append(at)
        if link and link in links and 2 * people >= own.select(PEOPLE).item():
            place += f" (linked from {link})"
            names.append(link)
        places.append(place)
        elsewhere -= len(own)
    where = f", including {listed(places)}" if places[1:] or elsewhere else f" {listed(places)}"
    text = f"{_hit_by(failures)} met a server error{where if places else ' on various pages'}."
    yield Told("server error", text, {"server_error": ANY_PAGE}, failures, tuple(names))


def _counts(failures: pl.DataFrame) -> tuple[int, ...]:
    """The visits that had failures, and the arrivals that were turned away."""
    return failures.select(VISITS, ARRIVALS.alias("arrivals")).row(0)


def _hit_by(failures: pl.DataFrame) -> str:
    visits, arrivals = _counts(failures)
    return listed([counted(count, noun) for count, noun in ((visits, "visit"), (arrivals, "would-be visit")) if count])
