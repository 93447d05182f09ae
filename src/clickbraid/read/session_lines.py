"""The format of research sets: a session a line, its pages between spaces or commas, perhaps after an id."""

import re
from collections import Counter
from typing import NamedTuple

import polars as pl

from clickbraid.read.fields import Fields
from clickbraid.tables.distinct import per_distinct

COMMENTS = ("#", "%", "@")
PAGE = re.compile(r"[\w/][\w/.?=&%+~@$ -]*|\w+://\S+")
SESSION_ID = re.compile(r"[A-Za-z_-]*\d+")
SPMF_MARK = r"^(-1|-2|<\d+>)$"


class SessionLines(NamedTuple):
    """How some lines read as sessions, and whether it is `evident` that they are."""

    separator: str
    skip: int
    leading_id: bool
    evident: bool


def session_lines(lines: list[str]) -> SessionLines:
    """It's evident from lines of paths, or from lines of uneven length with numbers alone or a few recurring names."""
    skip = max((number for number, line in enumerate(lines, start=1) if line.startswith("%")), default=0)
    filled = {line for line in lines[skip:] if line.strip() and not line.startswith(COMMENTS)}
    separator = next((mark for mark in "\t;,|" if 4 * sum(mark in line for line in filled) >= len(filled)), " ")
    rows = [row for line in filled if (row := [token.strip() for token in line.split(separator) if token.strip()])]
    tokens = Counter(token for row in rows for token in row if not re.match(SPMF_MARK, token))
    numbers = all(map(str.isdigit, tokens))
    leading_id = len(rows) > 1 and not numbers and all(tokens[r[0]] == 1 and SESSION_ID.fullmatch(r[0]) for r in rows)
    pages = tokens - Counter(row[0] for row in rows if leading_id)
    lengths = {len(row) for row in rows}
    paths = all("/" in page for page in pages) and max(lengths, default=0) > 1 + leading_id
    names = 2 * len(pages) <= pages.total() and not any(map(str.isdigit, pages))
    varied = len(lengths) > 1 or any(row[-1] == "-2" for row in rows)
    evident = paths or (varied and (all(map(str.isdigit, pages)) or names))
    return SessionLines(separator, skip, leading_id, bool(pages) and evident and all(map(PAGE.fullmatch, pages)))


def read_sessions(lines: Fields, separator: str, *, leading_id: bool) -> pl.DataFrame:
    """A row for each page, with its line's `index` and its `step` in the line."""
    page = pl.col("page")
    rows = lines.texts("page").to_frame().with_columns(index=pl.int_range(pl.len()))
    rows = rows.remove(page.str.head(1).is_in(COMMENTS)).with_columns(page.str.split(separator))
    if leading_id:
        rows = rows.with_columns(page.list.slice(1), session_id=page.list.first().str.strip_chars())
    rows = rows.with_columns(step=pl.int_ranges(page.list.len())).explode("page", "step")
    pages = per_distinct(rows["page"], lambda texts: texts.str.strip_chars().str.replace(SPMF_MARK, ""))
    return rows.with_columns(pages, fault=pl.lit(None, pl.String)).filter(page != "")
