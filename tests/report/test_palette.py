from itertools import combinations

import numpy as np
import pytest

from clickbraid.report.palette import COLOURS, GREY, Palette
from tests.report.summaries import crowded, summary_of
from tests.summary.builders import shop_summary

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISIONS = {
    "usual": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def linear(colour):
    channels = np.array(list(bytes.fromhex(colour[1:]))) / 255
    return np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)


def lab(colour, vision):
    x, y, z = np.cbrt(TO_XYZ @ np.clip(vision @ linear(colour), 0, 1) / TO_XYZ.sum(axis=1))
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("vision", VISIONS)
def test_colours_stay_apart(vision):
    seen = [lab(fill, VISIONS[vision]) for fill, _ in COLOURS]
    assert min(np.linalg.norm(one - other) for one, other in combinations(seen, 2)) > 10


def test_letters_are_readable_on_their_colour():
    for pair in COLOURS:
        darker, lighter = sorted(TO_XYZ[1] @ linear(colour) + 0.05 for colour in pair)
        assert lighter / darker >= 4.5


@pytest.mark.parametrize("shape", [shop_summary, crowded, lambda: summary_of({"/ /- /-- /a /a/ /A /a1": 5})])
def test_no_two_groups_share_letters_or_a_colour(shape):
    swatches = Palette(shape()).values()
    colours = [swatch.colour for swatch in swatches if swatch.colour != GREY]
    assert len({swatch.tag for swatch in swatches}) == len(swatches)
    assert len(set(colours)) == len(colours)


def test_a_numbered_page_is_known_by_its_number():
    palette = Palette(summary_of({"/ /article-49 /about-us": 5}))
    assert [palette[group].tag for group in ("/", "/article-49", "/about-us")] == ["Ho", "49", "AU"]
