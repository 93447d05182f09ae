"""How a period differs from an earlier one."""

from msgspec import field

from clickbraid.records import Record


class Change(Record, frozen=True):
    """A rate in the baseline and now. `low` and `high` bound `after - before`.

    It is not `comparable`, and so never `significant`, if other rules counted the two periods.
    """

    before: float
    after: float
    low: float
    high: float
    significant: bool
    comparable: bool = True


class StepChange(Record, frozen=True):
    """The step, by its index, at which stopping changed most. The rate is of the sessions that saw the step."""

    step: int
    label: str
    change: Change


class Comparison(Record, frozen=True):
    """The baseline, and how it was compared. `level` is the chance that unchanged traffic has anything flagged."""

    sessions: int
    visitors: int
    start: str | None
    end: str | None
    comparisons: int
    level: float
    unclassified: Change | None
    changed_rules: list[str] = field(default_factory=list)
