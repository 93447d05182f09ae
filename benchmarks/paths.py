"""How many hidden Back clicks path completion restores from links alone, also when the site map has gaps.

python benchmarks/paths.py DATA_FOLDER
"""

import sys
from pathlib import Path

import polars as pl
from measure import print_table

import clickbraid as cb


def outcomes(truth, links, method):
    """Whether each path came out exactly as it was walked, and whether it had a Back click."""
    completed = cb.complete_paths(truth.filter(back=0).select("session", "page"), links, method=method)
    walked = truth.group_by("session").agg("page", pl.col("back").max())
    both = walked.join(completed.group_by("session").agg(completed="page"), on="session")
    return both.select("back", exact=pl.col("page") == pl.col("completed"))


if __name__ == "__main__":
    folder = Path(sys.argv[1]) / "paths"
    games, all_links = pl.read_csv(folder / "wikispeedia.csv.gz"), cb.read_links(folder / "wikispeedia-links.csv.gz")
    # No later request reveals the Back clicks that end a path.
    step = pl.int_range(pl.len())
    games = games.filter((step <= step.filter(pl.col("back") == 0).max()).over("session"))
    rows = []
    for known in (1.0, 0.98, 0.95):
        for method in ("auto", "li2009"):
            found = outcomes(games, all_links.sample(fraction=known, seed=0), method)
            restored, kept = (found.filter(back=back)["exact"].mean() for back in (1, 0))
            scores = {"Restored": f"{restored:.1%}", "Other paths changed": f"{1 - kept:.2%}"}
            rows.append({"Links known": f"{known:.0%}", "Method": method, **scores})
    print_table(rows)
