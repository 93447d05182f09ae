"""Making an input's tables agree on what the first rows of one may not show."""

from collections.abc import Iterable

import polars as pl

from clickbraid.errors import InputError
from clickbraid.read.blocks import Part
from clickbraid.read.chunks import Chunk, read_unit, units_of
from clickbraid.read.layouts import Layout
from clickbraid.read.options import ReadOptions


def settle(parts: list[Part], options: ReadOptions, frame: pl.DataFrame | None = None) -> list[Part]:
    """Events are named in all tables if in one. Days come first unless more dates can be read the other way."""
    layouts = {part.number: part.layout for part in parts if isinstance(part.layout, Layout)}
    if not layouts:
        return parts
    named_events = any(layout.named_events for layout in layouts.values())

    def read_as(day_first: bool) -> list[Part]:
        settled = {n: one._replace(day_first=day_first, named_events=named_events) for n, one in layouts.items()}
        return [part._replace(layout=settled.get(part.number, part.layout)) for part in parts]

    if all(layout.day_first for layout in layouts.values()):
        return read_as(True)
    doubt = None
    readings = [(read_unit(unit, options) for unit in units_of(read_as(order), frame)) for order in (True, False)]
    for by_day, by_month in zip(*readings, strict=True):
        if not by_day.origins.equals(by_month.origins):
            return read_as(len(by_day.rows) >= len(by_month.rows))
        doubt = doubt or _first_doubt(by_day, by_month, options.timezone)
    if doubt:
        raise InputError(f"{doubt}, and no other date settles it. Give --date-format day-first or month-first.")
    return read_as(True)


def guess_warnings(layouts: Iterable[Layout | str | None]) -> list[str]:
    """Say how events were taken, if that was a guess. A table that names them outweighs one that doesn't."""
    tables = [layout for layout in layouts if isinstance(layout, Layout)]
    naming = [layout.doubt for layout in tables if layout.named_events]
    doubt = min(naming) if naming else max((layout.doubt for layout in tables), default="")
    return [doubt] if doubt else []


def _first_doubt(by_day: Chunk, by_month: Chunk, zone: str) -> str | None:
    if by_day.rows.equals(by_month.rows):
        return None
    row = (by_day.rows["time"] != by_month.rows["time"]).arg_true()[0]
    file, line = by_day.origins.row(row)
    dates = [chunk.rows["time"][row : row + 1].dt.convert_time_zone(zone) for chunk in (by_day, by_month)]
    return f"{file}, line {line}: the date could be " + " or ".join(date.dt.strftime("%-d %B")[0] for date in dates)
