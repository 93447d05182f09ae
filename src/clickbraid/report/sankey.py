"""Where the boxes and ribbons of a flow chart go. Heights are pixels from the top, and columns count from 0."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import groupby
from textwrap import wrap
from typing import NamedTuple

from clickbraid.report.palette import Palette
from clickbraid.report.words import clip_apart
from clickbraid.summary.records import CONVERTED, ELSEWHERE, LEFT, OTHER, Flow

ALL_SESSIONS_HEIGHT = 340
LABEL_HEIGHT, LINE_HEIGHT = 22, 15
LONGEST_LABEL, LINE_LETTERS = 32, 17  # A line has room for so many in the narrowest column.
STEPS_IN_A_CHART = 4
GAP = 6
HAIRLINE, THIN = 0.4, 3
ENDINGS = (CONVERTED, ELSEWHERE, LEFT)
BELOW_GROUPS = {group: rank for rank, group in enumerate((OTHER, *ENDINGS), 1)}


class Box(NamedTuple):
    column: int
    group: str
    sessions: int
    top: float
    height: float


class Ribbon(NamedTuple):
    """`source` and `target` index the boxes. `start` and `end` are the ribbon's top edge at each.

    It takes the colour of `group`: its source's, unless it is of those who leave.
    """

    source: int
    target: int
    group: str
    sessions: int
    start: float
    end: float
    height: float

    @property
    def is_minor(self) -> bool:
        """Whether to draw it faintly, so that the main ways between named groups stand out."""
        return self.height < THIN or self.group in BELOW_GROUPS

    def outline(self, column: int) -> str:
        """An SVG path from this column to the next, never thinner than a hairline."""
        drop, height = round(self.end - self.start, 1), max(self.height, HAIRLINE)
        return f"M{column} {self.start:.1f}c.5 0 .5 {drop} 1 {drop}v{height:.1f}c-.5 0 -.5 {-drop} -1 {-drop}z"


class Sankey(NamedTuple):
    boxes: list[Box]
    ribbons: list[Ribbon]
    columns: int
    height: float

    def onward(self, box: Box) -> list[tuple[str, int]]:
        """The groups that a box's sessions go to next, the largest first."""
        index = self.boxes.index(box)
        ways = [(self.boxes[ribbon.target].group, ribbon.sessions) for ribbon in self.ribbons if ribbon.source == index]
        return sorted(ways, key=lambda way: -way[1])


def stretches(flows: list[Flow]) -> list[list[Flow]]:
    """The flows of each chart, in order of step."""
    in_order = sorted(flows, key=lambda flow: flow.step)
    return [list(some) for _, some in groupby(in_order, lambda flow: flow.step // STEPS_IN_A_CHART)]


def goes_on(flows: list[Flow]) -> bool:
    """Whether some visits have not ended by the last column."""
    return any(flow.step == flows[-1].step and flow.target not in ENDINGS for flow in flows)


def labels(flows: list[Flow], palette: Palette) -> dict[str, str]:
    """A short label for each group."""
    whole = {group: palette[group].label for flow in flows for group in (flow.source, flow.target)}
    short = clip_apart(whole.values(), LONGEST_LABEL)
    return {group: short[label] for group, label in whole.items()}


def lay_out(flows: list[Flow], labels: Mapping[str, str] | None = None) -> Sankey:
    """Stack each column's boxes, then the ribbons at each box in the order of their other ends, so that few cross.

    The first column is the earliest step's. A box has room beside it for its label and a count.
    """
    first = min((flow.step for flow in flows), default=0)
    scale = ALL_SESSIONS_HEIGHT / max(sum(flow.sessions for flow in flows if flow.step == first), 1)
    rooms = defaultdict(lambda: LABEL_HEIGHT, {group: _room_for(label) for group, label in (labels or {}).items()})
    boxes = _stack_boxes(flows, first, scale, rooms)
    place = {(first + box.column, box.group): index for index, box in enumerate(boxes)}
    links = sorted((place[f.step, f.source], place[f.step + 1, f.target], f.sessions) for f in flows)
    leaving, arriving = [box.top for box in boxes], [box.top for box in boxes]
    ribbons = []
    for source, target, sessions in links:
        group = LEFT if boxes[target].group in (LEFT, ELSEWHERE) else boxes[source].group
        ribbons.append(Ribbon(source, target, group, sessions, leaving[source], arriving[target], sessions * scale))
        leaving[source] += sessions * scale
        arriving[target] += sessions * scale
    bottom = max((box.top + (box.height + max(box.height, rooms[box.group])) / 2 for box in boxes), default=0)
    return Sankey(boxes, ribbons, boxes[-1].column + 1 if boxes else 0, bottom)


def _room_for(label: str) -> int:
    return LABEL_HEIGHT + LINE_HEIGHT * (len(wrap(f"{label} 000", LINE_LETTERS)) - 1)


def _stack_boxes(flows: list[Flow], first: int, scale: float, rooms: Mapping[str, int]) -> list[Box]:
    """The first column is in order of size. Each later box goes level with those that feed it, so ribbons run flat."""
    boxes: list[Box] = []

    def stack(column: int, sizes: Counter[str], order: dict[str, float]) -> None:
        top = 0.0
        for group in sorted(sizes, key=lambda group: (BELOW_GROUPS.get(group, 0), order[group])):
            height = sizes[group] * scale
            room = max(height, rooms[group])
            boxes.append(Box(column, group, sizes[group], top + (room - height) / 2, height))
            top += room + GAP

    sizes: Counter[str] = Counter()
    for flow in flows:
        if flow.step == first:
            sizes[flow.source] += flow.sessions
    stack(0, sizes, {group: -size for group, size in sizes.items()})
    for column, step in enumerate(sorted({flow.step for flow in flows})):
        middles = {box.group: box.top + box.height / 2 for box in boxes if box.column == column}
        sizes, pull = Counter(), defaultdict[str, float](float)
        for flow in flows:
            if flow.step == step:
                sizes[flow.target] += flow.sessions
                pull[flow.target] += flow.sessions * middles[flow.source]
        stack(column + 1, sizes, {group: pull[group] / size for group, size in sizes.items()})
    return boxes
