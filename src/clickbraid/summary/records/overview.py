"""The answers that every report gives: goal rates by dimension, funnels, and what comes before and after each page."""

from clickbraid.records import Record


class Count(Record, frozen=True):
    """A row of a ranked list. A list that is cut short ends with `OTHER`, so its shares add up to 1."""

    name: str
    count: int
    share: float


class Segment(Record, frozen=True):
    """The sessions that have one `value` of a dimension. `one_page` and `rate` are shares of them.

    The goal's figures need a goal. `low` and `high` bound the rate, and are None for `OTHER`.
    """

    value: str
    sessions: int
    share: float
    one_page: float
    converted: int | None = None
    rate: float | None = None
    low: float | None = None
    high: float | None = None


class Breakdown(Record, frozen=True):
    """A dimension's commonest values, and then `OTHER`. The rates are of reaching `goal`, or else any of the run's."""

    dimension: str
    segments: list[Segment]
    goal: str | None = None


class FunnelStep(Record, frozen=True):
    """The sessions that `reached` a step after a median of `seconds`, and where those that were `lost` there `went`."""

    step: str
    reached: int
    lost: int
    seconds: float | None
    went: list[Count]


class Funnel(Record, frozen=True):
    """Some steps in order. A goal's funnel has the goal as its `name`, which `converted` sessions reached in all."""

    name: str
    steps: list[FunnelStep]
    converted: int | None = None


class PageMoves(Record, frozen=True):
    """A page's logged `views`, and the moves to and from it. `entries` visits began there, and `exits` ended there."""

    page: str
    views: int
    entries: int
    exits: int
    before: list[Count]
    after: list[Count]
