"""Helpers for feeding a history."""

import gzip

import polars as pl

from clickbraid.history.intake import list_files, take_new_lines
from clickbraid.history.marks import find_changed
from clickbraid.history.state import History, State
from clickbraid.read import ReadOptions, read_chunks
from clickbraid.read.files import Spool

GOAL = "/checkout/thanks"


def write(file, lines):
    file.parent.mkdir(exist_ok=True, parents=True)
    content = b"".join(lines)
    file.write_bytes(gzip.compress(content) if file.suffix == ".gz" else content)
    return file


def request(page, second=0, address="192.0.2.1"):
    """A Combined line, some seconds after 2 March 2026 began."""
    time = f"{2 + second // 86400:02}/Mar/2026:{second // 3600 % 24:02}:{second // 60 % 60:02}:{second % 60:02} +0000"
    return f'{address} - - [{time}] "GET /{page} HTTP/1.1" 200 9 "-" "Mozilla/5.0 (X11) Firefox/140.0"\n'.encode()


def totals(result):
    summary = result.summary
    assert summary.lines == summary.rejected + sum(summary.dropped.values()) + summary.views
    return summary.lines, summary.views, summary.sessions, summary.visitors, result.sessions["returning"].sum()


def visits(result):
    """Each visit's pages, and when its visitor first came."""
    pages = result.views.filter(inferred=False).group_by("session").agg("page")
    sessions = result.sessions.with_columns(since=pl.min("start").over("visitor")).join(pages, on="session")
    return sorted(sessions.select("start", "since", "returning", "page").rows())


class Intake:
    """The first stage of an update alone. `taken` has the page of each line that it took, or None if unreadable."""

    def __init__(self, folder):
        (folder / "private").mkdir(parents=True)
        self.folder, self.state, self.taken, self.runs = folder, State(), [], 0

    def __call__(self, *inputs):
        self.runs += 1
        history, spool, new = History(self.folder, self.runs, self.state, bytes(16)), Spool(), []
        files = list_files(list(inputs), self.folder, spool)
        self.changed, self.state.marks = find_changed(files, self.state.marks, history.secret)
        source = take_new_lines(self.changed, history, ReadOptions(), spool) if self.changed else None
        for chunk in read_chunks(source) if source else ():
            pages = chunk.rows.get_column("path" if source.type == "log" else "page", default=pl.Series(dtype=str))
            new += [*pages.str.strip_prefix("/"), *[None] * len(chunk.rejected)]
        history.write_state()
        self.taken += new
        return new
