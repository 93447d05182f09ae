"""Frames of page views: what a caller may pass, and the order of their clicks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from clickbraid.errors import InputError
from clickbraid.tables.distinct import encode

TIME = pl.Datetime("us", "UTC")


def as_frame(table: Any, *, needs: Sequence[str], name: str) -> pl.DataFrame:
    """Take a Polars, pandas or Arrow table that has the columns needed."""
    try:
        frame = table.collect() if isinstance(table, pl.LazyFrame) else pl.DataFrame(table)
    except ValueError as error:
        raise InputError(f"{name} can't be converted: {error}. Give each column values of one type.") from error
    except TypeError as error:
        raise InputError(f"{name} must be a Polars, pandas or Arrow table, not {type(table).__name__}.") from error
    if missing := [column for column in needs if column not in frame.columns]:
        raise InputError(f"{name} has no column {missing[0]!r}. Its columns are: {', '.join(frame.columns)}.")
    return frame


def as_views(table: Any) -> pl.DataFrame:
    """Take a caller's views, and give `page`, `group` and `referrer` as text and `time` in UTC."""
    views = as_frame(table, needs=("session", "page"), name="The table of views")
    for column in ("session", "page"):
        if empty := views[column].null_count():
            raise InputError(f"{empty:,} views have no {column}. Fill them in or leave them out.")
    views = views.with_columns(pl.col(c).cast(pl.String) for c in ("page", "group", "referrer") if c in views.columns)
    return views.with_columns(_as_utc(views["time"])) if "time" in views.columns else views


def _as_utc(time: pl.Series) -> pl.Series:
    if time.dtype.is_numeric():
        raise InputError("The column 'time' holds numbers. Convert them to datetimes, or use read_events.")
    try:
        return time.str.to_datetime(time_unit="us", time_zone="UTC") if time.dtype == pl.String else time.cast(TIME)
    except pl.exceptions.PolarsError as error:
        raise InputError("The column 'time' can't be read as times. Convert it, or use read_events.") from error


def has(views: pl.DataFrame, column: str) -> bool:
    """Whether an optional column is there and holds anything."""
    return column in views.columns and views[column].null_count() < len(views)


class Runs(NamedTuple):
    """Sessions or strands, by first appearance. Run `i` is `rows[offsets[i]:offsets[i + 1]]`, in click order."""

    rows: np.ndarray
    offsets: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def first_rows(self) -> np.ndarray:
        return np.asarray(self.rows[self.offsets[:-1]])


def session_runs(views: pl.DataFrame) -> Runs:
    """The rows of each session."""
    return _runs(views, encode(views["session"]).codes)


def strand_runs(views: pl.DataFrame) -> Runs:
    """The rows of each strand. Where views have no `strand`, a session is one."""
    if not has(views, "strand"):
        return session_runs(views)
    sessions, strands = encode(views["session"]), encode(views["strand"])
    return _runs(views, encode(pl.Series(sessions.codes.astype(np.int64) * len(strands.values) + strands.codes)).codes)


def _runs(views: pl.DataFrame, run: np.ndarray) -> Runs:
    rows = np.argsort(run, kind="stable")
    if has(views, "time"):
        ordered = pl.DataFrame({"run": run[rows], "time": views["time"].gather(rows), "row": rows})
        time, same_run = pl.col("time"), pl.col("run").diff() == 0
        if ordered.drop_nulls().select((same_run & (time < time.shift())).any()).item():
            # A view with no time, such as an inferred one, stays before the view that it leads to.
            rows = ordered.sort("run", time.backward_fill().forward_fill().over("run"), "row")["row"].to_numpy()
    return Runs(rows, np.concatenate([[0], np.bincount(run).cumsum()]).astype(np.int64))
