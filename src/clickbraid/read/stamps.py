"""A log's times. Most differ from the one before only in their minutes and seconds, so few need to be parsed."""

import re

import numpy as np
import polars as pl

from clickbraid.kernels.clocks import follow_clock
from clickbraid.kernels.scanning import PADDING
from clickbraid.read.fields import TIME_PARTS, Fields
from clickbraid.read.times import SECOND, read_times
from clickbraid.schema import TIME
from clickbraid.tables.zones import read_offsets

CLOCK = re.compile(rb"\d:(?P<minutes>\d\d):(?P<seconds>\d\d)(?![\d:])(?:\.(?P<fraction>\d{1,6}))?")
OWN_OFFSET = re.compile(rb" ?(?:[+-]\d\d|Z)")


def read_stamps(fields: Fields, zone: str, pattern: str | None, *, day_first: bool) -> dict[str, pl.Series]:
    """The `time` that the fields' `TIME_PARTS` spell, in UTC or null, and any offset that it was written with."""
    parts = {name: fields.spans[name] for name in TIME_PARTS if name in fields.spans}
    ticks, begins = _stretches(fields.text, [*parts.values()], zone, has_pattern=bool(pattern))
    firsts, stretch = np.flatnonzero(begins), pl.Series(np.cumsum(begins, dtype=np.uint32) - 1)
    few = fields._replace(spans={name: spans.take(firsts, axis=0) for name, spans in parts.items()})
    stamps = list(map(few.stamps, parts))
    hours = read_times(stamps, zone, pattern, day_first=day_first).to_physical() - pl.Series(ticks[firsts])
    offsets = {name: minutes[stretch] for name, minutes in read_offsets(stamps[-1]).items()}
    return {"time": (hours[stretch] + pl.Series(ticks)).cast(TIME), **offsets}


def _stretches(
    text: np.ndarray, parts: list[np.ndarray], zone: str, *, has_pattern: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each time's microseconds on the clock, and whether it begins a stretch of times that differ in nothing else."""
    ticks, begins = np.zeros(len(parts[0]), np.int64), np.zeros(len(parts[0]), np.bool_)
    for spans in parts if len(ticks) else ():
        first = text[spans[0, 0] : spans[0, 1]].tobytes()
        digits = np.array([] if has_pattern else _digits(first, zone), np.int64).reshape(-1, 3)
        others = np.full(len(first) + PADDING, 255, np.uint8)
        others[digits[:, 0]] = 0
        follow_clock(text, spans, len(first), digits, others, ticks, begins)
    return ticks, begins


def _digits(stamp: bytes, zone: str) -> list[tuple[int, int, int]]:
    """The place, the microseconds and the limit of each digit of a time's minutes, seconds and fraction."""
    if not (clock := CLOCK.search(stamp)):
        return []
    units = {"seconds": SECOND}
    if zone == "UTC" or OWN_OFFSET.match(stamp, clock.end()):  # Some zones change their clocks within an hour.
        units["minutes"] = 60 * SECOND
    tens = [(clock.start(name), 10 * unit, 6) for name, unit in units.items()]
    ones = [(clock.start(name) + 1, unit, 10) for name, unit in units.items()]
    decimals = range(*clock.span("fraction"))
    return [*tens, *ones, *((place, SECOND // 10**number, 10) for number, place in enumerate(decimals, 1))]
