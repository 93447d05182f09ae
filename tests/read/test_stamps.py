from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from clickbraid.read.fields import Fields
from clickbraid.read.stamps import read_stamps
from clickbraid.read.times import read_times
from clickbraid.tables.zones import read_offsets

PATTERNS = [
    "%d/%b/%Y:%H:%M:%S +0530",
    "%Y-%m-%dT%H:%M:%S.%fZ",
    "%Y-%m-%d %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%a %b %d %H:%M:%S %Y",
    "%Y%m%d%H%M%S",
]


@pytest.mark.parametrize("zone", ["UTC", "Pacific/Chatham"])
@pytest.mark.parametrize("first", PATTERNS)
def test_stretches_give_the_times_that_parsing_each_one_gives(first, zone):
    """Chatham's clocks go forward at a quarter to three on this night."""
    chance = np.random.default_rng(0)
    moments = [datetime(2026, 9, 27, 1) + timedelta(seconds=gap) for gap in chance.uniform(-9, 30, 1500).cumsum()]
    patterns = np.repeat([first, *PATTERNS, first], 200)
    stamps = [moment.strftime(pattern) for moment, pattern in zip(moments, patterns, strict=False)]
    for row in chance.integers(1, len(stamps), 100):
        place = chance.integers(len(stamps[row]))
        stamps[row] = stamps[row][:place] + chance.choice(["6", "9", "x", ""]) + stamps[row][place + 1 :]
    stamps = pl.Series("time", stamps)
    found = read_stamps(Fields.of(stamps), zone, None, day_first=False)
    assert found.pop("time").to_list() == read_times([stamps], zone, day_first=False).to_list()
    assert pl.DataFrame(found).equals(pl.DataFrame(read_offsets(stamps)))


def test_a_date_and_a_clock_in_fields_of_their_own():
    parts = (
        pl.Series("time", ["2026-03-01", "2026-03-01", "2026-03-02"]),
        pl.Series("time1", ["10:00:01", "10:59:59", "10:59:59"]),
    )
    times = read_stamps(Fields.of(*parts), "UTC", None, day_first=True)["time"]
    assert times.dt.strftime("%d %T").to_list() == ["01 10:00:01", "01 10:59:59", "02 10:59:59"]
