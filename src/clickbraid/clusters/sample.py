"""A sample of strands that depends on what they hold, and not on their ids or their order."""

import numpy as np
import polars as pl

from clickbraid.alignment.sequences import sequences_of
from clickbraid.kernels.hashing import mix
from clickbraid.tables.distinct import stable_hash
from clickbraid.tables.views import strand_runs

MOST_STRANDS = 100_000
# A strand counts for only so many views, so that one crawl can't fill the sample.
MOST_PATH_VIEWS, MOST_VIEWS_COUNTED = 120_000, 20


def sample_strands(views: pl.DataFrame, seed: int) -> pl.DataFrame:
    """The views of random strands, each as a session, in random order, until enough have more than one page."""
    runs = strand_runs(views)
    strands = sequences_of(views, runs)
    steps = mix(stable_hash(strands.pages["page"], seed)[strands.codes], strands.places)
    contents = pl.DataFrame({"content": strands.sums(mix(steps, strands.seconds.view(np.uint32)))})
    copy = contents.select(pl.int_range(pl.len()).over("content")).to_series().to_numpy()
    order = np.argsort(mix(contents["content"].to_numpy(), copy))[:MOST_STRANDS]
    is_path = strands.sums(strands.codes != np.repeat(strands.codes[runs.offsets[:-1]], runs.lengths)) > 0
    order = order[np.cumsum((is_path * runs.lengths.clip(max=MOST_VIEWS_COUNTED))[order]) <= MOST_PATH_VIEWS]
    lengths = runs.lengths[order]
    session = np.repeat(np.arange(len(order)), lengths)
    rows = runs.rows[np.arange(len(session)) + (runs.offsets[order + 1] - np.cumsum(lengths))[session]]
    wanted = [column for column in ("page", "group", "time") if column in views.columns]
    return views.select(pl.col(wanted).gather(rows), session=session)
