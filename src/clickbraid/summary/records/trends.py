"""How a history's traffic went, week by week, and how its visitors came back. Dates are in the summary's time zone."""

from clickbraid.records import Record
from clickbraid.summary.records.change import Comparison


class Week(Record, frozen=True):
    """The sessions that began in the week from the Monday `start`. Of its seven days, `whole_days` have all lines."""

    start: str
    sessions: int
    whole_days: int


class Series(Record, frozen=True):
    """Each week's sessions whose `measure` has the value `name`. It is "returning", "goal", "source" or "cluster"."""

    measure: str
    name: str
    counts: list[int]


class Succession(Record, frozen=True):
    """The `sessions` of the cluster `then` that came after one of `cluster`, and their `share` of all that did."""

    cluster: int
    then: int
    sessions: int
    share: float


class Trends(Record, frozen=True):
    """`missing` days have no lines, though they should have, and `partial` days lack some.

    `latest` compares the last week's whole days with the week's before. `visits_per_visitor` counts the visitors with
    one visit, two and so on, and `visits_to_goal` those who first reached a goal on that visit. The last count of each
    includes all beyond it. With `answers_since`, the summary's findings, breakdowns, funnels and pages' moves are of
    the visits from that day on.
    """

    weeks: list[Week]
    series: list[Series]
    missing: list[str]
    partial: list[str]
    latest: Comparison | None
    visits_per_visitor: list[int]
    visits_to_goal: list[int]
    successions: list[Succession]
    kinds_settled: bool
    answers_since: str | None = None
