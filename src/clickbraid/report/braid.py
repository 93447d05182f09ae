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
    def lanes(self) -> int:
        return max([self.lane, *self.arriving]) + 1


def lay_out(views: list[ExampleView]) -> list[Knot]:
    """Give each new strand the top lane that is free, which an ended strand's is again."""
    last_view = {view.strand: index for index, view in enumerate(views)}
    lanes: dict[int, int] = {}
    knots = []
    for index, view in enumerate(views):
        arriving = sorted(lanes.values())
        opens = view.strand not in lanes
        lane = lanes.setdefault(view.strand, min(set(range(len(lanes) + 1)) - set(arriving)))
        if last_view[view.strand] == index:
            del lanes[view.strand]
        knots.append(Knot(view, lane, opens and lane > 0, arriving, sorted(lanes.values())))
    return knots
