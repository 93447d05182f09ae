"""Filters in words."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date

from clickbraid.explore.address import DATES, Filter, Filters
from clickbraid.questions.selection import BACK_FROM_THE_END, UNCLASSIFIED_NAME
from clickbraid.report import words
from clickbraid.summary import Summary
from clickbraid.tables.zones import local

NAMES = {
    "cluster": "Kind",
    "exit": "Last page",
    "converted": "Reached a goal",
    "one_page": "Saw only one page",
    "path": "Pattern",
    "since": "From",
    "until": "To",
    "broken_link": "Followed a broken link to",
    "broken_link_on": "Followed a broken link on",
    "server_error": "Met a server error at",
    "waited_for": "Waited for",
    "circled_at": "Went in circles at",
    "back_from": "Backed out of",
    "bounced_at": "Landed on and left",
}
UNITS = {"h": "hour", "d": "day", "w": "week"}


def dimension(name: str) -> str:
    return NAMES.get(name) or words.dimension(name)


def dimensions(names: Iterable[str], *more: str) -> list[tuple[str, str]]:
    """The options of a choice of dimension."""
    return [(name, dimension(name)) for name in dict.fromkeys([*names, *more])]


def value(summary: Summary, name: str, text: str) -> str:
    if name == "cluster":
        return {"-1": UNCLASSIFIED_NAME, **{str(one.id): one.name for one in summary.clusters}}.get(text, text)
    if name in DATES:
        return _moment(summary, text)
    if name in ("converted", "one_page"):
        return {"true": "yes", "false": "no"}.get(text, text)
    return words.value(name, text)


def values(summary: Summary, one: Filter) -> str:
    return " or ".join(words.clip(value(summary, one.name, text)) for text in one.values)


def described(summary: Summary, filters: Filters) -> str:
    return ", ".join(f"{dimension(one.name)}: {values(summary, one)}" for one in filters)


def _moment(summary: Summary, text: str) -> str:
    if back := BACK_FROM_THE_END.fullmatch(text):
        return f"{words.counted(int(back[1]), UNITS[back[2]])} before the end"
    with suppress(ValueError):
        return "{0.day} {0:%b %Y}".format(date.fromisoformat(text))
    with suppress(ValueError, OverflowError):
        if "+" in text or text.count("-") > 2:
            return words.period_name(local(text, summary.timezone), "hour")
    return text
