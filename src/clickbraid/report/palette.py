"""How each group looks wherever it is drawn: a colour, and two letters for those who can't tell the colour."""

import re
from collections import Counter
from itertools import count
from typing import NamedTuple

from clickbraid.summary.records import CONVERTED, LEFT, OTHER, Summary

# Pairs of a fill and the ink that reads on it. The fills stay apart under red, green and blue colour blindness.
COLOURS = (
    ("#1f6fd6", "#fff"),
    ("#e69f00", "#111"),
    ("#009e73", "#000"),
    ("#5d3a9b", "#fff"),
    ("#56b4e9", "#111"),
    ("#bd1f01", "#fff"),
    ("#f4d35e", "#111"),
    ("#882255", "#fff"),
    ("#b8e0a8", "#111"),
    ("#d55e00", "#000"),
    ("#b9ac70", "#111"),
    ("#117733", "#fff"),
    ("#b4b7bd", "#111"),
)
GREY = len(COLOURS) - 1


class Swatch(NamedTuple):
    """`colour` is an index into `COLOURS`."""

    label: str
    tag: str
    colour: int = GREY

    @property
    def fill(self) -> str:
        return COLOURS[self.colour][0]

    @property
    def ink(self) -> str:
        return COLOURS[self.colour][1]


class Palette(dict[str, Swatch]):
    """The swatch of each group. A group that the summary doesn't list looks like "Other"."""

    def __init__(self, summary: Summary) -> None:
        super().__init__(
            {OTHER: Swatch("Other", "··"), LEFT: Swatch("Left", "×"), CONVERTED: Swatch("Done, goal reached", "★")}
        )
        # Colours are few, so they go first to the groups that the most visits pass on their typical path.
        passing: Counter[str] = Counter()
        for cluster in summary.clusters:
            passing.update({step.group: step.reached for step in cluster.steps})
        groups = [group for group in summary.groups if group.group not in self]
        for rank, group in enumerate(sorted(groups, key=lambda group: -passing[group.group])):
            self[group.group] = Swatch(group.label, self._unused_tag(group.label), min(rank, GREY))

    def __missing__(self, group: str) -> Swatch:
        return self[OTHER]

    def _unused_tag(self, label: str) -> str:
        """The initials of a label, or else its first letter with a later one, or with a number."""
        first, *others = re.findall(r"[^\W_]+", label) or ["/"]
        taken = {swatch.tag for swatch in self.values()}
        seconds = [word[0] for word in others] + list(first[1:] + "".join(others)) + [""]
        tags = [first[0].upper() + second.lower() for second in seconds]
        numbered = (f"{first[0].upper()}{number}" for number in count(2))
        return next((tag for tag in tags if tag not in taken), None) or next(t for t in numbered if t not in taken)
