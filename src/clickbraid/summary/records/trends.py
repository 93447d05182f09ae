"""How a history's traffic went, week by week."""

from clickbraid.records import Record


class Trends(Record, frozen=True):
    """`weeks` are the dates on which they begin."""

    weeks: list[str]
