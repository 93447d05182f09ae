"""A short name for each cluster, made of the steps that set it apart."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

ARROW = " → "
MOST_STEPS, LONGEST_NAME = 3, 56
TELLING = 0.15  # A step helps to name a cluster if its reach is this far above that in other clusters.
MAJORITY = 0.5


class Clue(NamedTuple):
    """A step of a path: the share of the cluster that sees it, and the mean share in the other clusters."""

    label: str
    reach: float
    elsewhere: float


class Clues(NamedTuple):
    """What a cluster's name can be made of."""

    steps: list[Clue]
    one_page: bool
    topic: str | None


def name_all(clusters: Sequence[Clues], taken: Iterable[str] = ()) -> list[str]:
    """A different name for each cluster. Earlier clusters get the shorter names."""
    names = list(taken)
    for clues in clusters:
        names.append(next(name for name in _namings(clues) if name not in names))
    return names[len(names) - len(clusters) :]


def _namings(clues: Clues) -> Iterator[str]:
    """Ever longer names."""
    steps = clues.steps
    ranked = sorted(steps, key=lambda step: step.elsewhere - step.reach)
    telling = [step for step in ranked if step.reach - step.elsewhere >= TELLING][:MOST_STEPS]
    others = sorted((step for step in steps if step not in telling), key=lambda step: -step.reach)
    if len(telling) < 2:
        telling += [step for step in others if step.reach >= MAJORITY or not telling][: 2 - len(telling)]
    while len(telling) > 1 and len(_route(steps, telling)) > LONGEST_NAME:
        telling.pop()
    name = _route(steps, telling)
    if clues.one_page:
        name = f"One page: {name}" if steps and max(step.reach for step in steps) >= MAJORITY else "One page: various"
    name = name or "Assorted pages"
    yield f"{name} ({clues.topic})" if clues.topic else name
    for step in ranked:
        if step not in telling and not clues.one_page:
            telling.append(step)
            yield _route(steps, telling)
    yield from (f"{name} ({number})" for number in count(2))


def _route(steps: list[Clue], chosen: list[Clue]) -> str:
    return ARROW.join(step.label for step in steps if step in chosen)
