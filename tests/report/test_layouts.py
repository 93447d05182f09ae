from itertools import pairwise

import pytest

from clickbraid.report import braid, sankey
from clickbraid.summary.records import LEFT, ExampleView
from tests.summary.builders import shop_summary


def test_ribbons_fill_their_boxes_exactly():
    chart = sankey.lay_out(shop_summary().traffic.flows)
    for index, box in enumerate(chart.boxes):
        sides = []
        if box.column > 0:
            sides.append([(ribbon.end, ribbon.height) for ribbon in chart.ribbons if ribbon.target == index])
        if box.column < chart.columns - 1 and box.group not in sankey.ENDINGS:
            sides.append([(ribbon.start, ribbon.height) for ribbon in chart.ribbons if ribbon.source == index])
        for side in sides:
            tops, bottoms = [top for top, _ in side], [top + height for top, height in side]
            assert [*tops, box.top + box.height] == pytest.approx([box.top, *bottoms])


def test_boxes_leave_room_for_their_labels():
    chart = sankey.lay_out(shop_summary().traffic.flows)
    for upper, lower in pairwise(chart.boxes):
        if upper.column == lower.column:
            assert lower.top + lower.height / 2 - upper.top - upper.height / 2 >= sankey.LABEL_HEIGHT
            assert upper.group != LEFT


def test_strands_branch_off_and_hand_on_their_lanes():
    knots = braid.lay_out([ExampleView("/", "/", strand, False, None) for strand in (0, 1, 0, 1, 2, 0)])
    assert [knot.lane for knot in knots] == [0, 1, 0, 1, 1, 0]
    assert [knot.branches for knot in knots] == [False, True, False, False, True, False]
    assert [knot.leaving for knot in knots] == [[0], [0, 1], [0, 1], [0], [0], []]
    assert [knot.arriving for knot in knots[1:]] == [knot.leaving for knot in knots[:-1]]
