"""The pause that ends a session, learned from the gaps between a visitor's views."""

import numpy as np
import polars as pl

from clickbraid.errors import warn

USUAL = 1800.0
SHORTEST, LONGEST = 300.0, 7200.0
GAPS_AT_LEAST = 30
ROUNDS = 50
NARROWEST = 0.3


def learn_timeout(views: pl.DataFrame) -> float:
    """Seconds at which a gap is as likely between visits as within one. The views are in order of visitor and time.

    On a log scale the gaps form two bells, around a minute and around a day (Halfaker et al., 2015).
    """
    gaps = np.empty(0)
    if "time" in views.columns:
        seconds = views.select(pl.col("time").diff().dt.total_seconds().over("visitor_key")).to_series()
        gaps = seconds.filter(seconds > 0).to_numpy()
    if min((gaps < USUAL).sum(), (gaps > USUAL).sum()) < GAPS_AT_LEAST:
        warn("Too few visitors come back to learn a timeout from, so it is 30 minutes.")
        return USUAL
    counts, edges = np.histogram(np.log(gaps), bins=200)
    at = (edges[1:] + edges[:-1]) / 2
    belongs = np.stack([at < np.log(USUAL), at >= np.log(USUAL)]).astype(float)
    for _ in range(ROUNDS):
        mass = belongs * counts + 1e-12
        size = mass.sum(1, keepdims=True)
        centre = (mass * at).sum(1, keepdims=True) / size
        width = np.sqrt((mass * (at - centre) ** 2).sum(1, keepdims=True) / size).clip(NARROWEST)
        log_density = np.log(size / width) - ((at - centre) / width) ** 2 / 2
        belongs = np.exp(log_density - np.logaddexp(*log_density))
    crossing = at[np.argmax((at > centre[0]) & (belongs[1] > 0.5))]
    return float(np.clip(np.round(np.exp(crossing) / 60) * 60, SHORTEST, LONGEST))
