"""Visits and goal rates for each value of a dimension."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from clickbraid.errors import OptionError
from clickbraid.questions.index import PathIndex
from clickbraid.questions.selection import Selection
from clickbraid.summary.change.rates import Tally, rate_interval
from clickbraid.tables.distinct import encode

CONFIDENCE = 0.95
RATES = {"converted": pl.Int64, "rate": pl.Float64, "low": pl.Float64, "high": pl.Float64}


def breakdown(selection: Selection, dimension: str, goal: str | None = None, sums: Sequence[str] = ()) -> pl.DataFrame:
    """A row for each value, the commonest first. `Result.breakdown` describes the columns."""
    index, values = selection.index, selection.values(dimension)
    has_goal = bool(goal or selection.goals)
    amounts = [_numbers(selection.values(name)) for name in sums]
    rows = np.flatnonzero(selection.chosen)
    total = len(rows)
    if values.dtype.is_nested():  # A session counts for each of its goals.
        items = pl.DataFrame({"value": values[rows], "row": rows}).explode("value")
        rows, (codes, distinct) = items["row"].to_numpy(), encode(items["value"])
    else:
        codes, distinct = index.codes(values.name) if values.name in index.sessions.collect_schema() else encode(values)
        codes = codes.take(rows)
    hit = selection.converted(goal).take(rows) if has_goal else np.zeros(len(rows), np.bool_)
    visitors, tallies = _tally(codes, len(distinct), index, rows, hit)
    table = pl.DataFrame(
        {"value": distinct, "sessions": tallies[:, 0], "share": tallies[:, 0] / max(total, 1), "visitors": visitors}
    ).with_columns(
        one_page=pl.Series(np.bincount(codes.compress(index.one_page.take(rows)), minlength=len(distinct)))
        / pl.col("sessions"),
        **{
            f"total_{name}": _sums(amount[rows], codes, len(distinct))
            for name, amount in zip(sums, amounts, strict=True)
        },
    )
    order = table.select(pl.arg_sort_by(-pl.col("sessions"), "value", nulls_last=True)).to_series()
    order = order.head(int(np.count_nonzero(tallies[:, 0])))
    table, rates = table[order], pl.DataFrame(schema=RATES).clear(len(order))
    if has_goal:
        found = [Tally(*sums) for sums in tallies[order].tolist()]
        bounds = {tally: rate_interval(tally, 1 - CONFIDENCE) for tally in set(found)}
        rates = pl.DataFrame([(tally.hits, tally.rate, *bounds[tally]) for tally in found], RATES, orient="row")
    labels = table["value"].alias(dimension if dimension not in (*table.columns[1:], *RATES) else f"{dimension}_value")
    names = [selection.name_clusters(labels)] if values.name == "cluster" else []
    return pl.DataFrame([labels, *names, *table.drop("value", "^total_.*$"), *rates, *table.select("^total_.*$")])


def _tally(
    codes: np.ndarray, size: int, index: PathIndex, rows: np.ndarray, hit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each code of the sessions in `rows`, its number of visitors, and a row with the fields of its `Tally`.

    The sums are first taken as if each session had its own visitor, and then corrected for those with several.
    """
    trials, hits = np.bincount(codes, minlength=size), np.bincount(codes.compress(hit), minlength=size)
    several = index.recall("frequent", lambda: (np.bincount(index.visitors) > 1)[index.visitors])
    some = np.flatnonzero(several.take(rows))
    keys = np.sort(codes[some].astype(np.int64) << 33 | index.visitors[rows[some]].astype(np.int64) << 1 | hit[some])
    starts = np.flatnonzero(np.diff(keys >> 1, prepend=-1))
    own, own_hits = np.diff(starts, append=len(keys)), np.add.reduceat(keys & 1, starts)
    terms = (1 - own, own * (own - 1), own_hits * (own_hits - 1), own_hits * (own - 1))
    more = [np.bincount(keys[starts] >> 33, term, size).astype(np.int64) for term in terms]
    return trials + more[0], np.column_stack([trials, hits, trials + more[1], hits + more[2], hits + more[3]])


def _sums(amounts: pl.Series, codes: np.ndarray, size: int) -> pl.Series:
    sums = pl.DataFrame({"code": codes, "amount": amounts}).group_by("code").sum()
    return sums["amount"].clear(size).scatter(sums["code"], sums["amount"])


def _numbers(values: pl.Series) -> pl.Series:
    numbers = values.cast(pl.Float64, strict=False) if values.dtype == pl.String else values
    if not numbers.dtype.is_numeric() or numbers.count() < values.count():
        raise OptionError(f"{values.name} holds more than numbers, so it can't be summed.")
    return numbers
