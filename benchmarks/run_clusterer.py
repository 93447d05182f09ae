"""Cluster a Parquet file of views with one tool, in that tool's environment. Started by clustering_methods.py.

Prints the seconds from a table in memory to a cluster for each session.
"""

import sys
import time

RETENTIONEERING_CLUSTERS = 8


def clickbraid(file, method):
    import polars as pl

    import clickbraid as cb

    views = pl.read_parquet(file)
    cb.Clusterer(method=method).fit(views.head(1_000))
    return lambda: cb.Clusterer(method=method).fit_predict(views)


def retentioneering(file):
    import pandas as pd
    from retentioneering import Eventstream

    events = pd.read_parquet(file).rename(columns={"session": "user_id", "page": "event", "time": "timestamp"})
    return lambda: Eventstream(events).add_clusters(
        "cluster", [{"metric": "event_count_bulk"}], "kmeans", {"n_clusters": RETENTIONEERING_CLUSTERS}
    )


def main(tool, file):
    call = retentioneering(file) if tool == "retentioneering" else clickbraid(file, tool)
    start = time.perf_counter()
    call()
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
