"""A real session laid out with one lane a strand, so that its tabs and tasks show as branches of one visit."""

from typing import NamedTuple

from clickbraid.summary.records import ExampleView


class Knot(NamedTuple):
    """A view in its lane. `arriving` and `leaving` are the lanes whose lines run on to its left and its right."""

    view: ExampleView
    lane: int
    branches: bool
    arriving: list[int]
    leaving: list[int]

    @property
    def lanes(self) -> list[int]:
        return sorted({self.lane, *self.arriving})


def lay_out(views: list[ExampleView]) -> list[Knot]:
    """The first strand is the trunk, and runs on to the last branch. Each other takes the top lane that is free."""
    strands = [view.strand for view in views]
    last_view = {strand: index for index, strand in enumerate(strands)}
    last_view[strands[0]] = max(last_view[strands[0]], *map(strands.index, last_view))
    lanes: dict[int, int] = {}
    knots = []
    for index, view in enumerate(views):
        arriving = sorted(lanes.values())
        opens = view.strand not in lanes
        lane = lanes.setdefault(view.strand, min(set(range(len(lanes) + 1)) - set(arriving)))
        lanes = {strand: its_lane for strand, its_lane in lanes.items() if last_view[strand] > index}
        knots.append(Knot(view, lane, opens and lane > 0, arriving, sorted(lanes.values())))
    return knots
