"""Where the boxes and ribbons of a flow chart go. Heights are pixels from the top, and columns count from 0."""

from collections import Counter, defaultdict
from typing import NamedTuple

from clickbraid.summary.records import CONVERTED, LEFT, OTHER, Flow

ALL_SESSIONS_HEIGHT = 340
LABEL_HEIGHT = 22
GAP = 6
HAIRLINE, THIN = 0.4, 3
_BELOW_GROUPS = {OTHER: 1, CONVERTED: 2, LEFT: 3}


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
        return self.height < THIN or self.group in _BELOW_GROUPS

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


def lay_out(flows: list[Flow]) -> Sankey:
    """Stack each column's boxes, then the ribbons at each box in the order of their other ends, so that few cross."""
    scale = ALL_SESSIONS_HEIGHT / max(sum(flow.sessions for flow in flows if flow.step == 0), 1)
    boxes = _stack_boxes(flows, scale)
    place = {(box.column, box.group): index for index, box in enumerate(boxes)}
    links = sorted((place[f.step, f.source], place[f.step + 1, f.target], f.sessions) for f in flows)
    leaving, arriving = [box.top for box in boxes], [box.top for box in boxes]
    ribbons = []
    for source, target, sessions in links:
        group = LEFT if boxes[target].group == LEFT else boxes[source].group
        ribbons.append(Ribbon(source, target, group, sessions, leaving[source], arriving[target], sessions * scale))
        leaving[source] += sessions * scale
        arriving[target] += sessions * scale
    bottom = max((box.top + (box.height + max(box.height, LABEL_HEIGHT)) / 2 for box in boxes), default=0)
    return Sankey(boxes, ribbons, boxes[-1].column + 1 if boxes else 0, bottom)


def _stack_boxes(flows: list[Flow], scale: float) -> list[Box]:
    """The first column is in order of size. Each later box goes level with those that feed it, so ribbons run flat."""
    sizes: Counter[str] = Counter()
    for flow in flows:
        if flow.step == 0:
            sizes[flow.source] += flow.sessions
    boxes = _stack_column(0, sizes, {group: -size for group, size in sizes.items()}, scale)
    for step in sorted({flow.step for flow in flows}):
        middles = {box.group: box.top + box.height / 2 for box in boxes if box.column == step}
        sizes, pull = Counter(), defaultdict[str, float](float)
        for flow in flows:
            if flow.step == step:
                sizes[flow.target] += flow.sessions
                pull[flow.target] += flow.sessions * middles[flow.source]
        boxes += _stack_column(step + 1, sizes, {group: pull[group] / size for group, size in sizes.items()}, scale)
    return boxes


def _stack_column(column: int, sizes: Counter[str], order: dict[str, float], scale: float) -> list[Box]:
    boxes, top = [], 0.0
    for group in sorted(sizes, key=lambda group: (_BELOW_GROUPS.get(group, 0), order[group])):
        height = sizes[group] * scale
        room = max(height, LABEL_HEIGHT)
        boxes.append(Box(column, group, sizes[group], top + (room - height) / 2, height))
        top += room + GAP
    return boxes
