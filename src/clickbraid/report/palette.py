"""How each group looks wherever it is drawn: a colour, and a few letters for those who can't tell the colour."""

import re
from itertools import chain, count
from typing import NamedTuple

from clickbraid.summary.records import CONVERTED, ELSEWHERE, LEFT, OTHER, Summary

WHITE, BLACK = "#ffffff", "#000000"
# Pairs of a fill and the ink that reads on it. The fills stay apart under red, green and blue colour blindness.
COLOURS = (
    ("#1f6fd6", WHITE),
    ("#e69f00", BLACK),
    ("#009e73", BLACK),
    ("#5d3a9b", WHITE),
    ("#56b4e9", BLACK),
    ("#bd1f01", WHITE),
    ("#f4d35e", BLACK),
    ("#882255", WHITE),
    ("#b8e0a8", BLACK),
    ("#d55e00", BLACK),
    ("#b9ac70", BLACK),
    ("#117733", WHITE),
    ("#ee7f9d", BLACK),
    ("#5b3fd1", WHITE),
    ("#d8c8f5", BLACK),
    ("#a96b59", BLACK),
    ("#e8f59a", BLACK),
    ("#1b3a6b", WHITE),
    ("#b4b7bd", BLACK),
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
            {OTHER: Swatch("Other", "··"), LEFT: Swatch("Left", "×"), CONVERTED: Swatch("Reached a goal", "★")}
        )
        self[ELSEWHERE] = Swatch("Went on elsewhere", "↗")
        # Colours go first to the groups on typical paths. A baseline keeps its paths, and so its colours.
        on_paths = [step.group for cluster in summary.clusters for step in cluster.steps]
        labels = {group.group: group.label for group in summary.groups if group.group not in self}
        for rank, group in enumerate(dict.fromkeys([*filter(labels.__contains__, on_paths), *labels])):
            self[group] = Swatch(labels[group], self._unused_tag(labels[group]), min(rank, GREY))

    def __missing__(self, group: str) -> Swatch:
        return self[OTHER]

    def _unused_tag(self, label: str) -> str:
        """The short number that ends a label, or its initials, or its first letter with another or with a count."""
        parts: list[str] = re.findall(r"[^\W_]+", label) or ["/"]
        first, *others = parts
        taken = {_looks(swatch.tag) for swatch in self.values()}
        seconds = chain((word[0].upper() for word in others), first[1:], *others, [""], map(str, count(2)))
        tags = chain(re.findall(r" (\d{1,3})$", label), (first[0].upper() + second for second in seconds))
        return next(tag for tag in tags if _looks(tag) not in taken)


def _looks(tag: str) -> str:
    """A capital I and a small l are hard to tell apart."""
    return tag.lower().replace("l", "i")
