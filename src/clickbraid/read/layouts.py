"""Working out how an event table is laid out, from its first lines or rows."""

import csv
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, zip_longest
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from clickbraid.errors import InputError
from clickbraid.kernels.scanning import MAX_DEPTH
from clickbraid.kernels.stamps import UNREADABLE
from clickbraid.read.columns import SNOWPLOW_COLUMNS, SNOWPLOW_WIDTH, check_roles, find_roles, is_complete, names_events
from clickbraid.read.fields import Fields, padded
from clickbraid.read.options import ReadOptions
from clickbraid.read.session_lines import session_lines

SEPARATORS = ",\t;| "
MAX_TITLE_LINES = 30
SAMPLE_ROWS = 200
HEAD_LINES = 1000
COLUMN_NAME = re.compile(r"[^\W\d][\w .$():/-]{0,60}")
TIME_NAME = re.compile(r"(?i:time|stamp|when|[ _]at$)|[a-z]At$")
NUMERIC_DATE = re.compile(r"\d\d?[/-]\d\d?[/-]\d\d")

Sample = Mapping[str, list[Any]]


class Source(NamedTuple):
    """A column, and a `path` within it where it is nested or holds JSON."""

    column: str
    path: str = ""


class Layout(NamedTuple):
    """All that reading an event table takes. Rows begin after `skip` lines.

    `day_first` is None where dates such as 03/04/2026 have yet to be settled. With `named_events`, the event's name
    tells views from other rows. `doubt` is a warning, where that had to be guessed.
    """

    form: Literal["delimited", "json", "typed", "sessions"]
    roles: tuple[tuple[str, Source], ...] = ()
    header: tuple[str, ...] = ()
    separator: str = ""
    skip: int = 0
    day_first: bool | None = True
    named_events: bool = False
    doubt: str = ""
    leading_id: bool = False

    @property
    def kind(self) -> Literal["log", "events"]:
        """A table of requests, such as `parse` writes, is a log."""
        return "log" if "method" in dict(self.roles) else "events"

    @property
    def containers(self) -> dict[str, dict[str, str]]:
        """For each column that has roles within it, their paths."""
        columns = {source.column for _, source in self.roles if source.path}
        return {c: {role: source.path for role, source in self.roles if source.column == c} for c in sorted(columns)}


def text_layout(name: str, head: bytes, options: ReadOptions) -> Layout | None:
    """The layout of a table that begins so, or None if this is no table."""
    lines = [line.strip("\r\ufeff") for line in head.decode(errors="replace").split("\n", HEAD_LINES)[:HEAD_LINES]]
    if options.session_lines:
        return _sessions(lines, certain=True)
    for guess in _headers(lines):
        roles = find_roles(guess.header, options)
        prose = guess.separator == " " and 2 * len(roles) <= len(guess.header)
        if is_complete(roles) and not prose and _fits(guess, lines):
            return _delimited(name, guess, lines, options)
    if layout := _json_lines(name, lines, options) or _sessions(lines, certain=False):
        return layout
    for guess in _headers(lines):
        names = [cell for cell in guess.header if cell]
        named = len(names) > 1 and all(map(COLUMN_NAME.fullmatch, names))
        if named and guess.separator not in " |" and _fits(guess, lines) and any(lines[guess.skip :]):
            return _delimited(name, guess, lines, options)  # To be told which column is missing.
    return None


def typed_layout(name: str, head: pl.DataFrame, options: ReadOptions) -> Layout:
    """The layout of a data frame or a Parquet file."""
    return _with_roles(name, Layout("typed"), head.to_dict(as_series=False), options)


def _headers(lines: list[str]) -> Iterator[Layout]:
    """Each way that one of the first lines could be a header, and then Snowplow's, which goes unsaid."""
    for number, line in enumerate(lines[:MAX_TITLE_LINES], start=1):
        for separator in SEPARATORS if not line.lstrip().startswith("{") else ():
            if len(cells := next(_cells([line], separator), [])) > 1:
                yield Layout("delimited", header=tuple(map(str.strip, cells)), separator=separator, skip=number)
    if (width := lines[0].count("\t") + 1) >= SNOWPLOW_WIDTH:
        yield Layout("delimited", header=tuple(SNOWPLOW_COLUMNS.get(n, "") for n in range(width)), separator="\t")


def _cells(lines: Sequence[str], separator: str) -> Iterator[list[str]]:
    try:
        yield from filter(any, csv.reader(lines, delimiter=separator, skipinitialspace=separator != " "))
    except csv.Error:
        return


def _fits(layout: Layout, lines: list[str]) -> bool:
    """Whether most rows below are as wide as a header, which tells it from a title."""
    rows = list(islice(_cells(lines[layout.skip :], layout.separator), MAX_TITLE_LINES))
    named = len(layout.header) - layout.header.count("")
    return 2 * sum(named <= len(row) <= len(layout.header) + (not row[-1]) for row in rows) >= len(rows)


def _delimited(name: str, layout: Layout, lines: list[str], options: ReadOptions) -> Layout:
    rows = islice(_cells(lines[layout.skip :], layout.separator), SAMPLE_ROWS)
    columns = zip_longest(layout.header, *rows)
    return _with_roles(name, layout, {column: cells for column, *cells in columns if column}, options)


def _json_lines(name: str, lines: list[str], options: ReadOptions) -> Layout | None:
    parsed = [_parse_json(line) if line.lstrip().startswith("{") else None for line in lines[:SAMPLE_ROWS]]
    title = next((number for number, entry in enumerate(parsed[:MAX_TITLE_LINES]) if entry), None)
    if title is None:
        return None
    rows = [dict(_leaves(entry)) for entry in parsed]
    sample = {path: [row.get(path) for row in rows] for path in {path: None for row in rows for path in row}}
    return _with_roles(name, Layout("json", skip=title), sample, options)


def _sessions(lines: list[str], *, certain: bool) -> Layout | None:
    found = session_lines(lines[:SAMPLE_ROWS])
    layout = Layout("sessions", separator=found.separator, skip=found.skip, leading_id=found.leading_id)
    return layout if certain or found.evident else None


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _leaves(value: Any, path: tuple[str, ...] = (), depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The values in some JSON, by their paths as `pick_json` knows them."""
    if depth > MAX_DEPTH or value is None:
        return
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _leaves(member, (*path, key), depth + 1)
    elif isinstance(value, list):
        for item in value:
            keyed = isinstance(item, dict) and isinstance(item.get("key"), str)
            yield from _leaves(item, (*path, item.pop("key")) if keyed else path, depth + 1)
    elif path:
        yield ".".join(path), value


def _with_roles(name: str, layout: Layout, sample: Sample, options: ReadOptions) -> Layout:
    sources, values = {column: Source(column) for column in sample}, dict(sample)
    for column, cells in sample.items() if layout.form != "json" else ():
        for cell in cells:
            for path, leaf in _leaves(_parse_json(cell) if isinstance(cell, str) and cell[:1] in "{[" else cell):
                sources[f"{column}.{path}"] = Source(column, path)
                values.setdefault(f"{column}.{path}", []).append(leaf)
    roles = find_roles(sources, options)
    check_roles(name, roles, sample, options)
    roles = _with_times(name, roles, values, options)
    dates = _texts(values[roles.get("date") or roles["time"]]) if "time" in roles else []
    if "event" in roles:
        named_events, doubt = names_events(roles, _texts(values[roles["event"]]), _texts(values[roles["page"]]))
        layout = layout._replace(named_events=named_events, doubt=doubt)
    return layout._replace(
        roles=tuple((role, sources[column]) for role, column in roles.items()),
        day_first=None if any(map(NUMERIC_DATE.match, dates)) and not options.date_format else True,
    )


def _with_times(name: str, roles: dict[str, str], values: Sample, options: ReadOptions) -> dict[str, str]:
    """Check the time's columns against their values: `date` counts only beside a `time` that is a bare clock."""
    others = {role: column for role, column in roles.items() if role not in ("date", "time")}
    if "time" not in roles:
        timely = (c for c in values if TIME_NAME.search(c) and options.time_column is None and c not in others.values())
        return next((others | {"time": column} for column in timely if _readable(_texts(values[column]))), others)
    times = _texts(values[roles["time"]])
    if "date" in roles and not _readable(times) and _readable(_texts(values[roles["date"]])):
        return roles
    if not times and values[roles["time"]]:
        return others
    if times and not _readable(times, options.date_pattern):
        raise InputError(
            f"{name} has times that can't be read. One in {roles['time']!r} is {times[0][:40]!r}. Give --date-format"
            " with their pattern, such as '%d/%m/%Y %H:%M', %s for seconds or spreadsheet for a count of days; or name"
            " another column with --time-column, or '' for none."
        )
    return others | {"time": roles["time"]}


def _texts(cells: Sequence[Any]) -> list[str]:
    return [text for cell in cells if cell is not None and (text := str(cell).strip())]


def _readable(stamps: list[str], pattern: str | None = None) -> bool:
    encoded = [stamp.encode(errors="replace") for stamp in stamps]
    edges = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    fields = Fields(padded(*encoded), {"time": np.column_stack([edges[:-1], edges[1:]])})
    if pattern:
        return fields.times("UTC", pattern).is_not_null().any()
    return any((fields.stamps(day_first=order)[1] != UNREADABLE).any() for order in (True, False))
