"""The few things most worth acting on."""

from typing import Literal

from clickbraid.records import Record

Conditions = dict[str, str | list[str]]
"""What `Result.where` takes."""


class Failure(Record, frozen=True):
    """The `visits` that got a `status` for a `page`, by a link on `linked_from`, and the day when the `last` did.

    Either name is None where too few had it for it to be shared, or where there was no link.
    """

    page: str | None
    status: int
    linked_from: str | None
    visits: int
    last: str | None


class Finding(Record, frozen=True):
    """One plain sentence with its numbers. `result.where(selection)` gives the `sessions` behind it.

    `at_stake` is how many visits or goals, as `unit` says, it costs or brings. `names` are the site's own words
    in `text`, such as its pages. A broken link or server error lists its commonest `failures`.
    """

    type: str
    text: str
    selection: Conditions
    sessions: int
    at_stake: int
    unit: Literal["visits", "goals"] = "visits"
    names: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()


class LikelyGoal(Record, frozen=True):
    """A guess at a goal, made when none was given, with the `sessions` that reached it and its `reason`."""

    goal: str
    sessions: int
    reason: str
