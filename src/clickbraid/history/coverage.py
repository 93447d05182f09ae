"""Which days a history has all the lines of. A quiet hour is told from a lost one by what that hour usually has."""

from datetime import date
from typing import NamedTuple

import polars as pl

from clickbraid.history.days import UNDATED
from clickbraid.history.state import State

MISSED_LINES = 30  # A silence is a gap if it would usually have had so many lines,
SHORTEST_GAP = 3  # and lasts so many hours.
WEEKS_TO_KNOW_WEEKDAYS, LONGEST_DAYS = 3, 2 * 364


class Coverage(NamedTuple):
    """The days of the last two years, on the site's clock."""

    whole: list[date]
    partial: list[date]
    missing: list[date]


def coverage(state: State, timezone: str) -> Coverage:
    """The latest hours are not covered if a server's lines have lately come that much later than the others'."""
    end = state.end
    counts = {
        24 * day + hour: lines
        for day, account in state.days.items()
        for hour, lines in account.hours.items()
        if max(end - LONGEST_DAYS, UNDATED) < day <= end
    }
    if not counts:
        return Coverage([], [], [])
    hour, lines, day, time = pl.col("hour"), pl.col("lines"), pl.col("day"), pl.col("time")
    hours = pl.select(hour=pl.int_range(min(counts) - 24, max(counts) + 25)).with_columns(
        lines=hour.replace_strict(counts, default=0),
        time=pl.from_epoch(hour * 3600).dt.replace_time_zone("UTC").dt.convert_time_zone(timezone),
    )
    hours = hours.with_columns(day=time.dt.date())
    hours = hours.filter(day.is_between(day.filter(lines > 0).min(), day.filter(lines > 0).max()))
    knows_weekdays = len(hours) >= WEEKS_TO_KNOW_WEEKDAYS * 7 * 24
    alike = [time.dt.hour(), time.dt.weekday()] if knows_weekdays else [time.dt.hour()]
    hours = hours.with_columns(busy=lines.sum().over(day) > 0, run=(lines > 0).rle_id())
    hours = hours.with_columns(usual=lines.filter("busy").median().over(alike).fill_null(0))
    is_gap = (lines == 0) & ((pl.sum("usual") >= MISSED_LINES) & (pl.len() >= SHORTEST_GAP)).over("run")
    delay = max(state.delays.values(), default=0)
    lacking = is_gap | (hour > max(counts) - delay) | ((hour < min(counts)) & (min(counts) - hour >= SHORTEST_GAP))
    days = hours.with_columns(lacking=lacking).group_by(day, maintain_order=True).agg(pl.col("lacking", "busy").any())
    return Coverage(
        days.filter(lacking=False)["day"].to_list(),
        days.filter(lacking=True, busy=True)["day"].to_list(),
        days.filter(lacking=True, busy=False)["day"].to_list(),
    )
