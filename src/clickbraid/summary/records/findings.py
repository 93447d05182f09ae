"""The few things most worth acting on."""

from clickbraid.records import Record


class Finding(Record, frozen=True):
    """One plain sentence with its numbers. `result.where(selection)` gives the visits behind it."""

    type: str
    text: str
    selection: dict[str, str | list[str]]


class LikelyGoal(Record, frozen=True):
    """A guess at a goal, made when none was given."""

    goal: str
    sessions: int
