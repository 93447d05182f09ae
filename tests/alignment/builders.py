"""Small tables of views for tests of alignment and clustering."""

import numpy as np
import polars as pl


def views_of(*sessions):
    """A session is a list of pages or of (page, second of the view), or a text with a letter for each page."""
    steps = [
        (number, *(step if isinstance(step, tuple) else (step, None)))
        for number, own in enumerate(sessions)
        for step in own
    ]
    table = pl.DataFrame(steps, schema={"session": pl.Int64, "page": pl.String, "time": pl.Int64}, orient="row")
    return table.with_columns(pl.from_epoch("time", "s"))


def random_views(sessions, *, pages=12, longest=8, timed=False, seed=0):
    """Sessions on pages of depth 1 to 3. Times have ties, and some are missing."""
    random = np.random.default_rng(seed)
    names = ["/".join(["", f"s{page % 2}", f"t{page % 3}"][: page % 4 + 1]) + f"/p{page}" for page in range(pages)]
    session = np.repeat(np.arange(sessions), random.integers(1, longest + 1, sessions))
    views = pl.DataFrame({"session": session, "page": random.choice(names, len(session))})
    if not timed:
        return views
    seconds = pl.Series(random.choice([0, 1, 5, 50], len(session)).cumsum())
    return views.with_columns(time=pl.when(random.random(len(session)) < 0.9).then(pl.from_epoch(seconds, "s")))


def visits_of_kinds(counts, seed=0):
    """`counts[k]` shuffled sessions that follow kind k's six pages, less one, with k as their `label`.

    All pass through the home page, without which one Markov chain would serve for any two kinds.
    """
    random = np.random.default_rng(seed)
    kinds = random.permutation(np.repeat(np.arange(len(counts)), counts))
    paths = [[f"/kind{kind}/step{step}" for step in np.delete(range(6), random.integers(6))] for kind in kinds]
    return (
        views_of(*([*path[:2], "/", *path[2:]] for path in paths)).drop("time").with_columns(label=np.repeat(kinds, 6))
    )
