"""How a period differs from an earlier one."""

from msgspec import field

from clickbraid.records import Record
from clickbraid.summary.records.findings import Conditions


class Change(Record, frozen=True):
    """A rate in the baseline and now. `low` and `high` bound `after - before`.

    It is not `comparable`, and so never `significant`, if other rules counted the two periods. `counts` are the
    sessions behind the two rates. With `too_few` of them, even a halving or a doubling can't be ruled out.
    """

    before: float
    after: float
    low: float
    high: float
    significant: bool
    comparable: bool = True
    counts: tuple[int, int] | None = None
    too_few: bool = False


class StepChange(Record, frozen=True):
    """The step, by its index, at which stopping changed most. The rate is of the sessions that saw the step."""

    step: int
    label: str
    change: Change


class Shift(Record, frozen=True):
    """The change in the share of sessions whose `measure`, such as "device", has the value `name`.

    The share is of one `cluster`'s sessions, if that is given. `selection` picks the later period's. A shift is
    `notable` if it is significant and large, and its count moved as its share did. It may still only be a part of
    another one: `follows` is then that one's place in the list. If frequent visitors hide it in `change`, `discounted`
    has the two shares with those visitors weighted down.
    """

    measure: str
    name: str
    change: Change
    selection: Conditions
    cluster: int | None = None
    notable: bool = False
    follows: int | None = None
    discounted: tuple[float, float] | None = None

    @property
    def shares(self) -> tuple[float, float]:
        """The two shares that show it."""
        return self.discounted or (self.change.before, self.change.after)

    @property
    def is_gain(self) -> bool:
        return self.shares[1] > self.shares[0]


class Totals(Record, frozen=True):
    """A period's headline figures. `one_page` and `converted` count sessions, and `days` is how much time it covers."""

    sessions: int
    visitors: int
    views: int
    one_page: int
    converted: int
    start: str | None
    end: str | None
    days: float | None


class Comparison(Record, frozen=True):
    """An earlier period, and how a later one differs. `level` bounds the chance of any false finding.

    The first four fields repeat those of `before`. A result of format version 1 has none after `unclassified`.
    `volume` is in sessions a day, on the weekdays and at the hours that both periods cover.
    """

    sessions: int
    visitors: int
    start: str | None
    end: str | None
    comparisons: int
    level: float
    unclassified: Change | None
    changed_rules: list[str] = field(default_factory=list)
    before: Totals | None = None
    after: Totals | None = None
    volume: Change | None = None
    shifts: list[Shift] = field(default_factory=list)
    selection: Conditions = field(default_factory=dict)

    def change_in(self, measure: str, name: str = "", cluster: int | None = None) -> Change | None:
        """The change in one share, such as that of "one_page", or of the "device" "mobile"."""
        wanted = (measure, name, cluster)
        return next((one.change for one in self.shifts if (one.measure, one.name, one.cluster) == wanted), None)
