"""The measures, by name."""

from collections.abc import Callable
from typing import TypeAlias

import polars as pl

from clickbraid.alignment.default_measure import DefaultMeasure, learn_measure
from clickbraid.alignment.li2009 import Li2009
from clickbraid.errors import choose

KnownMeasure: TypeAlias = Li2009 | DefaultMeasure

MEASURES: dict[str, Callable[[pl.DataFrame], KnownMeasure]] = {
    "li2009": lambda views: Li2009(),
    "default": learn_measure,
}


def find_measure(measure: str | KnownMeasure, views: pl.DataFrame) -> KnownMeasure:
    """The measure of that name, learned from the views if it learns. A measure itself is used as it is."""
    return measure if isinstance(measure, KnownMeasure) else choose("measure", measure, MEASURES)(views)
