"""The names that templates may use."""

from typing import Any

from markupsafe import Markup, escape

from clickbraid.clean.agents import UNLISTED
from clickbraid.report import braid, conditions, findings, reasons, rows, sankey, trends, words
from clickbraid.report.palette import COLOURS
from clickbraid.summary.records import CONVERTED, ELSEWHERE, LEFT, OTHER


def name(text: str) -> Markup:
    """A user's text as the content of an element, with each right-to-left name isolated from its neighbours."""
    parts = words.RIGHT_TO_LEFT.split(words.plain(text))
    if len(parts) == 1:
        return escape(parts[0])
    return Markup().join(Markup("<bdi>%s</bdi>") % part if at % 2 else part for at, part in enumerate(parts))


def isolated(text: str) -> Markup:
    """The same for an attribute, where there can be no tags."""
    return escape(words.isolated(text))


GLOBALS: dict[str, Any] = {
    "words": words,
    "rows": rows,
    "findings": findings,
    "reasons": reasons,
    "conditions": conditions,
    "sankey": sankey,
    "braid": braid,
    "trends": trends,
    "COLOURS": COLOURS,
    "UNLISTED": UNLISTED,
    "OTHER": OTHER,
    "LEFT": LEFT,
    "CONVERTED": CONVERTED,
    "ELSEWHERE": ELSEWHERE,
}
TESTS: dict[str, Any] = {"one_page": lambda cluster: cluster.is_one_page}
FILTERS: dict[str, Any] = {
    "name": name,
    "isolated": isolated,
    "number": words.number,
    "counted": words.counted,
    "percent": words.percent,
    "points": words.points,
    "duration": words.duration,
    "clip": words.clip,
    "dimension": words.dimension,
    "period": words.period_name,
    "of": words.ratio,
    "css": lambda share: f"{share:.2%}",
    "rem": lambda pixels: f"{pixels / 16:.2f}rem",
}
