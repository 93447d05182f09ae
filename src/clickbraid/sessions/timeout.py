"""The pause that ends a session, learned from the gaps between a visitor's views."""

import numpy as np
import polars as pl

from clickbraid.errors import warn

USUAL = 1800.0
CANDIDATES = 60.0 * np.arange(5, 121)
GAPS_AT_LEAST = 30
SMOOTHING = np.log(2)


def learn_timeout(views: pl.DataFrame) -> float:
    """The rarest length of gap, in seconds, between 5 minutes and 2 hours. Views are in order of visitor and time.

    On a log scale, gaps within visits and gaps between them form two hills. This is the bottom of the valley.
    """
    gaps = np.empty(0)
    if "time" in views.columns:
        seconds = views.select(pl.col("time").diff().dt.total_seconds().over("visitor_key")).to_series()
        gaps = seconds.filter(seconds > 0).to_numpy()
    if min((gaps < USUAL).sum(), (gaps > USUAL).sum()) < GAPS_AT_LEAST:
        warn("Too few visitors come back to learn a timeout from, so it is 30 minutes.")
        return USUAL
    counts, edges = np.histogram(np.log(gaps), bins=500)
    distances = (np.log(CANDIDATES)[:, None] - edges[:-1]) / SMOOTHING
    density = (counts * np.exp(-(distances**2) / 2)).sum(axis=1)
    return float(CANDIDATES[density.argmin()])
