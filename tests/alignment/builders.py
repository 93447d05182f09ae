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


def path_of(kind):
    """All kinds pass through two hubs, without which one Markov chain would serve for any two of them."""
    own = [f"/kind{kind}/step{step}" for step in range(6)]
    return [*own[:2], "/search", *own[2:4], "/cart", *own[4:]]


def visits_of_kinds(counts, seed=0):
    """`counts[k]` shuffled sessions that follow kind k's path but for one step, with k as their `label`."""
    random = np.random.default_rng(seed)
    kinds = random.permutation(np.repeat(np.arange(len(counts)), counts))
    views = views_of(*(np.delete(path_of(kind), random.integers(8)).tolist() for kind in kinds))
    return views.drop("time").with_columns(label=kinds[views["session"]])
