"""Stage 3: apply the site model to each partition, and put the partitions' tables together in order.

Within a partition, a visitor or a session is known by the position of its first view, which no other partition has.
They are numbered, in order of that view's time, when the tables are put together.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import polars as pl

from clickbraid.engine.large_visitors import KEY, WHOLE_KEY
from clickbraid.engine.ledger import Ledger, reasons
from clickbraid.engine.model import SiteModel
from clickbraid.engine.spill import Fragment, KeyRange, SpillStore, scan_all
from clickbraid.engine.workspace import Workspace
from clickbraid.schema import FAILURES, SESSIONS, VIEWS, final_names, present
from clickbraid.sessions import Sessionizer
from clickbraid.sessions.dimensions import add_dimensions
from clickbraid.sessions.health import tally_clients
from clickbraid.summary import Goals, session_table
from clickbraid.tables.views import has

BEGINS, FIRST_BEGINS = "begins", "first_begins"


class Found(NamedTuple):
    """Some visitors' views by session, their other rows with a `reason`, and the sessionizer's tallies."""

    views: pl.DataFrame
    dropped: pl.DataFrame
    counts: dict[str, int]
    clients: list[pl.DataFrame]
    failures: pl.DataFrame


class Applied(NamedTuple):
    """Some visitors' `views` and, if they were clustered, `sessions`.

    `starts` says when each session `begins`, and when its visitor's first does.
    """

    tables: dict[str, Fragment]
    starts: Fragment
    ledger: Ledger
    failures: Fragment | None


def find_sessions(partition: KeyRange, sessionizer: Sessionizer, model: SiteModel) -> Found:
    """Clean a partition's rows, and cut its views into sessions."""
    assert model.cleaning
    rows = partition.load()
    return cut_sessions(rows, *sessionizer.find_views(rows, model.cleaning), sessionizer, model)


def cut_sessions(
    screened: pl.DataFrame, views: pl.DataFrame, dropped: pl.DataFrame, sessionizer: Sessionizer, model: SiteModel
) -> Found:
    """Give the views among `screened` their `visitor`, `session`, `group` and dimensions, and when each `begins`."""
    assert model.cleaning
    views = sessionizer.cut(views, model.cleaning, model.timeout, model.links)
    counts, clients = sessionizer.count(views), tally_clients(views)
    views = views.with_columns(pl.col("^device$").cast(pl.String), group=model.groups_of(views["page"]))
    views = add_dimensions(views, has_referrers=model.cleaning.has_referrers)
    moment = pl.col("time").dt.epoch().fill_null(0) if "time" in views.columns else pl.col("position")
    session = views["session"].rle_id()
    sessions = views.filter(session.is_first_distinct()).select("visitor", session="position", begins=moment)
    earliest = pl.col("session").sort_by(BEGINS, "session").first().over("visitor")
    named = views.select(*present(VIEWS, views), "position").with_columns(
        sessions.with_columns(visitor=earliest)[session]
    )
    if has(views, WHOLE_KEY):  # Li's rules find several visitors under one key, and those stay apart.
        alone = pl.col("visitor").n_unique().over(KEY) == 1
        named = named.with_columns(views.select(pl.when(alone).then(WHOLE_KEY)))
    failures = sessionizer.failures(screened, named.with_columns(views[KEY]), model.cleaning, model.timeout)
    return Found(named, dropped, counts, clients, failures)


def apply(find: Callable[[], Found], model: SiteModel, goals: Goals | None, store: SpillStore) -> Applied:
    """Take a partition through every step of the model. With no `goals`, not even empty ones, it isn't clustered."""
    found = find()
    if found.views.is_empty():
        return keep(found, {}, store)
    tables = {"views": model.complete(model.separate(found.views))}
    if goals is not None:
        assigned = model.assign(tables["views"])
        tables["sessions"] = session_table(tables["views"], assigned, model.profiles, goals)
    return keep(found, tables, store)


def keep(found: Found, tables: dict[str, pl.DataFrame], store: SpillStore) -> Applied:
    """Store the tables' rows for the sessions that were `found`, with the time by which they will be sorted."""
    firsts = found.views.filter(pl.col("position") == pl.col("session"))
    fragments = {
        name: store.keep(
            table.drop("position", BEGINS, WHOLE_KEY, strict=False).join(
                firsts.select("session", BEGINS), on="session", maintain_order="left"
            ),
            BEGINS,
        )
        for name, table in tables.items()
    }
    earliest = firsts.filter(pl.col("position") == pl.col("visitor")).select(
        "visitor", pl.col(BEGINS).alias(FIRST_BEGINS)
    )
    starts = firsts.select("session", BEGINS, "visitor", pl.col(f"^{WHOLE_KEY}$")).join(earliest, on="visitor")
    ledger = Ledger(dropped=reasons(found.dropped), counts=Counter(found.counts), clients=found.clients)
    return Applied(
        fragments, store.keep(starts, FIRST_BEGINS), ledger, store.keep(found.failures) if len(found.failures) else None
    )


def merge(applied: list[Applied], workspace: Workspace) -> dict[str, pl.LazyFrame]:
    """Each table whole, sorted and numbered. Workers take a range of times each, so nothing is ever held whole."""
    by_visitor = workspace.split(
        KeyRange(_with_parts_joined([part.starts for part in applied], workspace), FIRST_BEGINS)
    )
    number = partial(_number_visitors, store=workspace.store())
    firsts = _first_numbers(by_visitor, "visitor", workspace)
    starts = KeyRange(list(workspace.map("Sorting", number, list(zip(by_visitor, firsts, strict=True)))), BEGINS)
    tables = {}
    for name in applied[0].tables:
        ranges = workspace.split(KeyRange([part.tables[name] for part in applied if part.tables], BEGINS))
        own_starts = [starts.within(rows.low, rows.high) for rows in ranges]
        tasks = list(zip(ranges, own_starts, _first_numbers(own_starts, "session", workspace), strict=True))
        fragments = workspace.map("Sorting", partial(_number_rows, store=workspace.output_store), tasks)
        tables[name] = in_final_form(scan_all(fragments), name)
    return tables


def _with_parts_joined(starts: list[Fragment], workspace: Workspace) -> list[Fragment]:
    """Give all the parts of a large visitor the name of the first."""
    parted = [part for part in starts if WHOLE_KEY in part.scan().collect_schema()]
    if not parted:
        return starts
    names = scan_all(parted).select(WHOLE_KEY, FIRST_BEGINS, "visitor").drop_nulls().unique().collect()
    first = names.sort(FIRST_BEGINS, "visitor").unique(WHOLE_KEY, keep="first")
    store = workspace.store()
    joined = (store.keep(part.scan().collect().update(first, on=WHOLE_KEY), FIRST_BEGINS) for part in parted)
    return [*(part for part in starts if WHOLE_KEY not in part.scan().collect_schema()), *joined]


def _first_numbers(ranges: list[KeyRange], column: str, workspace: Workspace) -> list[int]:
    """How many distinct values come before each range."""
    return [0, *accumulate(workspace.map("Sorting", partial(_count, column=column), ranges[:-1]))]


def _count(rows: KeyRange, column: str) -> int:
    return rows.load()[column].n_unique()


def _number_visitors(task: tuple[KeyRange, int], store: SpillStore) -> Fragment:
    starts, first = task
    in_order = starts.load().sort(FIRST_BEGINS, "visitor")
    return store.keep(in_order.select("session", BEGINS, pl.col("visitor").rle_id().cast(pl.Int64) + first), BEGINS)


def _number_rows(task: tuple[KeyRange, KeyRange, int], store: SpillStore) -> Fragment:
    rows, starts, first = task
    in_order = rows.load().sort(BEGINS, "session", maintain_order=True).drop(BEGINS)
    session = in_order["session"].rle_id()
    visitors = starts.load().sort(BEGINS, "session")["visitor"]
    return store.keep(in_order.with_columns(session.cast(pl.Int64) + first, visitors[session]))


def in_final_form(table: pl.LazyFrame, name: str) -> pl.LazyFrame:
    """The views or the sessions with their columns in order, and a table's own under their own names."""
    columns = pl.DataFrame(schema=sorted(table.collect_schema()))
    order = present(VIEWS if name == "views" else SESSIONS, columns)
    return table.select(pl.selectors.by_name(order)).rename(final_names(order))


def merge_failures(applied: list[Applied], workspace: Workspace) -> pl.LazyFrame:
    """People's failed requests in order of time, with their sessions numbered as `merge` numbers them."""
    if not (fragments := [part.failures for part in applied if part.failures]):
        return pl.LazyFrame(schema=FAILURES)
    sessions = scan_all(part.tables["sessions"] for part in applied if part.tables).select(BEGINS, "session")
    numbers = sessions.sort(BEGINS, "session").select("session", number=pl.int_range(pl.len()))
    failures = scan_all(fragments).join(numbers, on="session", how="left").sort("time", "position")
    return workspace.output_store.keep(
        failures.with_columns(session="number").select(FAILURES.names()).collect()
    ).scan()


def own_ids(views: pl.LazyFrame) -> dict[str, pl.Expr]:
    """The ids that an event table brought, where they name its visitors or its sessions one for one."""
    ids = {}
    for number, brought in (("visitor", "user_id"), ("session", "session_id")):
        if brought in views.collect_schema():
            pairs = views.select(number, brought).unique().collect(engine="streaming")
            if not pairs[brought].has_nulls() and pairs[number].n_unique() == pairs[brought].n_unique() == len(pairs):
                ids[number] = pl.col(brought)
    return ids
